"""Flat tokens: sequences lie end to end, and a layout says where each one starts."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heedful.spill import Spill

Integers = NDArray[np.int64]

KEPT_TOKENS = 2_000_000
_ROWS_AT_ONCE = 4096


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

    def pad(self, x: Tensor) -> Tensor:
        """`[tokens, ...]` as `[rows, longest, ...]`. The padding repeats real tokens, so it must be masked."""
        if len(x) != self.filled.size:
            x = _Pad.apply(x, self._token_in_cell, self._cell_of_token)
        return x.unflatten(0, self.filled.shape)

    def unpad(self, x: Tensor) -> Tensor:
        """`[rows, longest, ...]` as `[tokens, ...]`."""
        x = x.flatten(0, 1)
        return x if len(x) == len(self.rows) else _Unpad.apply(x, self._cell_of_token)

    @cached_property
    def _cell_of_token(self) -> Integers:
        return np.flatnonzero(self.filled)

    @cached_property
    def _token_in_cell(self) -> Integers:
        return np.maximum(self.filled.ravel().cumsum() - 1, 0)


@dataclass(frozen=True, eq=False)
class Tokens:
    """The token ids of several sequences."""

    ids: Integers
    layout: Layout

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> Self:
        return cls(np.fromiter(chain.from_iterable(sequences), np.int64), Layout.of([len(s) for s in sequences]))

    @classmethod
    def encoded(cls, encode: Callable[[Sequence[str]], Sequence[Sequence[int]]], texts: Iterable[str]) -> Self:
        """Encodes a few thousand texts at a time, because lists of ids take many times the memory of an array."""
        rest = iter(texts)
        return cls.joined(cls.of(encode(some)) for some in iter(lambda: list(islice(rest, _ROWS_AT_ONCE)), []))

    @classmethod
    def joined(cls, parts: Iterable["Tokens"]) -> Self:
        """The rows of all parts. If the ids are many, they go to a temporary file that is mapped into memory."""
        ids, lengths, count, file = [np.zeros(0, np.int64)], array("q"), 0, None
        for part in parts:
            ids.append(part.ids)
            lengths.frombytes(part.layout.lengths.tobytes())
            if (count := count + len(part.ids)) > KEPT_TOKENS:
                file = file or Spill()
                file.write(np.concatenate(ids).tobytes())
                ids.clear()
        whole = np.concatenate(ids) if file is None else np.frombuffer(file.mapped(), np.int64)
        return cls(whole, Layout.of(np.frombuffer(lengths, np.int64)))

    def __len__(self) -> int:
        return len(self.layout)

    def select(self, rows: Integers) -> "Tokens":
        if len(rows) > _ROWS_AT_ONCE:
            return self.joined(self.select(rows[at : at + _ROWS_AT_ONCE]) for at in range(0, len(rows), _ROWS_AT_ONCE))
        layout = Layout.of(self.layout.lengths[rows])
        return Tokens(self.ids[self.layout.starts[rows][layout.rows] + layout.positions], layout)

    def framed(self, before: Sequence[int], after: Sequence[int]) -> tuple["Tokens", Integers]:
        """Every sequence between `before` and `after`, and where the original tokens now are."""
        layout = Layout.of(self.layout.lengths + len(before) + len(after))
        inner = layout.starts[self.layout.rows] + len(before) + self.layout.positions
        ids = np.empty(len(layout.rows), np.int64)
        ids[inner] = self.ids
        for offset, token in enumerate(before):
            ids[layout.starts + offset] = token
        for offset, token in enumerate(after):
            ids[layout.ends - len(after) + offset] = token
        return Tokens(ids, layout), inner


def interleave(first: Layout, second: Layout) -> tuple[Layout, Integers, Integers]:
    """Join each row of `first` to its row of `second`.

    Returns the joint layout, the order that puts `cat([first, second])` into it, and the places of `second`'s tokens.
    """
    order = np.concatenate([first.rows, second.rows]).argsort(kind="stable")
    return Layout.of(first.lengths + second.lengths), order, np.flatnonzero(order >= len(first.rows))


# Autograd would sum the gradients of a gather row by row; these two know that no row is read twice.
class _Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, token_in_cell: Integers, cell_of_token: Integers) -> Tensor:
        ctx.cell_of_token = cell_of_token
        return take(x, token_in_cell)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return take(gradient.contiguous(), ctx.cell_of_token), None, None


class _Unpad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, cell_of_token: Integers) -> Tensor:
        ctx.token_in_cell = np.full(len(x), len(cell_of_token))
        ctx.token_in_cell[cell_of_token] = np.arange(len(cell_of_token))
        return take(x, cell_of_token)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return take(torch.cat([gradient, torch.zeros_like(gradient[:1])]), ctx.token_in_cell), None
