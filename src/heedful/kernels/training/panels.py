"""Laying out part of a matrix for a product.

A panel holds some columns side by side, for each 32-bit word of the depth: one float32, or two bfloat16 neighbours,
which one instruction multiplies together. What lies beyond the matrix is zero or is never used.
"""

import torch

from heedful.kernels.language.control import cases, loop, subroutine
from heedful.kernels.language.values import I32, LANES, Bytes, Int, Ints, Pointer, Value
from heedful.kernels.language.vectors import ceil_div, minimum, select, transpose
from heedful.kernels.training.numbers import Numbers, load_first

WORDS = 96  # a panel this deep stays in the first-level cache


def per_word(dtype: torch.dtype) -> int:
    return 4 // dtype.itemsize


@subroutine
def pack(
    out: Ints, source: Bytes, down: Int, across: Int, depth: Int, columns: Int, *, width: int, dtype: torch.dtype
) -> None:
    """Panels of `width` columns. `down` and `across` are the matrix's strides, and one of them is 1."""
    [numbers] = Numbers.each(dtype, source)
    for rows_contiguous in cases(across.equals(1), (True, False)):
        lay_out, stride = (_pack_rows, down) if rows_contiguous else (_pack_columns, across)
        lay_out(out, numbers.start, stride, depth, columns, width, per_word(dtype))


def _pack_rows(
    out: Pointer, source: Pointer, stride: Value, depth: Value, columns: Value, width: int, per: int
) -> None:
    in_turn = [lane // per + lane % per * LANES for lane in range(per * LANES)]
    for word in loop(0, ceil_div(depth, per)):
        rows = [(source + (per * word + r) * stride, select(per * word + r < depth, columns, 0)) for r in range(per)]
        for column in loop(0, columns, width):
            for offset in range(0, width, LANES):
                parts = [load_first(row + (column + offset), length - column - offset) for row, length in rows]
                out.store(column * WORDS + word * width + offset, parts[0].shuffle(in_turn, parts[-1]).view(I32))


def _pack_columns(
    out: Pointer, source: Pointer, stride: Value, depth: Value, columns: Value, width: int, per: int
) -> None:
    for column in loop(0, columns, LANES):
        starts = [source + minimum(column + lane, columns - 1) * stride for lane in range(LANES)]
        place = out + ((column - column % width) * WORDS + column % width)
        for first in loop(0, depth, per * LANES):
            block = [load_first(start + first, depth - first, per * LANES).view(I32) for start in starts]
            for index, vector in enumerate(transpose(block)):
                place.store((first // per + index) * width, vector)
