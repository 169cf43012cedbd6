"""Which rows go together, and in what order."""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers


class Batches:
    """Rows of like length share a batch of about `tokens` tokens per side. A seed fixes every epoch's order.

    `visits` says how often each row comes in an epoch: at 0.4, in two epochs of five.
    """

    def __init__(self, sizes: Integers, tokens: int, seed: int, visits: NDArray[np.float64] | None = None) -> None:
        self.costs, self.seed, self.visits = sizes.mean(1), seed, visits
        self.epoch_tokens = float(self.costs.sum() if visits is None else self.costs @ visits)
        self.per_epoch = int(np.clip(round(self.epoch_tokens / tokens), 1, len(sizes)))

    def epoch(self, number: int) -> list[Integers]:
        generator, rows = np.random.default_rng([self.seed, number]), self._rows(number)
        # Blurred lengths mix the batches anew in each epoch, and keep a batch from holding one kind of text.
        order = rows[(self.costs[rows] * generator.uniform(0.85, 1.15, len(rows))).argsort()]
        filled = self.costs[order].cumsum()
        cuts = np.searchsorted(filled, filled[-1] * np.arange(1, self.per_epoch) / self.per_epoch, side="right")
        spare = np.arange(1, self.per_epoch)  # a row longer than a batch must not leave its neighbours empty
        cuts = np.clip(np.maximum.accumulate(cuts - spare), 0, len(order) - self.per_epoch) + spare
        batches = np.split(order, cuts)
        return [batches[index] for index in generator.permutation(len(batches))]

    def after(self, steps: int) -> Iterator[Integers]:
        """All batches from step number `steps` on."""
        first, skipped = divmod(steps, self.per_epoch)
        for number in count(first):
            yield from self.epoch(number)[skipped if number == first else 0 :]

    def _rows(self, epoch: int) -> Integers:
        rows = np.arange(len(self.costs))
        if self.visits is None:
            return rows
        before = epoch * self.visits + np.random.default_rng([self.seed, 0, 1]).random(len(rows))
        due = rows.repeat((np.floor(before + self.visits) - np.floor(before)).astype(np.int64))
        return np.concatenate([due, rows[: max(self.per_epoch - len(due), 0)]])  # no batch may be empty
