"""The bfloat16 matrix product. A task is a block of the result, and lays out its own panels as it needs them."""

from collections.abc import Sequence

import torch

from heedful.kernels.gradients.numbers import Numbers
from heedful.kernels.gradients.panels import LINE, PAIRS, pack
from heedful.kernels.language.control import cases, loop, when
from heedful.kernels.language.values import I32, LANES, Bytes, Float, Halves, Int, Pointer, Value, Variable, call
from heedful.kernels.language.vectors import ceil_div, filled, minimum, multiply_add, select
from heedful.kernels.step import kernel
from heedful.kernels.team import Team

TILE_ROWS, PANEL = 6, 64  # the sums of a tile fill 24 registers
LEFT_PANEL = 8 * TILE_ROWS
MOST_ROWS, MOST_COLUMNS = 12 * LEFT_PANEL, 4 * PANEL  # of a block, whose sums must stay in the second-level cache
SCRATCH_FLOATS = (PANEL + MOST_ROWS) * PAIRS + MOST_ROWS * MOST_COLUMNS
_DEPTH = 2 * PAIRS
_OFFSETS = range(0, PANEL, LANES)


@kernel
def multiply(
    team: Team,
    matrices: Int,
    rows: Int,
    columns: Int,
    depth: Int,
    block_rows: Int,
    block_columns: Int,
    left: Halves,
    left_down: Int,
    left_across: Int,
    right: Halves,
    right_down: Int,
    right_across: Int,
    scale: Float,
    addend: Bytes,
    addend_down: Int,
    addend_scale: Float,
    out: Bytes,
    *,
    dtype: torch.dtype,
    packs_left: bool,
    adds: bool,
) -> None:
    """`out` = `left @ right` or, if it `adds`, that times `scale` plus `addend` times its own, for each of a batch."""
    results, addends = Numbers.each(dtype, out, addend)
    panel = team.scratch.view(I32)
    left_panels, unfinished = panel + PANEL * PAIRS, team.scratch + (PANEL + MOST_ROWS) * PAIRS
    bands, groups = ceil_div(rows, block_rows), ceil_div(columns, block_columns)
    for task in team.tasks(matrices * bands * groups):
        matrix, top, start = (
            task // (bands * groups),
            task // groups % bands * block_rows,
            task % groups * block_columns,
        )
        height, stop = minimum(block_rows, rows - top), minimum(start + block_columns, columns)
        for first in loop(0, depth, _DEPTH):
            deep = minimum(_DEPTH, depth - first)
            band = left + (matrix * rows * depth + top * left_down + first * left_across)
            strip = right + (matrix * depth * columns + first * right_down)
            if packs_left:
                pack(left_panels, band, left_across, left_down, deep, height, width=LEFT_PANEL)
            for column in loop(start, stop, PANEL):
                wide = minimum(PANEL, stop - column)
                pack(panel, strip + column * right_across, right_down, right_across, deep, wide, width=PANEL)
                coming = strip + select(
                    column + PANEL < stop, (column + PANEL) * right_across, start * right_across + _DEPTH * right_down
                )
                for row in loop(0, height, TILE_ROWS):
                    _prefetch_panel(coming, right_down, right_across, row // TILE_ROWS)
                    if packs_left:
                        corner = left_panels + ((row - row % LEFT_PANEL) * PAIRS + row % LEFT_PANEL)
                        factors = [corner + r for r in range(TILE_ROWS)]
                    else:
                        factors = [
                            (band + minimum(row + r, height - 1) * left_down).view(I32) for r in range(TILE_ROWS)
                        ]
                    kept = unfinished + ((column - start) * block_rows + row * PANEL)
                    sums = _tile(kept, first > 0, factors, LEFT_PANEL if packs_left else 1, panel, ceil_div(deep, 2))
                    for finished in cases(first + _DEPTH >= depth, (True, False)):
                        for r, offset, total in sums:
                            if not finished:
                                kept.store(r * PANEL + offset, total)
                                continue
                            line, count = matrix * rows + top + row + r, select(row + r < height, wide - offset, 0)
                            y = total.get()
                            if adds:
                                term = addends.load(line * addend_down + column + offset, count)
                                y = multiply_add(y, scale, term * addend_scale)
                            results.store(line * columns + column + offset, y, count)


def _prefetch_panel(source: Pointer, down: Value, across: Value, tile: Value) -> None:
    """Each of the first tiles asks for twelve cache lines of the next panel's source."""
    with when(tile < _DEPTH * PANEL // LINE // 12):
        for rows_contiguous in cases(across.equals(1), (True, False)):
            stride, length = (down, PANEL) if rows_contiguous else (across, _DEPTH)
            runs = 12 * LINE // length
            for run in range(runs):
                for offset in range(0, length, LINE):
                    source.prefetch((tile * runs + run) * stride + offset)


def _tile(
    kept: Pointer, resumes: Value, factors: Sequence[Pointer], spacing: int, panel: Pointer, pairs: Value
) -> list[tuple[int, int, Variable]]:
    """The row, the column and the sum of each vector of a tile."""
    sums = [(r, offset, Variable(filled(0.0))) for r in range(TILE_ROWS) for offset in _OFFSETS]
    with when(resumes):
        for r, offset, total in sums:
            total.set(kept.load(r * PANEL + offset))
    for pair in loop(0, pairs):
        weights = {offset: panel.load(pair * PANEL + offset) for offset in _OFFSETS}
        for r, offset, total in sums:
            x = factors[r].load(pair * spacing, 1).lane(0).splat()
            total.set(call("llvm.x86.avx512bf16.dpbf16ps.512", total.kind, total, weights[offset], x))
    return sums
