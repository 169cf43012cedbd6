"""Flat tokens: sequences lie end to end, and a layout says where each one starts.

Each sequence is a row. Rows of 3 and 2 tokens have `starts` 0 3, `rows` 0 0 0 1 1 and `positions` 0 1 2 0 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Integers = NDArray[np.int64]


def take(x: Tensor, indices: Integers) -> Tensor:
    """The given rows of `x`."""
    return x.index_select(0, torch.as_tensor(indices, device=x.device))


@dataclass(frozen=True, eq=False)
class Layout:
    lengths: Integers  # tokens here for each row, which may be none
    past: Integers  # tokens of each row that came earlier and are in a cache

    @classmethod
    def of(cls, lengths: Sequence[int] | Integers) -> Self:
        return cls(np.asarray(lengths, np.int64), np.zeros(len(lengths), np.int64))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: slice) -> "Layout":
        return Layout(self.lengths[rows], self.past[rows])

    @cached_property
    def ends(self) -> Integers:
        return self.lengths.cumsum()

    @cached_property
    def starts(self) -> Integers:
        return self.ends - self.lengths

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max(initial=0))

    @cached_property
    def rows(self) -> Integers:
        """For each token, the row that it belongs to."""
        return np.arange(len(self)).repeat(self.lengths)

    @cached_property
    def positions(self) -> Integers:
        """For each token, its place in its row, counting the past."""
        return np.arange(len(self.rows)) + (self.past - self.starts)[self.rows]

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        """Which cells of the `[rows, longest]` grid hold a token."""
        return np.arange(self.longest) < self.lengths[:, None]

    @cached_property
    def cell_of_token(self) -> Integers:
        return np.flatnonzero(self.filled)

    @cached_property
    def token_in_cell(self) -> Integers:
        """An empty cell is given the last token before it."""
        return np.maximum(self.filled.cumsum() - 1, 0)


def interleave(first: Layout, second: Layout) -> tuple[Layout, Integers, Integers]:
    """Join each row of `first` to its row of `second`.

    Returns the joint layout, the order that puts `cat([first, second])` into it, and the places of `second`'s tokens.
    """
    order = np.concatenate([first.rows, second.rows]).argsort(kind="stable")
    return Layout.of(first.lengths + second.lengths), order, np.flatnonzero(order >= len(first.rows))
