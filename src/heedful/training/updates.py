"""The arithmetic of the optimiser: in torch for any device, and in one pass over memory for a CPU."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from heedful.kernels.language.vectors import ceil_div
from heedful.kernels.training.running import run
from heedful.kernels.training.updates import CHUNK, adam_update, descend, look_ahead, sum_squares

MOMENTUM = 0.92
BETAS, EPSILON = (0.9, 0.98), 1e-8


class Slot(NamedTuple):
    """One parameter in one step. The tensors are contiguous, and the gradient has the working copy's type."""

    master: Tensor
    working: Tensor
    gradient: Tensor
    mean: Tensor
    rate: float
    decay: float


class Updates:
    """Each method takes the gradients times `scale`, and whatever moves a master also refreshes its working copy."""

    def norm(self, gradients: Sequence[Tensor]) -> float:
        return float(torch.nn.utils.get_total_norm([gradient.float() for gradient in gradients], foreach=True))

    def adam(self, slots: Sequence[Slot], squares: Sequence[Tensor], scale: float, step: int) -> None:
        for slot, square in zip(slots, squares, strict=True):
            adam(
                [slot.master],
                [slot.gradient.float() * scale],
                [slot.mean],
                [square],
                [],
                [square.new_full((), step - 1)],
                fused=True,
                decoupled_weight_decay=True,
                amsgrad=False,
                beta1=BETAS[0],
                beta2=BETAS[1],
                lr=slot.rate,
                weight_decay=slot.decay,
                eps=EPSILON,
                maximize=False,
            )
            slot.working.copy_(slot.master)

    def look_ahead(self, slots: Sequence[Slot], scale: float) -> Tensor:
        """Update the means, and stack Nesterov's directions."""
        gradients = torch.stack([slot.gradient for slot in slots]).float() * scale
        for slot, gradient in zip(slots, gradients, strict=True):
            gradient.lerp_(slot.mean.lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
        return gradients.to(slots[0].working.dtype)

    def descend(self, slots: Sequence[Slot], directions: Tensor, stretch: float) -> None:
        for slot, direction in zip(slots, directions, strict=True):
            slot.master.mul_(1 - slot.rate * slot.decay).add_(direction, alpha=-slot.rate * stretch)
            slot.working.copy_(slot.master)


class FusedUpdates(Updates):
    def norm(self, gradients: Sequence[Tensor]) -> float:
        *starts, count = accumulate((ceil_div(gradient.numel(), CHUNK) for gradient in gradients), initial=0)
        sums = torch.empty(count, dtype=torch.float32)
        pairs = zip(gradients, starts, strict=True)
        run(*(sum_squares(size=x.numel(), x=x, sums=sums, first=first, dtype=x.dtype) for x, first in pairs))
        return float(sums.numpy().sum(dtype=float)) ** 0.5

    def adam(self, slots: Sequence[Slot], squares: Sequence[Tensor], scale: float, step: int) -> None:
        mean_share, size_share = 1 - BETAS[0] ** step, (1 - BETAS[1] ** step) ** 0.5
        common = {"scale": scale, "mean_kept": BETAS[0], "square_kept": BETAS[1], "epsilon": EPSILON * size_share}
        steps = (
            adam_update(
                gradient=slot.gradient, mean=slot.mean, square=square, **common, **_move(slot, size_share / mean_share)
            )
            for slot, square in zip(slots, squares, strict=True)
        )
        run(*steps)

    def look_ahead(self, slots: Sequence[Slot], scale: float) -> Tensor:
        first = slots[0].gradient
        directions = first.new_empty(len(slots), *first.shape)
        common = {"size": first.numel(), "scale": scale, "momentum": MOMENTUM, "dtype": first.dtype}
        pairs = zip(slots, directions, strict=True)
        run(*(look_ahead(gradient=slot.gradient, mean=slot.mean, out=out, **common) for slot, out in pairs))
        return directions

    def descend(self, slots: Sequence[Slot], directions: Tensor, stretch: float) -> None:
        pairs = zip(slots, directions.contiguous(), strict=True)
        run(*(descend(update=direction, **_move(slot, stretch)) for slot, direction in pairs))


def _move(slot: Slot, stretch: float) -> dict[str, Any]:
    return {
        "size": slot.master.numel(),
        "master": slot.master,
        "working": slot.working,
        "dtype": slot.working.dtype,
        "rate": slot.rate * stretch,
        "kept": 1 - slot.rate * slot.decay,
    }
