"""Fitting a few weights to a smooth loss."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

_REMEMBERED_STEPS = 10
_SETTLED = 1e-5  # of the loss, gained in one step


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
