"""Kernels that treat each row on its own: norms, quantising, activations and gathering."""

from collections.abc import Iterator

from heedful.kernels.activations import ACTIVATIONS
from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, LANES, Bytes, Float, Floats, Int, Longs, Pointer, Value, Variable
from heedful.kernels.language.vectors import (
    ceil_div,
    filled,
    first_lanes,
    lane_sum,
    minimum,
    multiply_add,
    square_root,
    tree,
)
from heedful.kernels.quantising import BLOCK, GROUP, padded, quantise_group, quantised_bytes
from heedful.kernels.step import kernel
from heedful.kernels.team import Team

ROWS_PER_TASK = 8


def _own_rows(team: Team, rows: Value) -> Iterator[Value]:
    for task in team.tasks(ceil_div(rows, ROWS_PER_TASK)):
        yield from loop(task * ROWS_PER_TASK, minimum((task + 1) * ROWS_PER_TASK, rows))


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
    quantises: bool,
) -> None:
    """A "layer" or "rms" norm, or "none", stored as floats, as bytes or both. `affine` is the gains, then the shifts."""
    depth = padded(width)
    for row in _own_rows(team, rows):
        source = x + row * depth
        centre = _average(source, width, 0.0, squared=False) if norm == "layer" else 0.0
        inverse = 1.0 / square_root(_average(source, width, centre, squared=True) + epsilon) if norm != "none" else 1.0

        def normed(start: Value) -> Value:
            y = first_lanes(source.load(start), width - start)  # the padding holds anything
            if norm != "none":
                y = multiply_add((y - centre) * inverse, affine.load(start), affine.load(depth + start))
            if stores:
                out.store(row * depth + start, y)
            return y

        for start in loop(0, depth, GROUP if quantises else LANES):
            if quantises:
                place = quantised + row * quantised_bytes(depth)
                quantise_group(lambda offset: normed(start + offset), start, depth, balance, place)
            else:
                normed(start)


@kernel
def activate(team: Team, rows: Int, width: Int, x: Floats, out: Floats, *, activation: str) -> None:
    for row in _own_rows(team, rows):
        for index in loop(row * padded(width), row * padded(width) + width, LANES):
            out.store(index, ACTIVATIONS[activation](x.load(index)))


@kernel
def gather(team: Team, rows: Int, width: Int, x: Floats, wanted: Longs, out: Floats) -> None:
    for row in _own_rows(team, rows):
        source, place = x + wanted[row] * padded(width), out + row * padded(width)
        for index in loop(0, width, LANES):
            place.store(index, source.load(index))
