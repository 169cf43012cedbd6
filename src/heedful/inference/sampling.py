"""One row for each request: greedy search, and sampling with a temperature, top-k and top-p."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.constraints import Candidates
from heedful.inference.randomness import gumbel, random_key
from heedful.inference.request import Output, Request
from heedful.inference.search import Outcome, Search
from heedful.networks.config import NetworkConfig

COLDEST = 1e-30  # below this, dividing by the temperature could overflow


def choose(candidates: Candidates, decoding: Decoding, keys: Integers, positions: Integers) -> Integers:
    """Each row's next token."""
    scores, tokens = candidates
    if decoding.temperature < COLDEST:
        return np.ascontiguousarray(tokens[:, 0])
    tempered = np.divide(scores, decoding.temperature, dtype=np.float64)
    if decoding.top_p < 1:
        tempered[tempered < _nucleus_floor(tempered, decoding.top_p)] = -np.inf
    tempered += gumbel(keys, positions, tokens)
    return tokens[np.arange(len(tokens)), tempered.argmax(1)]


def _nucleus_floor(scores: NDArray[np.float64], top_p: float) -> NDArray[np.float64]:
    """The lowest score among the fewest tokens whose probabilities add up to `top_p`."""
    ordered = np.sort(scores)[:, ::-1]
    sums = np.exp(ordered - ordered[:, :1]).cumsum(1)
    return np.take_along_axis(ordered, (sums < top_p * sums[:, -1:]).sum(1, keepdims=True), 1)


class Sampling(Search):
    normalise = False

    def __init__(self, decoding: Decoding, config: NetworkConfig) -> None:
        self.random = decoding.temperature >= COLDEST
        super().__init__(decoding, config, decoding.top_k if self.random else 1)
        self.keys: Integers = np.zeros(0, np.int64)
        self.heard = False  # whether any request has had a listener

    def add(self, requests: Sequence[Request]) -> None:
        super().add(requests)
        self.keys = np.append(self.keys, [random_key(request) if self.random else 0 for request in requests])
        self.heard = self.heard or any(request.listener for request in requests)

    def record(self, candidates: Candidates) -> Outcome:
        chosen = choose(candidates, self.decoding, self.keys, self.rows.length)
        heard = enumerate(chosen.tolist()) if self.heard else ()
        return self.advance(chosen, [row for row, token in heard if self.tell(row, token)])

    def tell(self, row: int, token: int) -> bool:
        """Whether the row's listener, on hearing this token, stops it."""
        listener = self.requests[row].listener
        return listener is not None and token not in self.config.ends and listener(token)

    def advance(self, chosen: Integers, interrupted: list[int]) -> Outcome:
        rows, self.newest = self.rows, chosen
        rows.append(chosen)
        done = self.is_end[chosen] | (rows.length == rows.limit)
        if interrupted:
            done[interrupted] = True
        if not len(finished := done.nonzero()[0]):
            return Outcome(None)
        outputs = [
            Output(self.requests[row], rows.written(row), "stop")
            if row in interrupted
            else self.output(self.requests[row], rows.written(row), rows.length[row] == rows.limit[row])
            for row in finished.tolist()
        ]
        return Outcome(self.keep((~done).nonzero()[0]), outputs)

    def keep(self, requests: Integers) -> Integers:
        self.requests = [self.requests[index] for index in requests.tolist()]
        self.rows, self.keys = self.rows.select(requests), self.keys[requests]
        if self.newest is not None:
            self.newest = self.newest[requests]
        return requests
