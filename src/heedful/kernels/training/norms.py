"""Layer norm and RMS norm, and their gradients."""

from collections.abc import Callable

import torch

from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, Bytes, Float, Floats, Int, Value, Variable
from heedful.kernels.language.vectors import filled, lane_sum, square_root
from heedful.kernels.step import kernel
from heedful.kernels.team import Team
from heedful.kernels.training.numbers import ROWS_PER_TASK, Count, Numbers, only, spans


def _mean(width: Value, term: Callable[[Value, Count], Value]) -> Value:
    total = Variable(filled(0.0))
    for start, count in spans(width):
        total += only(term(start, count), count)
    return lane_sum(total) * (1.0 / width.to(F32))


@kernel
def normalise(
    team: Team,
    rows: Int,
    width: Int,
    x: Bytes,
    gain: Bytes,
    shift: Bytes,
    epsilon: Float,
    out: Bytes,
    moments: Floats,
    *,
    dtype: torch.dtype,
    centred: bool,
    weighted: bool,
) -> None:
    """`moments` keeps each row's centre and inverse spread. A loop for each lets the work on several rows overlap."""
    inputs, gains, shifts, outputs = Numbers.each(dtype, x, gain, shift, out)
    for top, bottom in team.parts(rows, ROWS_PER_TASK):
        for row in loop(top, bottom):
            moments[2 * row] = _mean(width, (inputs + row * width).load) if centred else 0.0
        for row in loop(top, bottom):

            def square(start: Value, count: Count, row: Value = row) -> Value:
                deviation = inputs.load(row * width + start, count) - moments[2 * row]
                return deviation * deviation

            moments[2 * row + 1] = 1.0 / square_root(_mean(width, square) + epsilon)
        for row in loop(top, bottom):
            centre, inverse = moments[2 * row], moments[2 * row + 1]
            for start, count in spans(width):
                y = (inputs.load(row * width + start, count) - centre) * inverse
                if weighted:
                    y = y * gains.load(start, count) + (shifts.load(start, count) if centred else 0.0)
                outputs.store(row * width + start, y, count)


@kernel
def normalise_backward(
    team: Team,
    rows: Int,
    width: Int,
    x: Bytes,
    gain: Bytes,
    moments: Floats,
    of_out: Bytes,
    of_x: Bytes,
    of_weights: Floats,
    *,
    dtype: torch.dtype,
    centred: bool,
    weighted: bool,
) -> None:
    """Each task adds to a `[2, width]` of `of_weights` that is its own: the gradients of the gain and the shift."""
    inputs, gains, of_outputs, of_inputs = Numbers.each(dtype, x, gain, of_out, of_x)

    def terms(row: Value, start: Value, count: Count) -> tuple[Value, Value, Value]:
        """The normalised input, the output's gradient, and the normalised input's."""
        normal = (inputs.load(row * width + start, count) - moments[2 * row]) * moments[2 * row + 1]
        gradient = of_outputs.load(row * width + start, count)
        return normal, gradient, gradient * gains.load(start, count) if weighted else gradient

    for top, bottom in team.parts(rows, ROWS_PER_TASK):
        sums = Numbers(of_weights + top // ROWS_PER_TASK * 2 * width)
        for row in loop(top, bottom):
            total, along = Variable(filled(0.0)), Variable(filled(0.0))
            for start, count in spans(width):
                normal, _, of_normal = terms(row, start, count)
                total += of_normal
                along += of_normal * normal
            centre, slope = (lane_sum(vector) * (1.0 / width.to(F32)) for vector in (total, along))
            for start, count in spans(width):
                normal, gradient, of_normal = terms(row, start, count)
                of_input = ((of_normal - centre if centred else of_normal) - normal * slope) * moments[2 * row + 1]
                of_inputs.store(row * width + start, of_input, count)
                if weighted:
                    for place, term in ((start, gradient * normal), (width + start, gradient)):
                        sums.store(place, sums.load(place, count) + term, count)
