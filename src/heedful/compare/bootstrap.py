"""Confidence intervals, from drawing the test examples and the seeds again with replacement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heedful.charts import Estimate

Array = NDArray[Any]

RESAMPLES = 1000


@dataclass(frozen=True)
class Metric:
    """`score` takes a row of counts for each test example, and how many times each example was drawn."""

    key: str
    title: str
    score: Callable[[Array, Array], float]
    decimals: int = 3
    higher_is_better: bool = True


@dataclass(frozen=True)
class Resampled:
    by_seed: list[float]
    draws: Array

    @property
    def estimate(self) -> Estimate:
        return _interval(float(np.mean(self.by_seed)), self.draws)

    def minus(self, other: "Resampled") -> Estimate:
        """Both were scored on the same draws, so an example that is hard for both does not widen the interval."""
        return _interval(self.estimate.value - other.estimate.value, self.draws - other.draws)


def resample(metric: Metric, counts: Sequence[Sequence[Sequence[float]]], contender: int) -> Resampled:
    """The mean over seeds, given each seed's rows of counts. All contenders get the same draws of the examples."""
    seeds, examples = [np.array(rows, float) for rows in counts], len(counts[0])
    generator, scores = np.random.default_rng(0), np.empty((RESAMPLES, len(seeds)))
    for draw in scores:
        times = np.bincount(generator.integers(examples, size=examples), minlength=examples).astype(float)
        draw[:] = [metric.score(rows, times) for rows in seeds]
    drawn_seeds = np.random.default_rng(1 + contender).integers(len(seeds), size=scores.shape)
    by_seed = [float(metric.score(rows, np.ones(examples))) for rows in seeds]
    return Resampled(by_seed, np.take_along_axis(scores, drawn_seeds, 1).mean(1))


def _interval(value: float, draws: Array) -> Estimate:
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, float(low), float(high))
