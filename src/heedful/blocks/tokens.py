"""The token ids of several sequences: what a network is given, and how a whole corpus is held."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

import numpy as np

from heedful.blocks.layout import Integers, Layout
from heedful.spill import Spill

KEPT_TOKENS = 2_000_000  # in memory; more go to a temporary file
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Tokens:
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
