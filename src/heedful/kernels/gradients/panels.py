"""Laying out part of a bfloat16 matrix for the product's instruction, which multiplies neighbours along the depth.

A panel holds, for each such pair, some columns side by side. What lies beyond the matrix is zero or is never used.
"""

from heedful.kernels.gradients.numbers import load_first
from heedful.kernels.language.control import cases, loop, subroutine
from heedful.kernels.language.values import I32, LANES, Halves, Int, Ints, Pointer, Value
from heedful.kernels.language.vectors import ceil_div, minimum, select, transpose

PAIRS = 96  # a panel this deep stays in the first-level cache
LINE = 32  # numbers in a cache line


@subroutine
def pack(out: Ints, source: Halves, down: Int, across: Int, depth: Int, columns: Int, *, width: int) -> None:
    """Panels of `width` columns. `down` and `across` are the matrix's strides, and one of them is 1."""
    for rows_contiguous in cases(across.equals(1), (True, False)):
        if rows_contiguous:
            _pack_rows(out, source, down, depth, columns, width)
        else:
            _pack_columns(out, source, across, depth, columns, width)


def _pack_rows(out: Pointer, source: Pointer, stride: Value, depth: Value, columns: Value, width: int) -> None:
    for pair in loop(0, ceil_div(depth, 2)):
        lengths = columns, select(2 * pair + 1 < depth, columns, 0)
        for column in loop(0, columns, width):
            for offset in range(0, width, LANES):
                even, odd = (
                    load_first(source + ((2 * pair + row) * stride + column + offset), length - column - offset)
                    for row, length in enumerate(lengths)
                )
                both = even.shuffle([lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)], odd)
                out.store(column * PAIRS + pair * width + offset, both.view(I32))


def _pack_columns(out: Pointer, source: Pointer, stride: Value, depth: Value, columns: Value, width: int) -> None:
    for column in loop(0, columns, LANES):
        starts = [source + minimum(column + lane, columns - 1) * stride for lane in range(LANES)]
        place = out + ((column - column % width) * PAIRS + column % width)
        for first in loop(0, depth, 2 * LANES):
            block = [load_first(start + first, depth - first, 2 * LANES).view(I32) for start in starts]
            for index, vector in enumerate(transpose(block)):
                place.store((first // 2 + index) * width, vector)
