"""Making a tagger's or classifier's scores mean what they say, from examples that it did not learn from."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import assemble
from heedful.tasks.labelling import Scored, chances, label_loss, minimised

_BINS = 15
_DOUBT = 2.0  # against a change, worth a few examples: a handful that are all right must not make a model certain
_CANDIDATES = np.arange(5, 96) / 100
_ENOUGH_POSITIVES = 30  # for a label to get a threshold of its own


def calibrated(checkpoint: Checkpoint, scored: Scored) -> Checkpoint:
    """The model with the best temperature folded into its head. With several labels a text, also with thresholds."""
    scale, shift = _scale_and_shift(scored)
    tensors = {name: weights.detach() for name, weights in checkpoint.network.named_parameters()}
    tensors["head.out.weight"] = tensors["head.out.weight"] * scale
    tensors["head.out.bias"] = tensors["head.out.bias"] * scale + shift
    before, after = chances(checkpoint, scored.scores), chances(checkpoint, scored.scores * scale + shift)
    record = {"temperature": 1 / scale}
    for name, given in (("error_before", before), ("error_after", after)):
        sure, right = (
            (given, scored.targets) if checkpoint.thresholds else (given.max(1), given.argmax(1) == scored.targets)
        )
        record[name] = calibration_error(sure.ravel(), right.ravel())
    return replace(
        checkpoint,
        network=assemble(checkpoint.network.config, tensors),
        thresholds=_thresholds(after, scored.targets) if checkpoint.thresholds else (),
        training=checkpoint.training | {"calibration": record},
    )


def calibration_error(sure: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The mean gap between a score and how often such scores are right, over bins of equal width."""
    bins = np.minimum(sure * _BINS, _BINS - 1).astype(np.int64)
    return float(np.abs(np.bincount(bins, sure - right)).sum() / max(len(sure), 1))


def _scale_and_shift(scored: Scored) -> tuple[float, float]:
    """A shift common to all labels matters only where each is judged alone."""
    scores, targets = torch.from_numpy(scored.scores), torch.from_numpy(scored.targets)

    def loss(change: Tensor) -> Tensor:
        return label_loss(scores * change[0].exp() + change[1], targets) + _DOUBT * change.square().sum() / len(scores)

    log_scale, shift = minimised(torch.zeros(2), loss, steps=30)
    return float(log_scale.exp()), float(shift)


def _thresholds(given: NDArray[np.float64], wanted: NDArray[np.bool_]) -> tuple[float, ...]:
    """The threshold of the best micro-F1; and for a label with enough examples to tell, that of its own best F1."""
    chosen = (given >= threshold for threshold in _CANDIDATES)
    right, total = np.array([[(found & wanted).sum(0), found.sum(0) + wanted.sum(0)] for found in chosen]).swapaxes(
        0, 1
    )

    def best(right: NDArray[np.int64], total: NDArray[np.int64], usual: float) -> float:
        return float(_CANDIDATES[np.lexsort([abs(_CANDIDATES - usual), -right / np.maximum(total, 1)])[0]])

    shared = best(right.sum(1), total.sum(1), 0.5)
    return tuple(
        best(right[:, label], total[:, label], shared) if positives >= _ENOUGH_POSITIVES else shared
        for label, positives in enumerate(wanted.sum(0))
    )
