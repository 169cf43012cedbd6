"""Kernels that treat each row on its own: norms, quantising, activations and gathering."""

from heedful.kernels.activations import ACTIVATIONS
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import F32, LANES, Bytes, Float, Floats, Int, Longs, Pointer, Value, Variable
from heedful.kernels.language.vectors import (
    filled,
    first_lanes,
    lane_sum,
    minimum,
    multiply_add,
    square_root,
    tree,
)
from heedful.kernels.quantising import BLOCK, GROUP, Storage, padded, quantise_group, quantised_bytes
from heedful.kernels.step import kernel
from heedful.kernels.team import Team

ROWS_PER_TASK = 8


def _average(row: Pointer, width: Value, centre: Value | float, squared: bool) -> Value:
    totals = [Variable(filled(0.0)) for _ in range(BLOCK // LANES)]
    for block in loop(0, width, BLOCK):
        for index, total in enumerate(totals):
            start = block + index * LANES
            x = first_lanes(row.load(start) - centre, width - start)
            total.set(multiply_add(x, x, total) if squared else total + x)
    return lane_sum(tree(Value.__add__, totals)) / width.to(F32)


@kernel
def normalise(
    team: Team,
    rows: Int,
    width: Int,
    x: Floats,
    epsilon: Float,
    affine: Floats,
    out: Floats,
    balance: Floats,
    quantised: Bytes,
    *,
    norm: str,
    stores: bool,
    reader: Storage | None,
) -> None:
    """A "layer" or "rms" norm, or "none", stored as floats, quantised for a `reader`, or both.

    `affine` is gains, then shifts.
    """
    quantises, paired = reader is not None, reader == "paired"
    depth, group = padded(width), Pointer.on_stack(ROWS_PER_TASK * GROUP)
    centres, inverses = Pointer.on_stack(ROWS_PER_TASK), Pointer.on_stack(ROWS_PER_TASK)
    for top, bottom in team.parts(rows, ROWS_PER_TASK):
        count = bottom - top
        with when(count < ROWS_PER_TASK):  # with few rows, the time goes in waiting for these
            for index in loop(0, 2 * depth, LANES):
                for numbers in [affine] * (norm != "none") + [balance] * quantises:
                    numbers.prefetch(index)
        if norm != "none":
            for row in loop(0, count):
                centres[row] = _average(x + (top + row) * depth, width, 0.0, squared=False) if norm == "layer" else 0.0
            for row in loop(0, count):
                variance = _average(x + (top + row) * depth, width, centres[row], squared=True)
                inverses[row] = 1.0 / square_root(variance + epsilon)

        for start in loop(0, depth, GROUP):
            for row in loop(0, count):
                centre, inverse = centres[row], inverses[row]
                for feature in loop(start, minimum(start + GROUP, depth), LANES):
                    place = (top + row) * depth + feature
                    x.prefetch(place + ROWS_PER_TASK * depth)
                    y = first_lanes(x.load(place), width - feature)  # the padding holds anything
                    if norm != "none":
                        y = multiply_add((y - centre) * inverse, affine.load(feature), affine.load(depth + feature))
                    if stores:
                        out.prefetch(place + ROWS_PER_TASK * depth)
                        out.store(place, y)
                    if quantises:
                        group.store(row * GROUP + feature - start, y)
            if quantises:
                quantise_group(group, count, start, depth, balance, quantised + top * quantised_bytes(depth), paired)


@kernel
def activate(team: Team, rows: Int, width: Int, x: Floats, out: Floats, *, activation: str) -> None:
    for row in team.rows(rows, ROWS_PER_TASK):
        for index in loop(row * padded(width), row * padded(width) + width, LANES):
            out.store(index, ACTIVATIONS[activation](x.load(index)))


@kernel
def gather(team: Team, rows: Int, width: Int, x: Floats, wanted: Longs, out: Floats) -> None:
    for row in team.rows(rows, ROWS_PER_TASK):
        source, place = x + wanted[row] * padded(width), out + row * padded(width)
        for index in loop(0, width, LANES):
            place.store(index, source.load(index))
