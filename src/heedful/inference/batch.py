"""A running batch: one cache and one pass through the network, shared by searches with different settings."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.cache import Cache
from heedful.blocks.layout import Integers
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.beams import Beams
from heedful.inference.constraints import Candidates, Constraints
from heedful.inference.drafting import Drafting, worth_drafting
from heedful.inference.pace import Pace
from heedful.inference.request import Output, Request
from heedful.inference.rows import Feed
from heedful.inference.sampling import Sampling
from heedful.inference.search import Outcome, Search
from heedful.networks.writer import Writer

_PACES: WeakKeyDictionary[Writer, Pace] = WeakKeyDictionary()


class Batch:
    """The cache's rows are those of the first search, then those of the second, and so on."""

    def __init__(self, network: Writer) -> None:
        self.network = network
        self.cache = Cache()
        self.searches: dict[Decoding, Search] = {}

    @torch.no_grad()
    def join(self, requests: Sequence[Request]) -> None:
        places = {settings: list(rows) for settings, rows in zip(self.searches, self._ranges(), strict=True)}
        arrivals = defaultdict(list)
        for row, request in enumerate(requests, len(self.cache)):
            settings = _shared_settings(request.decoding)
            arrivals[settings].append(request)
            places.setdefault(settings, []).append(row)
        self.network.join(self.cache, Tokens.of([request.source or () for request in requests]))
        for settings, group in arrivals.items():
            if settings not in self.searches:
                self.searches[settings] = self._new_search(settings)
            self.searches[settings].add(group)
        if len(places) > 1:
            self.cache.select(np.concatenate(list(places.values())))

    def remove(self, request: Request) -> None:
        ranges = self._ranges()
        others = [np.flatnonzero([r is not request for r in search.requests]) for search in self.searches.values()]
        self._follow(ranges, [search.keep(kept) for search, kept in zip(self.searches.values(), others, strict=True)])

    @torch.no_grad()
    def step(self) -> list[Output]:
        """Advance every request, and return those that finish."""
        searches, ranges = list(self.searches.values()), self._ranges()
        feeds = [search.feed(len(searches) == 1) for search in searches]
        ids, lengths, wanted, rewind = feeds[0] if len(feeds) == 1 else _joined(feeds)
        if rewind is not None:
            self.cache.rewind(rewind)
        states = self.network.step(self.cache, ids, lengths, wanted)
        outcomes = [
            Outcome(None) if candidates is None else search.record(candidates)
            for search, candidates in zip(searches, self._candidates(searches, feeds, states), strict=True)
        ]
        self._follow(ranges, [outcome.parents for outcome in outcomes])
        return [output for outcome in outcomes for output in outcome.outputs]

    def _new_search(self, settings: Decoding) -> Search:
        network = self.network
        if settings.beam > 1:
            return Beams(settings, network.config)
        if network.exact_steps and worth_drafting(network.config):
            return Drafting(settings, network.config, _PACES.setdefault(network, Pace()))
        return Sampling(settings, network.config)

    def _candidates(self, searches: list[Search], feeds: list[Feed], states: Tensor) -> list[Candidates | None]:
        """The head's weights are large, so it runs once for all the searches that ask it the same kind of question."""
        sizes = [len(feed.ids if feed.wanted is None else feed.wanted) for feed in feeds]
        parts = states.split(sizes) if len(sizes) > 1 else [states]
        questions: dict[tuple[bool, bool], dict[int, Constraints]] = defaultdict(dict)
        for index, search in enumerate(searches):
            if sizes[index]:
                rules = search.constraints()
                questions[rules.needed > 0, search.normalise][index] = rules
        answers: list[Candidates | None] = [None] * len(searches)
        for (only_best, normalise), askers in questions.items():
            asked = states if len(askers) == len(searches) else torch.cat([parts[index] for index in askers])
            shares = zip(askers.items(), _consecutive(sizes[index] for index in askers), strict=True)
            if only_best:
                count = max(rules.needed for rules in askers.values())
                scores, tokens = (x.numpy(force=True) for x in self.network.head.best(asked, count, normalise))
                for (index, rules), rows in shares:
                    answers[index] = rules.among_best(scores[rows.start : rows.stop], tokens[rows.start : rows.stop])
            else:
                logits = self.network.head(asked)
                scores = (logits.log_softmax(-1) if normalise else logits).numpy(force=True)
                for (index, rules), rows in shares:
                    answers[index] = rules.among_all(scores[rows.start : rows.stop])
        return answers

    def _ranges(self) -> list[range]:
        return _consecutive(len(search.rows) for search in self.searches.values())

    def _follow(self, ranges: list[range], parents: Sequence[Integers | None]) -> None:
        """Rearrange the cache as the searches have rearranged their rows."""
        if all(rows is None for rows in parents):
            return
        moves = [np.array(old) if new is None else new + old.start for old, new in zip(ranges, parents, strict=True)]
        self.cache.select(np.concatenate(moves))
        if not all(len(rows) for rows in moves):
            self.searches = {settings: search for settings, search in self.searches.items() if search.requests}


@lru_cache(1024)
def _shared_settings(decoding: Decoding) -> Decoding:
    """Requests that differ only in their lengths share a search."""
    return replace(decoding, min_tokens=0, max_tokens=None, prefix="")


def _consecutive(sizes: Iterable[int]) -> list[range]:
    edges = list(accumulate(sizes, initial=0))
    return list(map(range, edges, edges[1:]))


def _joined(feeds: list[Feed]) -> Feed:
    wanted = [
        np.array(tokens, np.int64) if feed.wanted is None else feed.wanted + tokens.start
        for feed, tokens in zip(feeds, _consecutive(len(feed.ids) for feed in feeds), strict=True)
    ]
    return Feed(
        np.concatenate([feed.ids for feed in feeds]),
        np.concatenate([feed.lengths for feed in feeds]),
        None if all(feed.wanted is None for feed in feeds) else np.concatenate(wanted),
        np.concatenate([np.zeros_like(feed.lengths) if feed.rewind is None else feed.rewind for feed in feeds]),
    )
