"""Matrix products in bfloat16.

Torch's library writes new code for each new shape, and in training nearly every batch has a new number of tokens.
The instruction used here multiplies pairs of neighbours along the depth, so an operand is first laid out in panels:
for each such pair, a panel's columns side by side.
"""

import torch
from torch import Tensor

from heedful.kernels.gradients.numbers import Numbers, load_first
from heedful.kernels.gradients.running import AVX512_BF16, instruction_set, run
from heedful.kernels.language.control import cases, loop, when
from heedful.kernels.language.values import I32, LANES, Bytes, Halves, Int, Ints, Pointer, Value, Variable, call
from heedful.kernels.language.vectors import ceil_div, filled, minimum, round_up, select, transpose
from heedful.kernels.step import Step, kernel
from heedful.kernels.team import Team

TILE_ROWS, PANEL = 6, 64  # the sums of a tile fill 24 registers
LEFT_PANEL = 8 * TILE_ROWS
TASK_ROWS = 2 * LEFT_PANEL
PAIRS_AT_ONCE = 96  # this much of a panel stays in the first-level cache

_HAS_TILE_UNIT = bool(torch.cpu.get_capabilities().get("amx_bf16"))  # which torch's library uses, and is faster


def multiplies(x: Tensor) -> bool:
    """Whether products of such tensors are computed here rather than by torch."""
    return x.dtype == torch.bfloat16 and x.is_cpu and not _HAS_TILE_UNIT and instruction_set() is AVX512_BF16


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`left @ right + bias`, where either matrix may be a transposed view. `out` must be contiguous."""
    if not _suits(left, right):
        return torch.mm(left, right, out=out) if bias is None else torch.addmm(bias, left, right, out=out)
    out = left.new_empty(left.shape[0], right.shape[1]) if out is None else out
    _multiply(left, right, bias, out, accumulates=False)
    return out


def add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """`total += left @ right`, for a contiguous total in float32."""
    if _suits(left, right):
        _multiply(left, right, None, total, accumulates=True)
    elif left.dtype == total.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right


def _suits(left: Tensor, right: Tensor) -> bool:
    return multiplies(left) and all(1 in x.stride() and x.numel() > 0 for x in (left, right))


def _multiply(left: Tensor, right: Tensor, bias: Tensor | None, out: Tensor, accumulates: bool) -> None:
    (rows, depth), columns = left.shape, right.shape[1]
    assert right.shape[0] == depth and right.dtype == left.dtype and out.shape == (rows, columns)
    right, packing = _packed(right, PANEL)
    steps, stride = [packing], left.stride(0)
    packed_left = left.stride(1) != 1 or depth % 2 == 1  # read in place, an odd row's last pair would overhang it
    if packed_left:
        left, packing = _packed(left.T, LEFT_PANEL)
        steps.append(packing)
    sizes = {"rows": rows, "columns": columns, "depth": depth, "stride": stride}
    variant = {"dtype": out.dtype, "packed_left": packed_left, "biased": bias is not None, "accumulates": accumulates}
    run(*steps, multiply(left=left, right=right, bias=bias, out=out, **sizes, **variant))


def _packed(matrix: Tensor, panel: int) -> tuple[Tensor, Step]:
    (depth, columns), (down, across) = matrix.shape, matrix.stride()
    out = matrix.new_empty(round_up(columns, panel) * round_up(depth, 2 * LANES))
    pack, stride = (pack_rows, down) if across == 1 else (pack_columns, across)
    return out, pack(source=matrix, depth=depth, columns=columns, stride=stride, out=out, panel=panel)


def _padded_pairs(depth: Value) -> Value:
    return ceil_div(depth, 2 * LANES) * LANES


@kernel
def pack_rows(team: Team, source: Halves, depth: Int, columns: Int, stride: Int, out: Ints, *, panel: int) -> None:
    """Panels from a matrix whose rows are contiguous."""
    pairs = _padded_pairs(depth)
    for task in team.tasks(pairs // LANES):
        for column in loop(0, columns, panel):
            for pair in loop(task * LANES, (task + 1) * LANES):
                counts = [select(2 * pair + odd < depth, columns - column, 0) for odd in (0, 1)]
                for offset in range(0, panel, LANES):
                    even, odd = (
                        load_first(source + ((2 * pair + odd) * stride + column + offset), count - offset)
                        for odd, count in enumerate(counts)
                    )
                    both = even.shuffle([lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)], odd)
                    out.store(column * pairs + pair * panel + offset, both.view(I32))


@kernel
def pack_columns(team: Team, source: Halves, depth: Int, columns: Int, stride: Int, out: Ints, *, panel: int) -> None:
    """Panels from a matrix whose columns are contiguous."""
    pairs = _padded_pairs(depth)
    for task in team.tasks(ceil_div(columns, panel)):
        for offset in loop(0, panel, LANES):
            starts = [source + minimum(task * panel + offset + lane, columns - 1) * stride for lane in range(LANES)]
            for pair in loop(0, pairs, LANES):
                block = [load_first(start + 2 * pair, depth - 2 * pair, 2 * LANES).view(I32) for start in starts]
                for index, vector in enumerate(transpose(block)):
                    out.store((task * pairs + pair + index) * panel + offset, vector)


@kernel
def multiply(
    team: Team,
    rows: Int,
    columns: Int,
    depth: Int,
    left: Halves,
    stride: Int,
    right: Ints,
    bias: Halves,
    out: Bytes,
    *,
    dtype: torch.dtype,
    packed_left: bool,
    biased: bool,
    accumulates: bool,
) -> None:
    [result], pairs, padded = Numbers.each(dtype, out), ceil_div(depth, 2), _padded_pairs(depth)
    bands, panels = ceil_div(rows, TASK_ROWS), ceil_div(columns, PANEL)
    unfinished = Pointer.on_stack(TASK_ROWS * PANEL)
    offsets = range(0, PANEL, LANES)
    for task in team.tasks(bands * panels):
        tall = rows >= columns  # the larger operand is read from memory once
        top = select(tall, task // panels, task % bands) * TASK_ROWS
        column = select(tall, task % panels, task // bands) * PANEL
        for first in loop(0, pairs, PAIRS_AT_ONCE):
            last = minimum(first + PAIRS_AT_ONCE, pairs)
            for row in loop(top, minimum(top + TASK_ROWS, rows), TILE_ROWS):
                sums = [[Variable(filled(0.0)) for _ in offsets] for _ in range(TILE_ROWS)]
                cells = [(r, offset, sums[r][offset // LANES]) for r in range(TILE_ROWS) for offset in offsets]
                kept = unfinished + (row - top) * PANEL
                with when(first > 0):
                    for r, offset, total in cells:
                        total.set(kept.load(r * PANEL + offset))
                if packed_left:
                    start = left.view(I32) + ((row - row % LEFT_PANEL) * padded + row % LEFT_PANEL)
                    factors = [start + r for r in range(TILE_ROWS)]
                else:
                    factors = [(left + minimum(row + r, rows - 1) * stride).view(I32) for r in range(TILE_ROWS)]
                _add_tile(sums, factors, LEFT_PANEL if packed_left else 1, right + column * padded, first, last)
                for finished in cases(last.equals(pairs), (True, False)):
                    for r, offset, total in cells:
                        if not finished:
                            kept.store(r * PANEL + offset, total)
                            continue
                        # Rows beyond the last are written to no lane.
                        count = columns - column - offset
                        y = total + Numbers(bias).load(column + offset, count) if biased else total
                        place, count = (row + r) * columns + column + offset, select(row + r < rows, count, 0)
                        result.store(place, y + result.load(place, count) if accumulates else y, count)


def _add_tile(
    sums: list[list[Variable]], factors: list[Pointer], spacing: int, panel: Pointer, first: Value, last: Value
) -> None:
    for pair in loop(first, last):
        weights = [panel.load(pair * PANEL + offset) for offset in range(0, PANEL, LANES)]
        for factor, row_sums in zip(factors, sums, strict=True):
            x = factor.load(pair * spacing, 1).lane(0).splat()
            for weight, total in zip(weights, row_sums, strict=True):
                total.set(call("llvm.x86.avx512bf16.dpbf16ps.512", total.kind, total, weight, x))
