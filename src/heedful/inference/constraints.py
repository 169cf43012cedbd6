"""Which tokens may come next: bans, forced tokens and the repetition penalty."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.layout import Integers
from heedful.checkpoints.checkpoint import Decoding
from heedful.inference.rows import Rows

Scores = NDArray[np.float32]
MOST_CANDIDATES = 128  # for more than this, the head scores the whole vocabulary


class Candidates(NamedTuple):
    """`[rows, count]`: best first or, when they are the whole vocabulary, in its order."""

    scores: Scores
    tokens: Integers


class Constraints:
    """One step's rules for some rows. `needed` is how many of the head's best tokens they take, or 0 for all."""

    def __init__(self, rows: Rows, decoding: Decoding, ends: tuple[int, ...], count: int) -> None:
        self.rows, self.decoding, self.count = rows, decoding, count
        self.bans: list[tuple[Integers, Integers | int]] = []  # rows, and the token that each may not write
        if decoding.banned:
            self.bans += [(np.arange(len(rows)), token) for token in decoding.banned]
        if len(early := (rows.length < rows.earliest_end).nonzero()[0]):
            self.bans += [(early, token) for token in ends]
        extra = len(self.bans)
        if decoding.no_repeat_ngram and len((repeats := _repeats(rows, decoding.no_repeat_ngram))[0]):
            self.bans.append(repeats)
            extra += int(np.bincount(repeats[0]).max())
        enough = count and decoding.repetition_penalty == 1 and count + extra <= MOST_CANDIDATES
        self.needed = count + extra if enough else 0

    def among_best(self, scores: Scores, tokens: Integers) -> Candidates:
        """The `count` best allowed tokens, from the head's `needed` best."""
        for rows, banned in self.bans:
            hits, columns = (tokens[rows] == np.reshape(banned, (-1, 1))).nonzero()
            if len(hits):
                scores[rows[hits], columns] = -np.inf
                order = (-scores).argsort(1, kind="stable")
                scores, tokens = np.take_along_axis(scores, order, 1), np.take_along_axis(tokens, order, 1)
        return self._forced(scores[:, : self.count], tokens[:, : self.count])

    def among_all(self, scores: Scores) -> Candidates:
        """The same, from every token's score."""
        if (penalty := self.decoding.repetition_penalty) != 1:
            rows, places = (np.arange(self.rows.history.shape[1]) < self.rows.length[:, None]).nonzero()
            seen = rows, self.rows.history[rows, places]
            scores[seen] = np.where(scores[seen] < 0, scores[seen] * penalty, scores[seen] / penalty)
        for ban in self.bans:
            scores[ban] = -np.inf
        if not 0 < self.count < scores.shape[1]:
            return self._forced(scores, np.tile(np.arange(scores.shape[1]), (len(scores), 1)))
        best = torch.from_numpy(scores).topk(self.count)
        return self._forced(best.values.numpy(), best.indices.numpy())

    def _forced(self, scores: Scores, tokens: Integers) -> Candidates:
        decoding, rows = self.decoding, self.rows
        if decoding.forced_first is not None:
            _force(scores, tokens, rows.length == rows.first, decoding.forced_first)
        if decoding.forced_last is not None:
            _force(scores, tokens, rows.length + 1 == rows.limit, decoding.forced_last)
        return Candidates(scores, tokens)


def _force(scores: Scores, tokens: Integers, due: NDArray[np.bool_], token: int) -> None:
    if len(rows := due.nonzero()[0]):
        scores[rows] = -np.inf
        scores[rows, 0], tokens[rows, 0] = 0, token


def _repeats(rows: Rows, size: int) -> tuple[Integers, Integers]:
    """Each row and token that would complete a run of `size` tokens which the row already holds."""
    places = max(int(rows.length.max()) - size + 1, 0)
    matches = np.arange(places) <= (rows.length - size)[:, None]
    everyone = np.arange(len(rows))
    for offset in range(size - 1 if places else 0):
        latest = rows.history[everyone, rows.length - size + 1 + offset]
        matches &= rows.history[:, offset : offset + places] == latest[:, None]
    found, starts = matches.nonzero()
    return found, rows.history[found, starts + size - 1].astype(np.int64)
