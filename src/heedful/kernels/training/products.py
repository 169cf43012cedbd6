"""Matrix products: by our kernel where it is the faster, and otherwise by torch.

In bfloat16, torch's library writes new code for each new shape, and in training nearly every batch has a new number
of tokens. In float32, its library reaches under half the speed of an AMD processor with AVX-512.
"""

from functools import lru_cache

import torch
from torch import Tensor

from heedful.kernels.instruction_sets import chosen
from heedful.kernels.language.vectors import ceil_div, round_up
from heedful.kernels.threads import thread_count
from heedful.kernels.training.multiplying import MOST_COLUMNS, MOST_ROWS, PANEL, SCRATCH_FLOATS, TILE_ROWS, multiply
from heedful.kernels.training.running import run

_HAS_TILE_UNIT = bool(torch.cpu.get_capabilities().get("amx_bf16"))  # which only torch's library uses
_IS_AMD = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
_LAYING_OUT = 20  # a row or a column of a block takes as long to lay out as this many take to multiply


def multiplies(x: Tensor) -> bool:
    """Whether products of such tensors are the kernel's."""
    if x.dtype == torch.float32:
        return x.is_cpu and _IS_AMD and chosen().machine == "x86_64"
    return x.dtype == torch.bfloat16 and x.is_cpu and not _HAS_TILE_UNIT and chosen().multiplies_bfloat16


def product(left: Tensor, right: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """`left @ right + bias`, for matrices. `out` must be contiguous."""
    if not _suits(left, right):
        return torch.mm(left, right, out=out) if bias is None else torch.addmm(bias, left, right, out=out)
    return _multiply(left, right, bias, left.new_empty(len(left), right.shape[1]) if out is None else out)


def add_product(total: Tensor, left: Tensor, right: Tensor) -> None:
    """`total += left @ right`, for a contiguous total in float32."""
    if _suits(left, right):
        _multiply(left, right, total, total)
    elif left.dtype == total.dtype:
        total.addmm_(left, right)
    else:
        total += left @ right


def batch_product(
    left: Tensor, right: Tensor, addend: Tensor | None = None, alpha: float = 1, beta: float = 1
) -> Tensor:
    """`left @ right` or, with a contiguous `addend`, `alpha * left @ right + beta * addend`."""
    if not _suits(left, right):
        return left @ right if addend is None else torch.baddbmm(addend, left, right, alpha=alpha, beta=beta)
    return _multiply(left, right, addend, left.new_empty(*left.shape[:2], right.shape[2]), alpha, beta)


def _suits(left: Tensor, right: Tensor) -> bool:
    return multiplies(left) and all(
        x.numel() > 0 and (x.is_contiguous() or x.mT.is_contiguous()) for x in (left, right)
    )


def _multiply(
    left: Tensor, right: Tensor, addend: Tensor | None, out: Tensor, alpha: float = 1, beta: float = 1
) -> Tensor:
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    assert right.shape[-2] == depth and right.dtype == left.dtype and out.shape[-2:] == (rows, columns)
    matrices = out.numel() // (rows * columns)
    left_down, left_across = (depth, 1) if left.is_contiguous() else (1, rows)
    right_down, right_across = (columns, 1) if right.is_contiguous() else (1, depth)
    block_rows, block_columns = _block(matrices, rows, columns, thread_count())
    step = multiply(
        matrices=matrices,
        rows=rows,
        columns=columns,
        depth=depth,
        block_rows=block_rows,
        block_columns=block_columns,
        left=left,
        left_down=left_down,
        left_across=left_across,
        right=right,
        right_down=right_down,
        right_across=right_across,
        scale=float(alpha),
        addend=addend,
        addend_down=0 if addend is None or addend.ndim == 1 else columns,
        addend_scale=float(beta),
        out=out,
        dtype=left.dtype,
        out_dtype=out.dtype,
        packs_left=left_across != 1 or depth * left.itemsize % 4 > 0,  # read in place, a word would overhang the row
        adds=addend is not None,
    )
    run(step, scratch_floats=SCRATCH_FLOATS)
    return out


@lru_cache(4096)
def _block(matrices: int, rows: int, columns: int, threads: int) -> tuple[int, int]:
    """The block that ends soonest: large ones lay out less, and small ones share better. No sum depends on it."""

    def time(block: tuple[int, int]) -> int:
        height, width = block
        rounds = ceil_div(matrices * ceil_div(rows, height) * ceil_div(columns, width), threads)
        return rounds * (height + _LAYING_OUT) * (width + _LAYING_OUT)

    fewest = ceil_div(rows, MOST_ROWS)
    heights = {round_up(ceil_div(rows, bands), TILE_ROWS) for bands in range(fewest, fewest + 2 * threads)}
    return min(((height, width) for height in heights for width in range(PANEL, MOST_COLUMNS + 1, PANEL)), key=time)
