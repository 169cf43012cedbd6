"""Telling a network the order of its tokens: sinusoids, rotations and relative biases. `Inputs` has learned tables."""

import math
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heedful.blocks.layout import Integers, take
from heedful.blocks.leaves import random_weights


def angles(length: int, width: int, base: float) -> NDArray[np.float64]:
    """`[length, width / 2]`: each pair of features turns at its own rate."""
    return np.arange(length)[:, None] * base ** (-np.arange(0, width, 2) / width)


@lru_cache(16)
def sinusoids(length: int, width: int, halves: bool) -> NDArray[np.float32]:
    """Sines and cosines in alternate columns or, with `halves`, all the sines first."""
    turns = angles(length, width, 10_000.0)
    waves = np.stack([np.sin(turns), np.cos(turns)], axis=1 if halves else 2)
    return waves.reshape(length, -1)[:, :width].astype(np.float32)


def rotate(x: Tensor, positions: Integers, base: float) -> Tensor:
    """Rotary positions for `[tokens, heads, width]`: feature i and feature i + width / 2 turn as a pair."""
    length = 1 << int(positions.max()).bit_length()
    cosines, sines = _rotations(length, x.shape[-1], base, x.dtype, x.device)
    return torch.addcmul(x * take(cosines, positions), x.roll(x.shape[-1] // 2, -1), take(sines, positions))


@lru_cache(64)
def _rotations(length: int, width: int, base: float, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    turns = torch.from_numpy(angles(length, width, base))[:, None]
    cosines, sines = torch.cat([turns.cos(), turns.cos()], -1), torch.cat([-turns.sin(), turns.sin()], -1)
    return cosines.to(device, dtype), sines.to(device, dtype)


class RelativeBias(nn.Module):
    """T5's positions: each head adds to a score a learned number for the distance from query to key."""

    def __init__(self, heads: int, buckets: int, farthest: int, causal: bool) -> None:
        super().__init__()
        self.farthest, self.causal = farthest, causal
        self.weight = random_weights(buckets, heads, deviation=0.1)

    def forward(self, distances: Tensor) -> Tensor:
        """`[..., heads]` for key positions minus query positions. Beyond `farthest`, nothing changes."""
        buckets = len(self.weight)
        if self.causal:
            side, distances = torch.zeros_like(distances), (-distances).clamp(min=0)
        else:
            buckets //= 2
            side, distances = (distances > 0) * buckets, distances.abs()
        exact = buckets // 2  # near distances have a bucket each; far ones share on a log scale
        far = exact + (distances.clamp(min=1) / exact).log() / math.log(self.farthest / exact) * (buckets - exact)
        return self.weight[side + torch.where(distances < exact, distances, far.long().clamp(max=buckets - 1))]
