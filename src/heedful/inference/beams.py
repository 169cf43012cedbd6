"""Beam search, for many requests at once. Without a margin, it returns what Transformers' would."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.constraints import Candidates, Scores
from heedful.inference.request import Output, Request
from heedful.inference.search import Outcome, Search
from heedful.networks.config import NetworkConfig

NEVER = np.float32("-inf")
TOKENS_BETWEEN_LOOKS = 8


class Beams(Search):
    """Each request has `beam` places, best first. A place has a row only while its score is finite."""

    normalise = True

    def __init__(self, decoding: Decoding, config: NetworkConfig) -> None:
        super().__init__(decoding, config, decoding.beam + len(config.ends))
        self.running: Scores = np.zeros((0, decoding.beam), np.float32)  # summed log-probabilities
        self.finished: Scores = self.running.copy()  # the best finished outputs' scores, after the length penalty
        self.best: dict[Request, Output] = {}

    def add(self, requests: Sequence[Request]) -> None:
        super().add(requests)
        empty = np.full((len(requests), self.decoding.beam), NEVER)
        self.finished = np.concatenate([self.finished, empty])
        empty[:, 0] = 0
        self.running = np.concatenate([self.running, empty])

    def record(self, candidates: Candidates) -> Outcome:
        beam, rows = self.decoding.beam, self.rows
        scores, parents, tokens = self._rank(candidates)
        leaders = parents[:, 0]
        length = rows.length[leaders] + 1
        written = length - rows.first[leaders]
        penalty = (written ** float(self.decoding.length_penalty)).astype(np.float32)
        ending = self.is_end[tokens] | (length == rows.limit[leaders])[:, None]

        if ending.any():
            self._finish(np.where(ending[:, :beam], scores[:, :beam] / penalty[:, None], NEVER), parents, tokens)
            places = ending.argsort(1, kind="stable")[:, :beam] + np.arange(0, ending.size, ending.shape[1])[:, None]
            scores = np.where(ending, NEVER, scores).take(places)
            parents, tokens = parents.take(places), tokens.take(places)
        self.running, parents, tokens = scores[:, :beam], parents[:, :beam], tokens[:, :beam]

        if self.decoding.beam_margin:
            self._prune(penalty)
        self._give_up_lost((written % TOKENS_BETWEEN_LOOKS == 0).nonzero()[0], leaders)
        outputs = []
        hopeful = self._hopeful(penalty)
        if not hopeful.all():
            outputs = [self._deliver(self.requests[index]) for index in (~hopeful).nonzero()[0].tolist()]
            going = hopeful.nonzero()[0]
            parents, tokens = parents[going], tokens[going]
            self._keep_scores(going)
        live = self.running > NEVER
        parents, self.newest = parents[live], tokens[live]
        self.rows = rows.select(parents)
        self.rows.append(self.newest)
        return Outcome(parents, outputs)

    def keep(self, requests: Integers) -> Integers:
        live = self.running > NEVER
        kept = (live.cumsum().reshape(live.shape) - 1)[requests][live[requests]]
        self._keep_scores(requests)
        self.best = {request: self.best[request] for request in self.requests if request in self.best}
        self.rows, self.newest = self.rows.select(kept), None
        return kept

    def _keep_scores(self, requests: Integers) -> None:
        self.requests = [self.requests[index] for index in requests.tolist()]
        self.running, self.finished = self.running[requests], self.finished[requests]

    def _rank(self, candidates: Candidates) -> tuple[Scores, Integers, Integers]:
        """Each request's best continuations, enough that `beam` of them do not end: their scores, rows and tokens."""
        running, count = self.running.ravel(), candidates.scores.shape[1]
        row_at = (running > NEVER).cumsum() - 1
        totals = (candidates.scores.take(row_at, 0) + running[:, None]).reshape(len(self.running), -1)
        order = (-totals).argsort(1, kind="stable")[:, : self.decoding.beam * (1 + len(self.config.ends))]
        order = order + np.arange(0, totals.size, totals.shape[1])[:, None]
        return totals.take(order), row_at.take(order // count), candidates.tokens.take(row_at, 0).take(order)

    def _finish(self, scores: Scores, parents: Integers, tokens: Integers) -> None:
        """Take in the outputs that end here. Only the best one's tokens are kept; the others decide when to stop."""
        places, rows = scores.argmax(1), self.rows
        for index in (scores.max(1) > self.finished[:, 0]).nonzero()[0].tolist():
            request, row, token = self.requests[index], parents[index, places[index]], tokens[index, places[index]]
            at_limit = rows.length[row] + 1 == rows.limit[row]
            self.best[request] = self.output(request, [*rows.written(row), int(token)], at_limit)
        self.finished = np.sort(np.concatenate([self.finished, scores], 1))[:, : -self.decoding.beam - 1 : -1]

    def _prune(self, penalty: Scores) -> None:
        """Drop the beams that are far behind the leader, or twice as far behind a finished output's pace."""
        margin = self.decoding.beam_margin
        least = np.maximum(self.running[:, 0] - margin, self.finished[:, 0] * penalty - 2 * margin)
        self.running = np.where(self.running < least[:, None], NEVER, self.running)

    def _give_up_lost(self, due: Integers, leaders: Integers) -> None:
        """A request with no finished output may be given up. It then returns what its leading beam has written."""
        for index in due.tolist():
            request = self.requests[index]
            is_lost = None if request in self.best else request.is_lost
            if is_lost and is_lost(tokens := self.rows.written(leaders[index])):
                self.best[request], self.running[index] = Output(request, tokens, "length"), NEVER

    def _hopeful(self, penalty: Scores) -> NDArray[np.bool_]:
        """Which requests go on: those whose best beam, if it ended as it is, would be among the best finished."""
        leading, worst = self.running[:, 0], self.finished[:, -1]
        return (worst == NEVER) & (leading > NEVER) if self.decoding.early_stopping else leading / penalty > worst

    def _deliver(self, request: Request) -> Output:
        output = self.best.pop(request, None) or Output(request, [], "length")  # the constraints may allow nothing
        if request.listener:
            for count, token in enumerate(output.tokens, 1):
                if request.listener(token):
                    return Output(request, output.tokens[:count], "stop")
        return output
