"""A linear head for frozen states: logistic regression that finds its own penalty."""

import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.tasks.labelling import Scored, label_loss
from heedful.tasks.minimising import minimised

_ROUNDS, _STEPS = 3, 9
_FIRST_PENALTY, _MOST_PENALTY = 0.1, 10.0  # on the squared weights, for states of unit length
_EVENING = 0.25  # a power of the variance: 0.5 would whiten fully, which gives noise too much weight


def fit_head(states: Scored, labels: int) -> tuple[Tensor, Tensor]:
    """The weights and the bias. After each round, the penalty moves to where the evidence for it is greatest.

    That is MacKay's rule, which needs no held-out examples: the directions that the data determines, over the squared
    weights. The same estimate of the curvature scales each direction, so that a few steps are enough.
    """
    x, targets = map(torch.from_numpy, states)
    centre = x.mean(0)
    axes, variances = _axes(x - centre, targets, labels)
    x = F.pad((x - centre) @ axes, (0, 1), value=1.0)  # for the bias
    variances = F.pad(variances, (0, 1), value=len(x))[:, None]

    weights, penalty, curvature = torch.zeros(x.shape[1], labels), _FIRST_PENALTY, 0.2 / labels
    for _ in range(_ROUNDS):
        scale = (curvature * variances + penalty).rsqrt()

        def loss(scaled: Tensor, scale: Tensor = scale, penalty: float = penalty) -> Tensor:
            return len(x) * label_loss(x @ (scaled * scale), targets) + penalty / 2 * (scaled * scale).square().sum()

        weights = minimised(weights / scale, loss, _STEPS) * scale
        given = (x @ weights).softmax(1) if targets.ndim == 1 else (x @ weights).sigmoid()
        curvature = float((given * (1 - given)).mean())
        # The mean curvature overstates what the data determines, by about two: most of it lies in a few examples.
        determined = labels * float((curvature * variances / (curvature * variances + penalty)).sum())
        penalty = min(determined / 2 / max(float(weights[:-1].square().sum()), 1e-6), _MOST_PENALTY)
    matrix = (axes @ weights[:-1]).T.contiguous()
    return matrix, weights[-1] - matrix @ centre


def _axes(x: Tensor, targets: Tensor, labels: int) -> tuple[Tensor, Tensor]:
    """A map that makes centred states uncorrelated and of unit length, and the sum of squares that each feature gets.

    It also shrinks the directions in which examples of one label differ, since those say least about the label.
    """
    total = within = x.T @ x
    if targets.ndim == 1:
        sums = torch.zeros(labels, x.shape[1]).index_add(0, targets, x)
        within = total - (sums / targets.bincount(minlength=labels).clamp(min=1)[:, None]).T @ sums
    variances, axes = torch.linalg.eigh(within)
    usual = total.trace() / len(total)  # with few examples, most directions have no measured variance
    evened = axes * (variances.clamp(min=0) + usual * len(total) / len(x) + 1e-6) ** -_EVENING
    variances, axes = torch.linalg.eigh(evened.T @ total @ evened)
    size = variances.sum().clamp(min=1e-6) / len(x)
    return evened @ axes * size.rsqrt(), variances.clamp(min=0) / size
