"""What sampling and beam search share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.constraints import Candidates, Constraints
from heedful.inference.request import Output, Request
from heedful.inference.rows import Feed, Rows
from heedful.networks.config import NetworkConfig


class Outcome(NamedTuple):
    parents: Integers | None  # the earlier row that each row continues, unless nothing moved
    outputs: Sequence[Output] = ()


class Search:
    """Advances all the running requests that have the same settings, with no Python for each row."""

    normalise: bool  # whether it needs log-probabilities

    def __init__(self, decoding: Decoding, config: NetworkConfig, count: int) -> None:
        self.decoding, self.config = decoding, config
        self.count = count  # how many of a row's best tokens matter, or 0 for all
        self.requests: list[Request] = []
        self.rows = Rows.of([], config)
        self.newest: Integers | None = None  # each row's last token, when that is all that the cache lacks
        self.is_end = np.zeros(config.writer.vocabulary, np.bool_)
        self.is_end[list(config.ends)] = True

    def add(self, requests: Sequence[Request]) -> None:
        """Give each request one new row, after the others."""
        self.requests += requests
        self.rows = self.rows.joined(Rows.of(requests, self.config))
        self.newest = None

    def feed(self, alone: bool) -> Feed:
        """What the network is to read next. A search that is `alone` in its batch may add drafts."""
        rows = self.rows
        longest = int(np.maximum.reduce(rows.length))
        rows.make_room(longest + 1)
        newest, self.newest = self.newest, None
        limit = self.config.output_limit
        if newest is None or (longest > limit and (rows.length - rows.start).max() > limit):
            return rows.feed(self.config)
        rows.read += 1
        return Feed(newest, np.ones(len(newest), np.int64), None, None)

    def constraints(self) -> Constraints:
        """The rules for the tokens that follow the last feed."""
        return Constraints(self.rows, self.decoding, self.config.ends, self.count)

    def record(self, candidates: Candidates) -> Outcome:
        raise NotImplementedError

    def keep(self, requests: Integers) -> Integers:
        """Go on with these requests only, and return their rows."""
        raise NotImplementedError

    def output(self, request: Request, tokens: list[int], at_limit: bool) -> Output:
        """An end token that was forced at the limit does not count as stopping."""
        if not self.is_end[tokens[-1]]:
            return Output(request, tokens, "length")
        return Output(request, tokens[:-1], "length" if at_limit and self.decoding.forced_last is not None else "stop")
