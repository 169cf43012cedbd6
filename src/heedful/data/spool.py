"""Sequences that need not fit in memory."""

import io
import pickle
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from itertools import chain
from operator import attrgetter, eq
from typing import Any, TypeVar, overload

from heedful.spill import Spill

T = TypeVar("T")

KEPT_BYTES = 48 << 20
_BLOCK_BYTES = 64 << 10
_OBJECT_BYTES = 60
_BYTES_OF_ELEMENT: dict[type, int] = {str: 1, tuple: _OBJECT_BYTES, list: _OBJECT_BYTES}


class _LikeList(Sequence[T]):
    def _at(self, index: int) -> T:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        chosen = range(len(self))[index]
        return [*map(self._at, chosen)] if isinstance(chosen, range) else self._at(chosen)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | _LikeList) and len(self) == len(other) and all(map(eq, self, other))

    def __repr__(self) -> str:
        return f"<{len(self):,} items: {self[:5]}>"


class Spool(_LikeList[T]):
    """A list that only grows. Its first items stay in memory, and the rest go to a temporary file in blocks."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._open: list[T] = []
        self._blocks: list[list[T] | range] = [self._open]  # each holds its items, or their place in the file
        self._starts, self._open_bytes, self._bytes = [0], 0, 0
        self._file: Spill | None = None
        self._last_read: tuple[range | None, list[T]] = None, []
        self.extend(items)

    def append(self, item: T) -> None:
        self._open.append(item)
        size = self._open_bytes + _OBJECT_BYTES
        kind: type = type(item)
        for part in _parts(kind)(item):
            size += _OBJECT_BYTES + (each * len(part) if (each := _BYTES_OF_ELEMENT.get(type(part))) else 0)
        self._open_bytes = size
        if size > _BLOCK_BYTES:
            self._close_block()

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    @property
    def spilled(self) -> bool:
        return self._file is not None

    def __len__(self) -> int:
        return self._starts[-1] + len(self._open)

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self._items, self._blocks))

    def _at(self, index: int) -> T:
        number = bisect_right(self._starts, index) - 1
        return self._items(self._blocks[number])[index - self._starts[number]]

    def _items(self, block: list[T] | range) -> list[T]:
        if isinstance(block, list):
            return block
        assert self._file is not None
        if self._last_read[0] is not block:
            self._last_read = block, pickle.loads(self._file.read(block))
        return self._last_read[1]

    def _close_block(self) -> None:
        self._bytes += self._open_bytes
        if self._bytes > KEPT_BYTES:
            self._file = self._file or Spill()
            self._blocks[-1] = self._file.write(_pickled(self._open))
        self._starts.append(len(self))
        self._open, self._open_bytes = [], 0
        self._blocks.append(self._open)


class Mapped(_LikeList[T]):
    """`[function(item) for item in items]`, worked out whenever it is read."""

    def __init__(self, function: Callable[[Any], T], items: Sequence[Any]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[T]:
        return map(self._function, self._items)

    def _at(self, index: int) -> T:
        return self._function(self._items[index])


@cache
def _parts(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    """How to get the fields of a record, or the elements of a tuple."""
    if not is_dataclass(kind):
        return tuple if issubclass(kind, tuple | list) else lambda item: (item,)
    names = [field.name for field in fields(kind)]
    return attrgetter(*names) if len(names) > 1 else lambda item: (getattr(item, names[0]),)


def _pickled(items: list[Any]) -> bytes:
    """A frozen record is made from its fields several times faster than it restores its own state."""
    pickler = pickle.Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    records = [kind for kind in set(map(type, items)) if is_dataclass(kind)]
    pickler.dispatch_table = dict.fromkeys(records, _as_fields)
    pickler.dump(items)
    return stream.getvalue()


def _as_fields(record: object) -> tuple[type, tuple[Any, ...]]:
    kind: type = type(record)
    return kind, _parts(kind)(record)
