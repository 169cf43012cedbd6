"""Which rows go together, and in what order."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from heedful.blocks.layout import Integers


class Batches:
    """Rows of like length share a batch of about `tokens` tokens per side. A seed fixes every epoch's order."""

    def __init__(self, sizes: Integers, tokens: int, seed: int) -> None:
        self.costs, self.seed = sizes.mean(1), seed
        self.per_epoch = int(np.clip(round(self.costs.sum() / tokens), 1, len(sizes)))

    def epoch(self, number: int) -> list[Integers]:
        generator = np.random.default_rng([self.seed, number])
        # Blurred lengths mix the batches anew in each epoch, and keep a batch from holding one kind of text.
        lengths = self.costs * generator.uniform(0.85, 1.15, len(self.costs))
        order = lengths.argsort()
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
