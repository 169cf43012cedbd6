"""Making a tagger's or classifier's scores mean what they say, from examples that it did not learn from."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import assemble
from heedful.tasks.labelling import Scored, chances, label_loss
from heedful.tasks.minimising import minimised
from heedful.tasks.windows import Floats

_BINS = 15
_DOUBT = 2.0  # against a change, worth a few examples: a handful that are all right must not make a model certain
_CANDIDATES = np.arange(5, 96) / 100
_ENOUGH_POSITIVES = 30  # for a label to get a threshold of its own


@dataclass(frozen=True)
class Calibration:
    """A change to the scores. A shift common to all labels matters only where each label is judged alone."""

    scale: float = 1.0
    shift: float = 0.0
    thresholds: tuple[float, ...] | None = None
    brier: float = 0.0  # the squared error of the probabilities, after the change
    errors: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, checkpoint: Checkpoint, scored: Scored) -> Self:
        if len(scored.targets) == 0:
            return cls()
        scores, targets = map(torch.from_numpy, scored)
        # With no mistake to learn from, nothing would bound the scores. Laplace's rule expects one in so many.
        flawless = torch.equal(scores.argmax(1) if targets.ndim == 1 else scores > 0, targets)
        smoothing = flawless / (len(scores) + 2)

        def loss(change: Tensor) -> Tensor:
            doubt = _DOUBT * change.square().sum() / len(scores)
            return label_loss(scores * change[0].exp() + change[1], targets, smoothing) + doubt

        change = minimised(torch.zeros(2), loss, steps=30)
        scale, shift = float(change[0].exp()), float(change[1])
        before, after = chances(checkpoint, scored.scores), chances(checkpoint, scored.scores * scale + shift)
        errors = {"error_before": _error(before, scored.targets), "error_after": _error(after, scored.targets)}
        thresholds = _thresholds(after, scored.targets) if checkpoint.thresholds else None
        truths = scored.targets if targets.ndim == 2 else scored.targets[:, None] == np.arange(after.shape[1])
        return cls(scale, shift, thresholds, float(np.square(after - truths).sum(1).mean()), errors)

    def adjust(self, scores: Floats) -> Floats:
        return scores * self.scale + self.shift

    def apply(self, checkpoint: Checkpoint) -> Checkpoint:
        """The change goes into the head's weights, so nothing that runs or exports the model needs to know of it."""
        tensors = {name: weights.detach() for name, weights in checkpoint.network.named_parameters()}
        tensors["head.out.weight"] = tensors["head.out.weight"] * self.scale
        tensors["head.out.bias"] = tensors["head.out.bias"] * self.scale + self.shift
        return replace(
            checkpoint,
            network=assemble(checkpoint.network.config, tensors),
            thresholds=self.thresholds or checkpoint.thresholds,
            training=checkpoint.training | {"calibration": {"temperature": 1 / self.scale, **self.errors}},
        )


def calibration_error(sure: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The mean gap between a score and how often such scores are right, over bins of equal width."""
    bins = np.minimum(sure * _BINS, _BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, sure - right)).sum() / max(len(sure), 1))


def _error(given: NDArray[np.float64], targets: NDArray[Any]) -> float:
    if targets.ndim == 2:
        return calibration_error(given.ravel(), targets.ravel())
    return calibration_error(given.max(1), given.argmax(1) == targets)


def _thresholds(given: NDArray[np.float64], wanted: NDArray[np.bool_]) -> tuple[float, ...]:
    """The threshold of the best micro-F1; and for a label with enough examples to tell, that of its own best F1."""
    chosen = (given >= threshold for threshold in _CANDIDATES)
    counts = np.array([[(found & wanted).sum(0), found.sum(0) + wanted.sum(0)] for found in chosen])
    right, total = counts.swapaxes(0, 1)

    def best(right: NDArray[np.int64], total: NDArray[np.int64], usual: float) -> float:
        return float(_CANDIDATES[np.lexsort([abs(_CANDIDATES - usual), -right / np.maximum(total, 1)])[0]])

    shared = best(right.sum(1), total.sum(1), 0.5)
    return tuple(
        best(right[:, label], total[:, label], shared) if positives >= _ENOUGH_POSITIVES else shared
        for label, positives in enumerate(wanted.sum(0))
    )
