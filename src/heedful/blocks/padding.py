"""Between flat tokens and the `[rows, longest]` grid that batched matrix products need."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Layout, take


def pad(x: Tensor, layout: Layout) -> Tensor:
    """`[tokens, ...]` as `[rows, longest, ...]`. The padding repeats real tokens, so it must be masked."""
    return (x if len(x) == layout.filled.size else _Pad.apply(x, layout)).unflatten(0, layout.filled.shape)


def unpad(x: Tensor, layout: Layout) -> Tensor:
    """`[rows, longest, ...]` as `[tokens, ...]`."""
    x = x.flatten(0, 1)
    return x if len(x) == len(layout.rows) else _Unpad.apply(x, layout)


# Autograd would sum the gradients of a gather row by row; these two know that each token counts only once.
class _Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        return take(x, layout.token_in_cell)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return take(gradient.contiguous(), ctx.layout.cell_of_token), None


class _Unpad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        return take(x, layout.cell_of_token)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        sources = np.where(ctx.layout.filled.ravel(), ctx.layout.token_in_cell, len(gradient))
        return take(torch.cat([gradient, torch.zeros_like(gradient[:1])]), sources), None
