"""What a decoder remembers between steps: keys and values, hidden states or a window's tokens."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Integers, Layout, take


class Slots:
    """A pool with one slot per token, and a table that lists each row's slots in order.

    Rows share slots freely, so forking a beam or dropping a row copies only the table.
    """

    def __init__(self) -> None:
        self.table = np.zeros((0, 32), np.int32)
        self.lengths: Integers = np.zeros(0, np.int64)
        self.newest: Integers = np.zeros(0, np.int64)  # the slots that the last `extend` gave out
        self.capacity = 0
        self.stores: dict[Hashable, Any] = {}  # what is in the slots; each writer grows its own up to `capacity`
        self._free: Integers = np.zeros(0, np.int64)
        self._reading: tuple[Tensor | slice, Layout] | None = None  # all layers read the same slots
        self._lent = False  # whether someone, such as a probe, may hold a view of the stores

    def add_rows(self, count: int) -> None:
        self.table = np.concatenate([self.table, np.zeros((count, self.table.shape[1]), np.int32)])
        self.lengths = np.concatenate([self.lengths, np.zeros(count, np.int64)])

    def select(self, rows: Integers) -> None:
        self.table, self.lengths = self.table[rows], self.lengths[rows]

    def extend(self, lengths: Integers) -> Layout:
        """Make room for `lengths` more tokens in the last `len(lengths)` rows. The layout covers all rows."""
        if len(lengths) < len(self.lengths):
            lengths = np.concatenate([np.zeros(len(self.lengths) - len(lengths), np.int64), lengths])
        layout = Layout(lengths, self.lengths)
        count = len(layout.rows)
        if count > len(self._free):
            self._reclaim(count)
        self.newest, self._free = self._free[:count], self._free[count:]
        self.lengths = self.lengths + lengths
        if (longest := self.lengths.max(initial=0)) > self.table.shape[1]:
            self.table = np.pad(self.table, ((0, 0), (0, int(longest))))
        self.table[layout.rows, layout.positions] = self.newest
        return layout

    def write(self, name: Hashable, values: Tensor) -> None:
        """Fill the newest slots."""
        store = self.stores.setdefault(name, values[:0])
        if len(store) < self.capacity:
            store = self.stores[name] = torch.cat(
                [store, store.new_empty(self.capacity - len(store), *store.shape[1:])]
            )
        store[torch.as_tensor(self.newest, device=store.device)] = values

    def read(self, name: Hashable) -> tuple[Tensor, Layout]:
        """Everything that the rows hold, as flat tokens. One row that has never been cut is read without a copy."""
        store = self.stores[name]
        if self._reading is None or self._reading[1].lengths is not self.lengths:  # every change replaces them
            used = self._used()
            in_order = np.array_equal(used, np.arange(len(used)))
            places = slice(len(used)) if in_order else torch.as_tensor(used, device=store.device)
            self._reading, self._lent = (places, Layout.of(self.lengths)), self._lent or in_order
        places, layout = self._reading
        return store[places] if isinstance(places, slice) else store.index_select(0, places), layout

    def read_at(self, name: Hashable, positions: Integers) -> Tensor:
        """One position of each row."""
        return take(self.stores[name], self.table[np.arange(len(positions)), positions].astype(np.int64))

    def _used(self) -> Integers:
        return self.table[np.arange(self.table.shape[1]) < self.lengths[:, None]].astype(np.int64)

    def _reclaim(self, count: int) -> None:
        """Free the slots that no row lists any more, and grow the pool unless that leaves plenty."""
        free = np.ones(self.capacity, np.bool_)
        free[self._used()] = False
        if self._lent and free.any():
            self.stores |= {name: store.clone() for name, store in self.stores.items() if isinstance(store, Tensor)}
            self._lent = False
        needed = self.capacity - int(free.sum()) + count
        capacity = self.capacity if 8 * needed <= 7 * self.capacity else max(needed + needed // 4, 64)
        self._free = np.concatenate([np.flatnonzero(free), np.arange(self.capacity, capacity)])
        self.capacity = capacity


class Cache:
    """The state of a running batch. The caller owns it, so one network can serve many."""

    def __init__(self) -> None:
        self.own = Slots()  # about the tokens that the decoder has read
        self.source = Slots()  # about the source, computed once when a row joins

    def __len__(self) -> int:
        return len(self.own.lengths)

    def add_rows(self, count: int) -> None:
        self.own.add_rows(count)
        self.source.add_rows(count)

    def select(self, rows: Integers) -> None:
        """Keep these rows, in this order. A row named twice is forked."""
        self.own.select(rows)
        self.source.select(rows)

    def rewind(self, counts: Integers) -> None:
        """Forget each row's last `counts` tokens."""
        self.own.lengths = self.own.lengths - counts
