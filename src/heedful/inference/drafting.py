"""Several tokens a step: guess how the text goes on, read the guess in one pass, and keep the part that was right.

With few rows a step waits on memory, so more tokens cost little. Every token is still chosen from the network's own
scores and the request's own random numbers, so drafts change the time and nothing else.
"""

import math
from itertools import islice
from time import perf_counter

import numpy as np

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.constraints import Candidates
from heedful.inference.pace import LARGEST_STEP, Pace, weights_per_token
from heedful.inference.repeats import GAP, Repeats
from heedful.inference.request import Request
from heedful.inference.rows import Feed
from heedful.inference.sampling import Sampling, choose
from heedful.inference.search import Outcome
from heedful.networks.config import NetworkConfig

FEWEST_WEIGHTS = 10_000_000  # with fewer, guessing takes a large part of a step
MOST_GREEDY, MOST_SAMPLED = 16, 2  # running requests; with more, hardly a draft is worth its cost
LEAST_CHANCE = 0.08

# The odds that a text repeats one more token grow with the number that already match. These start from what GPT-2
# and SmolLM2 do, and follow the hits and misses.
GREEDY_ODDS, SAMPLED_ODDS, MATCH_POWER = 0.4, 0.2, 1.4
LEARNING = 0.1

Draft = list[tuple[int, float]]  # tokens, each with its chance if those before it are right


def worth_drafting(config: NetworkConfig) -> bool:
    return weights_per_token(config) >= FEWEST_WEIGHTS


class Drafting(Sampling):
    """Between `feed` and `record`, `rows` has one row for every token fed, with the text up to that token."""

    def __init__(self, decoding: Decoding, config: NetworkConfig, pace: Pace) -> None:
        super().__init__(decoding, config)
        self.pace = pace
        self.odds = SAMPLED_ODDS if self.random else GREEDY_ODDS
        self.repeats: dict[Request, Repeats] = {}
        self.drafts: list[Draft] = []  # this step's, if it looked for any
        self.rejected = False  # whether the cache holds wrong drafts
        self.began = 0.0

    def feed(self, alone: bool) -> Feed:
        self.began = perf_counter()
        feed, rows = super().feed(alone), self.rows
        self.drafts, rejected, self.rejected = [], self.rejected, False
        if feed.rewind is not None:  # a prompt is read by other arithmetic, which no draft may share
            return feed
        if rejected:
            feed, rows.read = feed._replace(rewind=rows.read - rows.length), rows.length.copy()
        if alone and len(rows) <= (MOST_SAMPLED if self.random else MOST_GREEDY):
            self.drafts = self._guess()
        return self._with_drafts(feed) if any(self.drafts) else feed

    def record(self, candidates: Candidates) -> Outcome:
        outcome = self._check(candidates) if any(self.drafts) else super().record(candidates)
        if self.drafts:
            self.pace.note(len(candidates.tokens), perf_counter() - self.began, any(self.drafts))
        return outcome

    def keep(self, requests: Integers) -> Integers:
        kept = super().keep(requests)
        self.repeats = {request: self.repeats[request] for request in self.requests if request in self.repeats}
        return kept

    def _guess(self) -> list[Draft]:
        """As many of the likeliest drafts as promise the most tokens a second."""
        rows, costs = self.rows, self.pace.costs.tolist()
        drafts: list[Draft] = [[] for _ in self.requests]
        if self.pace.needs_plain_step:
            return drafts
        offers, places = [], [column.tolist() for column in (rows.length, rows.limit, rows.start)]
        for row, (length, limit, start) in enumerate(zip(*places, strict=True)):
            room = min(limit - 1 - length, start + self.config.output_limit - length, LARGEST_STEP - len(drafts))
            reached = 1.0
            for token, matched in islice(self._repeats(row, length).continuation(), room):
                chance = 1 - 1 / (1 + self.odds * matched**MATCH_POWER)
                if (reached := reached * chance) < LEAST_CHANCE or token == GAP or token in self.config.ends:
                    break
                offers.append((reached, row, token, chance))
        offers.sort(key=lambda offer: -offer[0])

        expected, best_speed, taken = float(len(drafts)), len(drafts) / costs[len(drafts)], 0
        for count, (offer, cost) in enumerate(zip(offers, costs[len(drafts) + 1 :], strict=False), 1):
            expected += offer[0]
            if expected / cost > best_speed:
                best_speed, taken = expected / cost, count
        for _, row, token, chance in offers[:taken]:
            drafts[row].append((token, chance))
        return drafts

    def _repeats(self, row: int, length: int) -> Repeats:
        request, config = self.requests[row], self.config
        if request not in self.repeats:
            same_vocabulary = config.shared_embeddings or config.encoder is None
            self.repeats[request] = Repeats(request.source or () if same_vocabulary else ())
        repeats = self.repeats[request]
        repeats.extend(self.rows.history[row, repeats.length : length].tolist())
        return repeats

    def _with_drafts(self, feed: Feed) -> Feed:
        rows, ids, owners = self.rows, [], []
        ends: list[int] = []
        for row, (newest, length) in enumerate(zip(feed.ids.tolist(), rows.length.tolist(), strict=True)):
            tokens = [token for token, _ in self.drafts[row]]
            rows.make_room(length + len(tokens) + 1)
            rows.history[row, length : length + len(tokens)] = tokens
            ids += [newest, *tokens]
            owners += [row] * (len(tokens) + 1)
            ends += range(length, length + len(tokens) + 1)
        lengths = np.array([len(draft) + 1 for draft in self.drafts])
        rows.read += lengths - 1
        self.rows = rows.select(np.array(owners))
        self.rows.length = np.array(ends)
        return Feed(np.array(ids), lengths, None, feed.rewind)

    def _check(self, candidates: Candidates) -> Outcome:
        """Each request moves on to its first token that differs from the draft."""
        keys = self.keys.repeat([len(draft) + 1 for draft in self.drafts])
        chosen = choose(candidates, self.decoding, keys, self.rows.length)
        tokens, lasts, interrupted, first = chosen.tolist(), [], [], 0
        for row, draft in enumerate(self.drafts):
            place = first
            while not (stopped := self.tell(row, tokens[place])) and place - first < len(draft):
                guess, chance = draft[place - first]
                self.odds *= math.exp(LEARNING * ((tokens[place] == guess) - chance))
                if tokens[place] != guess:
                    self.rejected = True
                    break
                place += 1
            interrupted += [row] * stopped
            lasts.append(place)
            first += len(draft) + 1
        kept = np.array(lasts)
        self.rows = self.rows.select(kept)
        return self.advance(chosen[kept], interrupted)
