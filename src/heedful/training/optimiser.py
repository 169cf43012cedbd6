"""Updating the weights: Muon for the matrices inside a network, Adam for the rest."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from heedful.blocks.leaves import Linear
from heedful.blocks.readouts import LabelHead
from heedful.kernels.training.products import batch_product
from heedful.kernels.training.running import suits
from heedful.training.settings import Recipe
from heedful.training.updates import FusedUpdates, Slot, Updates

_LARGEST_GRADIENT = 1.0

# Each is the quintic that keeps nearest to 1 on what the one before leaves of [0.003, 1], with 3% of room for rounding.
# Together they take that range into [0.69, 1.15].
_QUINTICS = (
    (7.1764, -19.0881, 13.1562),
    (4.0199, -3.355, 0.7256),
    (3.7176, -3.0043, 0.6433),
    (2.3367, -1.6477, 0.3634),
)


class Optimiser:
    """Moves the float32 `master` by the gradients of its `working` copy, which may be in bfloat16, and refreshes that.

    `rates` holds, for each parameter to train, its share of the recipe's learning rate.
    """

    def __init__(self, master: nn.Module, working: nn.Module, recipe: Recipe, rates: Mapping[str, float]) -> None:
        self.recipe, self.rates = recipe, rates
        for parameter in (network.get_parameter(name) for network in (master, working) for name in rates):
            parameter.data = parameter.data.contiguous()
        self.masters = {name: master.get_parameter(name).detach() for name in rates}
        self.working = {name: working.get_parameter(name) for name in rates}
        self.updates = FusedUpdates() if all(map(suits, self.working.values())) else Updates()
        inner = _inner_matrices(master) if recipe.optimiser == "muon" else set()
        self.plain = [name for name in rates if name not in inner]
        self.stacks: dict[torch.Size, list[str]] = {}  # Muon is far quicker on several matrices of one shape at once
        for name in rates:
            if name in inner:
                self.stacks.setdefault(self.masters[name].shape, []).append(name)
        self.state = {f"mean.{name}": torch.zeros_like(weights) for name, weights in self.masters.items()}
        self.state |= {f"square.{name}": torch.zeros_like(self.masters[name]) for name in self.plain}
        self.state["steps"] = torch.zeros((), dtype=torch.int64)

    @torch.no_grad()
    def step(self, schedule: float) -> bool:
        """Use and clear the gradients. If any is not finite, nothing changes and the result is False."""
        slots = {name: self._take_gradient(name, self.recipe.learning_rate * schedule) for name in self.working}
        size = self.updates.norm([slot.gradient for slot in slots.values()])
        if not math.isfinite(size):
            return False
        scale = _LARGEST_GRADIENT / max(size, _LARGEST_GRADIENT)
        squares = [self.state[f"square.{name}"] for name in self.plain]
        self.updates.adam([slots[name] for name in self.plain], squares, scale, int(self.state["steps"].add_(1)))
        for (rows, columns), names in self.stacks.items():  # Muon: momentum, about equally long in every direction
            stack = [slots[name] for name in names]
            directions = orthogonalise(self.updates.look_ahead(stack, scale))
            self.updates.descend(stack, directions, max(1, rows / columns) ** 0.5)
        return True

    @torch.no_grad()
    def refresh(self) -> None:
        for name, parameter in self.working.items():
            parameter.copy_(self.masters[name])

    def _take_gradient(self, name: str, rate: float) -> Slot:
        parameter, rate = self.working[name], rate * self.rates[name]
        gradient = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad.contiguous()
        parameter.grad = None
        decays = parameter.ndim == 2 if self.recipe.optimiser == "adam" else f"square.{name}" not in self.state
        decay = self.recipe.weight_decay if decays else 0
        return Slot(self.masters[name], parameter, gradient, self.state[f"mean.{name}"], float(rate), float(decay))


def orthogonalise(x: Tensor) -> Tensor:
    """Bring the singular values of each matrix of a batch near 1, by a Newton-Schulz iteration."""
    tall = x.shape[1] > x.shape[2]
    for index, (linear, cubic, quintic) in enumerate(_QUINTICS):
        gram = batch_product(x.mT, x) if tall else batch_product(x, x.mT)
        if index == 0:  # the Gram matrix bounds the largest singular value more tightly than x's own norm does
            bound = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True) + 1e-15
            x, gram = x * bound.rsqrt(), gram / bound
        polynomial = batch_product(gram, gram, gram, alpha=quintic, beta=cubic)
        x = batch_product(x, polynomial, x, beta=linear) if tall else batch_product(polynomial, x, x, beta=linear)
    return x


def _inner_matrices(network: nn.Module) -> set[str]:
    """The weights that map states to states, unlike tables of embeddings and the last layer of a label head."""
    last = {module.out for module in network.modules() if isinstance(module, LabelHead)}
    return {
        f"{name}.weight"
        for name, module in network.named_modules()
        if isinstance(module, Linear) and module not in last
    }
