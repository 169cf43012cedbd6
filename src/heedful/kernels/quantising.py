"""Rows of floats as signed bytes.

Each feature is first shifted and scaled as the matrix that will read it asks. Then each block of 64 is multiplied by a
Hadamard matrix, which spreads an outlier evenly over its block; the weights were rotated to match. Each group of 128
has a scale of its own, so no row ever depends on another. A quantised row is its bytes, then for each group its scale
and -128 times its sum, which cancels the 128 that makes the weights unsigned.
"""

from collections.abc import Callable

from heedful.kernels.language.control import cases
from heedful.kernels.language.values import F32, I8, I32, LANES, Pointer, Value, constant
from heedful.kernels.language.vectors import (
    ROUNDER,
    Size,
    absolute,
    across,
    ceil_div,
    lane_sum,
    maximum,
    minimum,
    multiply_add,
    round_up,
    tree,
)

BLOCK, GROUP = 64, 128
LIMIT = 127


def padded(width: Size) -> Size:
    """The floats, or bytes, that a row of `width` takes up in a buffer."""
    return round_up(width, BLOCK)


def quantised_bytes(depth: Size) -> Size:
    """The size of a quantised row of `depth` features, which must be whole blocks."""
    return depth + round_up(8 * ceil_div(depth, GROUP), BLOCK)


def _rotate(vectors: list[Value]) -> list[Value]:
    """The fast Walsh-Hadamard transform of each block, not normalised."""
    for span in (1, 2, 4, 8):
        signs = constant([-1.0 if lane & span else 1.0 for lane in range(LANES)], vectors[0].kind)
        vectors = [multiply_add(x, signs, x.shuffle(lane ^ span for lane in range(LANES))) for x in vectors]
    for span in (1, 2):
        vectors = [vectors[i ^ span] - x if i & span else x + vectors[i ^ span] for i, x in enumerate(vectors)]
    return vectors


def quantise_group(read: Callable[[int], Value], start: Value, depth: Value, balance: Pointer, row: Pointer) -> None:
    """Quantise the group that begins at feature `start`; `read(i)` gives the vector at `start + i`.

    `balance` holds a factor for each feature, then a term for each.
    """
    for size in cases(minimum(depth - start, GROUP), (BLOCK, GROUP)):
        factors, terms, offsets = balance + start, balance + depth + start, range(0, size, LANES)
        vectors = _rotate([multiply_add(read(i), factors.load(i), terms.load(i)) for i in offsets])
        peak = maximum(1e-20, across(maximum, tree(maximum, [absolute(x) for x in vectors])))
        inverse = LIMIT / peak
        rounded = [multiply_add(x, inverse, ROUNDER).view(I32) for x in vectors]
        for i, whole in zip(offsets, rounded, strict=True):
            (row + start).store(i, whole.to(I8))
        notes = row + depth + start // GROUP * 8
        notes.view(F32)[0] = peak * (1 / LIMIT)
        total = lane_sum(tree(Value.__add__, rounded)) << 10 >> 10  # the rounder's own bits are all above these
        notes.view(I32)[1] = total * -128
