"""What tagging and classifying share: from label scores to probabilities, and to a loss."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.tasks.windows import Floats, log_probabilities


class Scored(NamedTuple):
    """A network's output for each text or word, and what is right: a label's number, or a row of truths."""

    scores: Floats
    targets: NDArray[Any]

    @property
    def loss(self) -> float:
        scores, targets = map(torch.from_numpy, self)
        return float(label_loss(scores, targets)) if len(targets) else 0.0


def chances(checkpoint: Checkpoint, scores: Floats) -> NDArray[np.float64]:
    """The probabilities that users see. A row sums to 1, unless a text may have several labels."""
    return np.exp(-np.logaddexp(0, -scores.astype(np.float64)) if checkpoint.thresholds else log_probabilities(scores))


def label_loss(scores: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    """The mean loss of the rows. `targets` are as in `Scored`; a number of -1 has no loss."""
    if targets.ndim == 1:
        return F.cross_entropy(scores, targets, ignore_index=-1, label_smoothing=smoothing)
    wanted = targets * (1 - smoothing) + smoothing / targets.shape[1]
    return F.binary_cross_entropy_with_logits(scores, wanted, reduction="sum") / len(scores)
