"""Weights in the order and precision in which the kernels read them."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from heedful.kernels.language.values import LANES
from heedful.kernels.quantising import BLOCK, GROUP, LIMIT, PAIRED_LIMIT, Storage, padded
from heedful.kernels.tiles import PANEL, QUAD, stored_depth

COLUMNS_AT_ONCE = 8 * PANEL  # packing never holds a float copy of more than these


@dataclass(frozen=True)
class Shape:
    inputs: int
    outputs: int  # after gating
    gated: bool = False  # then panels of gates and of values alternate
    storage: Storage = "bytes"

    @property
    def depth(self) -> int:
        return padded(self.inputs)

    @property
    def columns(self) -> int:
        return padded(self.outputs) * (2 if self.gated else 1)

    @property
    def parts(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        """The shape and type of the weights, scales, biases and input balance. Each is whole cache lines."""
        floats = np.dtype(np.float32)
        weights: tuple[tuple[int, ...], np.dtype[Any]]
        if self.storage == "floats":
            weights = (self.columns // LANES, self.depth, LANES), floats
        elif self.storage == "sparse":  # each input's weights lie together
            weights = (self.depth, self.columns), np.dtype(np.int8)
        else:
            quads = stored_depth(self.depth, self.storage == "paired") // QUAD
            weights = (self.columns // PANEL, quads, PANEL, QUAD), np.dtype(np.uint8)
        return [weights, ((self.columns,), floats), ((self.columns,), floats), ((2, self.depth), floats)]

    @property
    def bytes(self) -> int:
        return sum(math.prod(shape) * kind.itemsize for shape, kind in self.parts)


@dataclass(frozen=True)
class Expectation:
    """What is known beforehand of a matrix's input features. It changes only how small the rounding errors are."""

    mean: Tensor | None = None
    spread: Tensor | None = None


class Matrix:
    """A linear map, as views of `shape.bytes` of memory: either filled by `pack`, or read back from a file."""

    def __init__(self, shape: Shape, memory: NDArray[np.uint8]) -> None:
        self.shape = shape
        views, start = [], 0
        for dimensions, kind in shape.parts:
            views.append(np.ndarray(dimensions, kind, memory, start))
            start += views[-1].nbytes
        self.weights, self.scales, self.biases, self.balance = views

    @torch.no_grad()
    def pack(
        self, weight: Tensor, bias: Tensor | None, inputs: Expectation, factor: float = 1.0, centred: bool = False
    ) -> None:
        """Store `factor * x @ weight.T + bias`. With `centred`, each row's results may all differ by one constant."""
        shape, sparse = self.shape, self.shape.storage == "sparse"
        centre = sum(part.float().sum(0) for part in weight.split(COLUMNS_AT_ONCE)) / len(weight) if centred else 0
        mean, sizes = torch.zeros(shape.inputs), torch.ones(shape.inputs)
        if shape.storage != "floats":
            mean = mean if inputs.mean is None or sparse else inputs.mean.float()
            parts = ((part.float() - centre).square().sum(0) for part in weight.split(COLUMNS_AT_ONCE))
            squares = sum(parts, torch.zeros(shape.inputs))
            sizes = _balanced_sizes(sizes if inputs.spread is None else inputs.spread.float(), squares.sqrt())
            sizes = sizes if sparse else sizes * _signs(shape.inputs)
        self.balance[:, : shape.inputs] = torch.stack([1 / sizes, -mean / sizes]).numpy()

        for index, sources in enumerate(self._column_sources().split(COLUMNS_AT_ONCE)):
            columns, real = slice(index * COLUMNS_AT_ONCE, (index + 1) * COLUMNS_AT_ONCE), sources >= 0
            part = (weight[sources].float() - centre) * (real[:, None] * factor)
            self.biases[columns] = ((part * mean).sum(1) + (0 if bias is None else bias[sources] * real)).numpy()
            self._store(F.pad(part * sizes, (0, shape.depth - shape.inputs)), columns)

    def _column_sources(self) -> Tensor:
        """For each stored column, its row of the float weights, or -1 for padding."""
        rows = torch.arange(self.shape.outputs * (2 if self.shape.gated else 1)).view(-1, self.shape.outputs)
        rows = F.pad(rows, (0, -self.shape.outputs % PANEL), value=-1)
        return rows.unflatten(1, (-1, PANEL)).transpose(0, 1).flatten()

    def _store(self, part: Tensor, columns: slice) -> None:
        if self.shape.storage == "sparse":
            self.weights[:, columns] = self._rounded(part, columns).T.numpy()
            return
        if self.shape.storage == "floats":
            self.scales[columns], packed = 1, part.unflatten(0, (-1, LANES)).mT.numpy()
        else:
            rotated = (part.view(-1, BLOCK) @ _inverse_hadamard()).view(part.shape)
            packed = panels(self._rounded(rotated, columns).numpy(), self.shape.storage == "paired")
        start = columns.start * len(self.weights) // self.shape.columns
        self.weights[start : start + len(packed)] = packed

    def _rounded(self, part: Tensor, columns: slice) -> Tensor:
        """These columns' weights as whole numbers, in place. Their scales are stored."""
        first_half = PAIRED_LIMIT + 1 if self.shape.storage == "paired" else LIMIT  # of each block
        limits = torch.tensor([first_half, LIMIT]).repeat_interleave(BLOCK // 2)
        scales = part.abs().div_(limits.repeat(self.shape.depth // BLOCK)).amax(1, keepdim=True).clamp(min=1e-30)
        self.scales[columns] = scales.flatten().numpy()
        return part.div_(scales).round_()


def panels(whole: np.ndarray, paired: bool) -> NDArray[np.uint8]:
    """`[columns, depth]` whole numbers as `Matrix.weights`. In NumPy, since each start's self-test needs it."""
    columns, depth = whole.shape
    quads = (whole + 128).astype(np.uint8).view(np.int32)
    if paired:
        quarters = whole.reshape(columns, -1, 4, LANES)
        surplus = np.einsum("cbl,cbl->cb", quarters[:, :, 0] + 128, quarters[:, :, 1]).astype(np.int32)
        quads = quads.reshape(columns, -1, 4, LANES // QUAD).swapaxes(2, 3).reshape(columns, -1)  # each quarter in turn
        parts = []
        for start in range(0, depth, GROUP):
            first_sums = -surplus[:, start // BLOCK : (start + GROUP) // BLOCK].sum(1, np.int32, keepdims=True)
            parts += [first_sums, quads[:, start // QUAD : (start + GROUP) // QUAD]]
        quads = np.concatenate(parts, 1)
    return quads.reshape(columns // PANEL, PANEL, -1).swapaxes(1, 2).copy()[..., None].view(np.uint8)


def _balanced_sizes(input_sizes: Tensor, weight_sizes: Tensor) -> Tensor:
    """What to divide each feature by. Rounding errors grow with |x / s| |w s|, which is least at s² = x / w."""

    def floored(sizes: Tensor) -> Tensor:
        return sizes.abs().clamp(min=max(float(sizes.abs().mean()) / 10, 1e-12))

    return (floored(input_sizes) / floored(weight_sizes)).sqrt()


def _signs(count: int) -> Tensor:
    """The rotation would pile what a block's features share on one number. With these signs it spreads that evenly."""
    return _inverse_hadamard()[:8, :8].sign().flatten().repeat(padded(count) // BLOCK)[:count]


@functools.cache
def _inverse_hadamard() -> Tensor:
    return functools.reduce(torch.kron, [torch.tensor([[1.0, 1.0], [1.0, -1.0]])] * (BLOCK.bit_length() - 1)) / BLOCK
