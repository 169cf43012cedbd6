"""What tagging and classifying share: from label scores to probabilities, and to a loss."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.tasks.windows import Floats, log_probabilities

_REMEMBERED_STEPS = 10
_SETTLED = 1e-5  # of the loss, gained in one step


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


@torch.enable_grad()
def minimised(weights: Tensor, loss_of: Callable[[Tensor], Tensor], steps: int) -> Tensor:
    """L-BFGS from `weights`. torch's own would import its compiler, which takes longer than these fits do."""

    def measure(point: Tensor) -> tuple[float, Tensor]:
        loss = loss_of(point := point.view_as(weights).detach().requires_grad_())
        return loss.item(), torch.autograd.grad(loss, point)[0].flatten()

    point = weights.flatten()
    loss, gradient = measure(point)
    memory: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_REMEMBERED_STEPS)
    length, shrunk = 1 / max(float(gradient.norm()), 1), 1.0
    for _ in range(steps):
        direction, shares = -gradient, []
        for move, change, curvature in reversed(memory):
            shares.append(float(move @ direction) / curvature)
            direction.sub_(change, alpha=shares[-1])
        direction *= length
        for move, change, curvature in memory:
            direction.add_(move, alpha=shares.pop() - float(change @ direction) / curvature)
        direction *= shrunk
        new_loss, new_gradient = measure(point + direction)
        if not new_loss <= loss:
            shrunk /= 4
            continue
        change, gained = new_gradient - gradient, loss - new_loss
        point, loss, gradient, shrunk = point + direction, new_loss, new_gradient, 1.0
        if (curvature := float(direction @ change)) > 0:
            memory.append((direction, change, curvature))
            length = curvature / float(change @ change)
        if gained <= _SETTLED * loss:
            break
    return point.view_as(weights)
