"""Updating the weights: Muon for the matrices inside a network, Adam for the rest."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from heedful.blocks.leaves import Linear
from heedful.blocks.readouts import LabelHead
from heedful.training.settings import Recipe

_MOMENTUM = 0.92
_LARGEST_GRADIENT = 1.0


class Optimiser:
    """Moves the float32 `master` by the gradients of its `working` copy, which may be in bfloat16, and refreshes that.

    `rates` holds, for each parameter to train, its share of the recipe's learning rate.
    """

    def __init__(self, master: nn.Module, working: nn.Module, recipe: Recipe, rates: Mapping[str, float]) -> None:
        self.recipe, self.rates = recipe, rates
        self.masters = {name: master.get_parameter(name).detach() for name in rates}
        self.working = {name: working.get_parameter(name) for name in rates}
        inner = _inner_matrices(master) if recipe.optimiser == "muon" else set()
        self.plain = [name for name in rates if name not in inner]
        self.stacks: dict[torch.Size, list[str]] = {}  # Muon is far quicker on several matrices of one shape at once
        for name in rates:
            if name in inner:
                self.stacks.setdefault(self.masters[name].shape, []).append(name)
        self.state = {f"mean.{name}": torch.zeros_like(weights) for name, weights in self.masters.items()}
        for name in self.plain:
            self.state[f"square.{name}"] = torch.zeros_like(self.masters[name])
            self.state[f"steps.{name}"] = self.masters[name].new_zeros(())

    @torch.no_grad()
    def step(self, schedule: float) -> bool:
        """Use and clear the gradients. If any is not finite, nothing changes and the result is False."""
        gradients = {name: torch.zeros_like(p) if p.grad is None else p.grad for name, p in self.working.items()}
        gradients = {name: gradient.float() for name, gradient in gradients.items()}
        for parameter in self.working.values():
            parameter.grad = None
        size = torch.nn.utils.get_total_norm(gradients.values(), foreach=True)
        if not math.isfinite(size):
            return False
        excess = (size / _LARGEST_GRADIENT).clamp(min=1)
        rate = self.recipe.learning_rate * schedule
        for name in self.plain:
            self._adam(name, gradients[name], excess, rate * self.rates[name])
        for names in self.stacks.values():
            self._muon(names, [gradients[name].div_(excess) for name in names], rate)
        self.refresh()
        return True

    @torch.no_grad()
    def refresh(self) -> None:
        for name, parameter in self.working.items():
            parameter.copy_(self.masters[name])

    def _adam(self, name: str, gradient: Tensor, excess: Tensor, rate: float) -> None:
        mean, square, steps = (self.state[f"{part}.{name}"] for part in ("mean", "square", "steps"))
        decay = self.recipe.weight_decay if self.recipe.optimiser == "adam" and gradient.ndim == 2 else 0
        adam(
            [self.masters[name]],
            [gradient.contiguous()],
            [mean],
            [square],
            [],
            [steps],
            fused=True,
            grad_scale=excess,
            decoupled_weight_decay=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, names: list[str], gradients: list[Tensor], rate: float) -> None:
        """Momentum, with every direction of the update brought to about the same length."""
        ahead = [
            gradient.lerp_(self.state[f"mean.{name}"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            for name, gradient in zip(names, gradients, strict=True)
        ]
        updates = orthogonalise(torch.stack(ahead), self.working[names[0]].dtype)
        tallness = max(1, updates.shape[1] / updates.shape[2]) ** 0.5
        for name, update in zip(names, updates, strict=True):
            own_rate = rate * self.rates[name]
            self.masters[name].mul_(1 - own_rate * self.recipe.weight_decay).add_(update, alpha=-own_rate * tallness)


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Bring each matrix's singular values near 1, by the Newton-Schulz iteration with Keller Jordan's coefficients."""
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    tall = x.shape[1] > x.shape[2]
    for _ in range(5):
        gram = x.mT @ x if tall else x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, *((x, polynomial) if tall else (polynomial, x)), beta=3.4445)
    return x


def _inner_matrices(network: nn.Module) -> set[str]:
    """The weights that map states to states, unlike tables of embeddings and the last layer of a label head."""
    last = {module.out for module in network.modules() if isinstance(module, LabelHead)}
    return {
        f"{name}.weight"
        for name, module in network.named_modules()
        if isinstance(module, Linear) and module not in last
    }
