"""The matrix product. A task is a block of the result, and lays out its own panels as it needs them."""

from collections.abc import Sequence

import torch

from heedful.kernels.instruction_sets import bfloat16_dot, target
from heedful.kernels.language.control import cases, loop, when
from heedful.kernels.language.values import F32, I32, LANES, Bytes, Float, Int, Pointer, Value, Variable
from heedful.kernels.language.vectors import ceil_div, filled, minimum, multiply_add, select
from heedful.kernels.step import kernel
from heedful.kernels.team import LINE, Team
from heedful.kernels.training.numbers import Numbers
from heedful.kernels.training.panels import WORDS, pack, per_word

TILE_ROWS, PANEL = 6, 64
LEFT_PANEL = 8 * TILE_ROWS
MOST_ROWS, MOST_COLUMNS = 12 * LEFT_PANEL, 4 * PANEL  # of a block, whose sums must stay in the second-level cache
SCRATCH_FLOATS = (PANEL + MOST_ROWS) * WORDS + MOST_ROWS * MOST_COLUMNS
_LINES_PER_TILE = 12


@kernel
def multiply(
    team: Team,
    matrices: Int,
    rows: Int,
    columns: Int,
    depth: Int,
    block_rows: Int,
    block_columns: Int,
    left: Bytes,
    left_down: Int,
    left_across: Int,
    right: Bytes,
    right_down: Int,
    right_across: Int,
    scale: Float,
    addend: Bytes,
    addend_down: Int,
    addend_scale: Float,
    out: Bytes,
    *,
    dtype: torch.dtype,
    out_dtype: torch.dtype,
    packs_left: bool,
    adds: bool,
) -> None:
    """`out` = `left @ right` or, if it `adds`, that times `scale` plus `addend` times its own, for each of a batch."""
    results, addends = Numbers.each(out_dtype, out, addend)
    left, right = (numbers.start for numbers in Numbers.each(dtype, left, right))
    panel, deepest = team.scratch.view(I32), WORDS * per_word(dtype)
    left_panels, unfinished = panel + PANEL * WORDS, team.scratch + (PANEL + MOST_ROWS) * WORDS
    bands, groups = ceil_div(rows, block_rows), ceil_div(columns, block_columns)
    for task in team.tasks(matrices * bands * groups):
        matrix = task // (bands * groups)
        top, start = task // groups % bands * block_rows, task % groups * block_columns
        height, stop = minimum(block_rows, rows - top), minimum(start + block_columns, columns)

        def finish(row: Value, column: Value, y: Value) -> None:
            line, count = matrix * rows + top + row, select(row < height, stop - column, 0)
            if adds:
                y = multiply_add(y, scale, addends.load(line * addend_down + column, count) * addend_scale)
            results.store(line * columns + column, y, count)

        for first in loop(0, depth, deepest):
            deep = minimum(deepest, depth - first)
            band = left + (matrix * rows * depth + top * left_down + first * left_across)
            strip = right + (matrix * depth * columns + first * right_down)
            if packs_left:
                pack(left_panels, band, left_across, left_down, deep, height, width=LEFT_PANEL, dtype=dtype)
            for column in loop(start, stop, PANEL):
                wide = minimum(PANEL, stop - column)
                source = strip + column * right_across
                pack(panel, source, right_down, right_across, deep, wide, width=PANEL, dtype=dtype)
                deeper = start * right_across + deepest * right_down
                coming = strip + select(column + PANEL < stop, (column + PANEL) * right_across, deeper)
                for row in loop(0, height, TILE_ROWS):
                    _prefetch_panel(coming, right_down, right_across, row // TILE_ROWS, dtype)
                    if packs_left:
                        corner = left_panels + ((row - row % LEFT_PANEL) * WORDS + row % LEFT_PANEL)
                        factors, spacing = [corner + r for r in range(TILE_ROWS)], LEFT_PANEL
                    else:
                        lines = (minimum(row + r, height - 1) for r in range(TILE_ROWS))
                        factors, spacing = [(band + line * left_down).view(I32) for line in lines], 1
                    for part in loop(0, wide, _tile_width()):
                        kept = unfinished + ((column - start) * block_rows + row * PANEL + part)
                        sums = _tile(kept, first > 0, factors, spacing, panel + part, deep, dtype)
                        for finished in cases(first + deepest >= depth, (True, False)):
                            for r, offset, total in sums:
                                if finished:
                                    finish(row + r, column + part + offset, total)
                                else:
                                    kept.store(r * PANEL + offset, total)


def _tile_width() -> int:
    """A tile's sums fill 24 of AVX-512's registers, or 12 of AVX2's."""
    return PANEL if target.get().lanes == LANES else LANES


def _prefetch_panel(source: Pointer, down: Value, across: Value, tile: Value, dtype: torch.dtype) -> None:
    """Each of the first tiles asks for a few cache lines of the next panel's source."""
    line = LINE // dtype.itemsize
    with when(tile < 4 * WORDS * PANEL // LINE // _LINES_PER_TILE):
        for rows_contiguous in cases(across.equals(1), (True, False)):
            stride, length = (down, PANEL) if rows_contiguous else (across, WORDS * per_word(dtype))
            runs = _LINES_PER_TILE * line // length
            for run in range(runs):
                for offset in range(0, length, line):
                    source.prefetch((tile * runs + run) * stride + offset)


def _tile(
    kept: Pointer,
    resumes: Value,
    factors: Sequence[Pointer],
    spacing: int,
    panel: Pointer,
    depth: Value,
    dtype: torch.dtype,
) -> list[tuple[int, int, Variable]]:
    """The row, the column and the sum of each vector of a tile."""
    offsets = range(0, _tile_width(), LANES)
    accumulate = bfloat16_dot if dtype == torch.bfloat16 else multiply_add
    sums = [(r, offset, Variable(filled(0.0))) for r in range(TILE_ROWS) for offset in offsets]
    with when(resumes):
        for r, offset, total in sums:
            total.set(kept.load(r * PANEL + offset))
    for word in loop(0, ceil_div(depth, per_word(dtype))):
        weights = {offset: panel.load(word * PANEL + offset) for offset in offsets}
        for r, offset, total in sums:
            x = factors[r].load(word * spacing, 1).lane(0).splat()
            total.set(accumulate(weights[offset].view(F32), x.view(F32), total))
    return sums
