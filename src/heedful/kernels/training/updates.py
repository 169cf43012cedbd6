"""The optimiser's passes over a parameter. Weights and moments are float32; `dtype` is the working copy's."""

from collections.abc import Iterator

import torch

from heedful.kernels.language.values import Bytes, Float, Floats, Int, Value, Variable
from heedful.kernels.language.vectors import filled, lane_sum, multiply_add, square_root
from heedful.kernels.step import kernel
from heedful.kernels.team import Team
from heedful.kernels.training.numbers import Count, Numbers, spans

CHUNK = 1 << 14


def _vectors(team: Team, size: Value) -> Iterator[tuple[Value, Count]]:
    for start, stop in team.parts(size, CHUNK):
        for offset, count in spans(stop - start):
            yield start + offset, count


def _towards(x: Value, goal: Value, kept: Value) -> Value:
    return multiply_add(x - goal, kept, goal)


@kernel
def sum_squares(team: Team, size: Int, x: Bytes, sums: Floats, first: Int, *, dtype: torch.dtype) -> None:
    """One sum for each chunk, written from `sums[first]` on."""
    [numbers] = Numbers.each(dtype, x)
    for start, stop in team.parts(size, CHUNK):
        total = Variable(filled(0.0))
        for offset, count in spans(stop - start):
            vector = numbers.load(start + offset, count)
            total += vector * vector
        sums[first + start // CHUNK] = lane_sum(total)


@kernel
def adam_update(
    team: Team,
    size: Int,
    gradient: Bytes,
    scale: Float,
    mean: Floats,
    mean_kept: Float,
    square: Floats,
    square_kept: Float,
    epsilon: Float,
    rate: Float,
    master: Floats,
    kept: Float,
    working: Bytes,
    *,
    dtype: torch.dtype,
) -> None:
    """`rate` and `epsilon` already hold the corrections for the moments' start at zero."""
    gradients, copies = Numbers.each(dtype, gradient, working)
    means, squares, masters = map(Numbers, (mean, square, master))
    for index, count in _vectors(team, size):
        scaled = gradients.load(index, count) * scale
        first = _towards(means.load(index, count), scaled, mean_kept)
        second = _towards(squares.load(index, count), scaled * scaled, square_kept)
        weights = masters.load(index, count) * kept - first * rate / (square_root(second) + epsilon)
        for place, x in ((means, first), (squares, second), (masters, weights), (copies, weights)):
            place.store(index, x, count)


@kernel
def look_ahead(
    team: Team,
    size: Int,
    gradient: Bytes,
    scale: Float,
    mean: Floats,
    momentum: Float,
    out: Bytes,
    *,
    dtype: torch.dtype,
) -> None:
    """Update the mean, and give Nesterov's direction."""
    (gradients, directions), means = Numbers.each(dtype, gradient, out), Numbers(mean)
    for index, count in _vectors(team, size):
        scaled = gradients.load(index, count) * scale
        first = _towards(means.load(index, count), scaled, momentum)
        means.store(index, first, count)
        directions.store(index, _towards(first, scaled, momentum), count)


@kernel
def descend(
    team: Team,
    size: Int,
    update: Bytes,
    rate: Float,
    master: Floats,
    kept: Float,
    working: Bytes,
    *,
    dtype: torch.dtype,
) -> None:
    (updates, copies), masters = Numbers.each(dtype, update, working), Numbers(master)
    for index, count in _vectors(team, size):
        weights = masters.load(index, count) * kept - updates.load(index, count) * rate
        masters.store(index, weights, count)
        copies.store(index, weights, count)
