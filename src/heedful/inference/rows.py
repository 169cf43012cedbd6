"""The token sequences of a search, one for each row of the cache, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers, Layout
from heedful.blocks.tokens import Tokens
from heedful.inference.request import Request
from heedful.networks.config import NetworkConfig

SPARE_COLUMNS = 32
LONGEST_READ = 2048  # a longer prompt is read in parts, which bounds the memory and the time of a step


def token_limit(request: Request, config: NetworkConfig) -> int:
    """The most tokens that a request may write. A row with a source cannot slide, so its room is the limit."""
    wanted, room = request.decoding.max_tokens, max(config.output_limit - len(request.prompt) + 1, 1)
    if wanted is None:
        return room
    return wanted if request.source is None else min(wanted, room)


class Feed(NamedTuple):
    """What a search wants the network to read next."""

    ids: Integers
    lengths: Integers
    wanted: Integers | None  # the tokens after which to choose, unless all
    rewind: Integers | None  # what each row must forget first


@dataclass(eq=False)
class Rows:
    """All but `history` are places in a row's history."""

    history: NDArray[np.int32]  # the prompt, then what has been written, then anything
    length: Integers
    first: Integers  # where writing began
    earliest_end: Integers
    limit: Integers
    start: Integers  # the cache holds history[start:read]
    read: Integers

    @classmethod
    def of(cls, requests: Sequence[Request], config: NetworkConfig) -> Self:
        prompts = Tokens.of([request.prompt for request in requests])
        layout = prompts.layout
        history = np.zeros((len(requests), layout.longest + SPARE_COLUMNS), np.int32)
        history[layout.rows, layout.positions] = prompts.ids
        first = layout.lengths
        earliest_end = first + np.array([request.decoding.min_tokens for request in requests], np.int64)
        limit = first + np.array([token_limit(request, config) for request in requests], np.int64)
        return cls(history, first.copy(), first, earliest_end, limit, np.zeros_like(first), np.zeros_like(first))

    def __len__(self) -> int:
        return len(self.length)

    def select(self, rows: Integers) -> "Rows":
        return Rows(*(column.take(rows, 0) for column in vars(self).values()))

    def joined(self, others: "Rows") -> "Rows":
        width = int(max(self.length.max(initial=0), others.length.max())) + SPARE_COLUMNS
        self.resize(width)
        others.resize(width)
        return Rows(*map(np.concatenate, zip(vars(self).values(), vars(others).values(), strict=True)))

    def resize(self, width: int) -> None:
        kept = self.history[:, :width]
        self.history = np.zeros((len(self), width), np.int32)
        self.history[:, : kept.shape[1]] = kept

    def make_room(self, width: int) -> None:
        if width > self.history.shape[1]:
            self.resize(width + max(SPARE_COLUMNS, width // 4))

    def append(self, tokens: Integers) -> None:
        self.history[np.arange(len(tokens)), self.length] = tokens
        self.length += 1

    def written(self, row: int) -> list[int]:
        return self.history[row, self.first[row] : self.length[row]].tolist()

    def feed(self, config: NetworkConfig) -> Feed:
        """What the cache lacks. While any row has more than `LONGEST_READ` left, only those read and none chooses."""
        start = window_start(self.length, config)
        held = np.where(start == self.start, np.minimum(self.read, self.length - 1), start)
        rewind = (self.read - self.start) - (held - start)
        lengths = self.length - held
        long = lengths > LONGEST_READ
        layout = Layout(long * LONGEST_READ if long.any() else lengths, held - start)
        # The tokens that a model expects at the start of every text stay there when the window slides.
        places = layout.positions + start[layout.rows] * (layout.positions >= len(config.before))
        self.start, self.read = start, held + layout.lengths
        ids = self.history[layout.rows, places].astype(np.int64)
        wanted = ids[:0] if long.any() else layout.ends - 1 if len(ids) > len(self) else None
        return Feed(ids, layout.lengths, wanted, rewind)


def window_start(length: Integers, config: NetworkConfig) -> Integers:
    """Past the network's limit the window moves on by a quarter at a time, and what is left is read again."""
    limit = config.output_limit
    stride = max(min(limit // 4, limit - config.window - len(config.before) + 1), 1)
    return -(np.minimum(limit - length, 0) // stride) * stride
