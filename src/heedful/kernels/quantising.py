"""Rows of floats as signed bytes.

Each feature is first shifted and scaled as the matrix that will read it asks. Then each block of 64 is multiplied by a
Hadamard matrix, which spreads an outlier evenly over its block; the weights were rotated to match. Each group of 256
has a scale of its own, so no row ever depends on another. A quantised row is its bytes, then for each group its scale
and -128 times its sum, which cancels the 128 that makes the weights unsigned.

For a paired matrix (see `tiles.py`) the first half of each block has seven bits, the first quarter is stored 128 too
high, and the sum cancels the products of the first quarter with the second as well.
"""

from typing import Literal

from heedful.kernels.language.control import loop
from heedful.kernels.language.values import F32, I8, I32, LANES, Index, Pointer, Value, Variable, constant
from heedful.kernels.language.vectors import (
    ROUNDER,
    Size,
    absolute,
    across,
    ceil_div,
    filled,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    round_up,
    tree,
)

# How a matrix is stored, and so what its input must be: "bytes" and "paired" read quantised rows, "sparse" listed ones.
Storage = Literal["floats", "bytes", "paired", "sparse"]

BLOCK, GROUP = 64, 256
BLOCK_VECTORS = range(0, BLOCK, LANES)
LIMIT = 127
PAIRED_LIMIT = 63  # an input plus a weight, which may be 64, must fit a byte
MOST_ROWS = 24  # that are quantised together


def padded(width: Size) -> Size:
    """The floats, or bytes, that a row of `width` takes up in a buffer."""
    return round_up(width, BLOCK)


def quantised_bytes(depth: Size) -> Size:
    """The size of a quantised row of `depth` features, which must be whole blocks."""
    return depth + round_up(8 * ceil_div(depth, GROUP), BLOCK)


def group_notes(row: Pointer, start: Value, depth: Index) -> Pointer:
    """Where a quantised row keeps the scale of the group that begins at `start`, and then its sum."""
    return (row + depth + start // GROUP * 8).view(F32)


def _rotate(vectors: list[Value]) -> list[Value]:
    """The fast Walsh-Hadamard transform of each block, not normalised."""
    for span in (1, 2, 4, 8):
        signs = constant([-1.0 if lane & span else 1.0 for lane in range(LANES)], vectors[0].kind)
        vectors = [multiply_add(x, signs, x.shuffle(lane ^ span for lane in range(LANES))) for x in vectors]
    for span in (1, 2):
        vectors = [vectors[i ^ span] - x if i & span else x + vectors[i ^ span] for i, x in enumerate(vectors)]
    return vectors


def quantise_group(
    floats: Pointer, rows: Value, start: Value, depth: Value, balance: Pointer, quantised: Pointer, paired: bool
) -> None:
    """Quantise, for a few rows, the group that begins at feature `start`. `floats` is `[rows, GROUP]`, and is spoilt.

    `balance` holds a factor for each feature, then a term for each. Short passes overlap better than one long one.
    """
    size, factors, terms = minimum(depth - start, GROUP), balance + start, balance + depth + start
    inverses = Pointer.on_stack(MOST_ROWS)

    def notes(row: Value) -> Pointer:
        return group_notes(quantised + row * quantised_bytes(depth), start, depth)

    for row in loop(0, rows):
        group, peaks = floats + row * GROUP, Variable(filled(1e-20))
        for block in loop(0, size, BLOCK):
            places = [block + offset for offset in BLOCK_VECTORS]
            vectors = _rotate([multiply_add(group.load(i), factors.load(i), terms.load(i)) for i in places])
            for i, vector in zip(places, vectors, strict=True):
                group.store(i, vector)
            first, second = (maximum(*map(absolute, half)) for half in (vectors[:2], vectors[2:]))
            peaks.set(maximum(maximum(first * (LIMIT / PAIRED_LIMIT) if paired else first, second), peaks))
        peak = across(maximum, peaks)
        inverses[row], notes(row)[0] = LIMIT / peak, peak * (1 / LIMIT)
    for row in loop(0, rows):
        group, totals = floats + row * GROUP, Variable(filled(0.0).view(I32))
        for block in loop(0, size, BLOCK):
            rounded = [multiply_add(group.load(block + i), inverses[row], ROUNDER).view(I32) for i in BLOCK_VECTORS]
            for offset, whole in zip(BLOCK_VECTORS, rounded, strict=True):
                stored = whole + 128 if paired and offset == 0 else whole
                (quantised + row * quantised_bytes(depth) + start).store(block + offset, stored.to(I8))
            if paired:
                first, second = (whole - filled(ROUNDER).view(I32) for whole in rounded[:2])
                totals += first * (second + 128) + (rounded[2] + rounded[3] << 7)
            else:
                totals += tree(Value.__add__, rounded) << 7
        notes(row).view(I32)[1] = 0 - lane_sum(totals)  # the rounders' own bits have overflowed
