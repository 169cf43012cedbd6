"""Parts that a grafted translator has only while it learns. `finished` folds them into ordinary weights."""

import copy
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.context import Context
from heedful.blocks.layout import Integers
from heedful.blocks.leaves import Embedding, Linear
from heedful.blocks.tokens import Tokens
from heedful.inference.int8.copy import int8_copy
from heedful.networks.building import Network, assemble
from heedful.networks.grafted import Base

_STEPS_PER_DEVIATION = 24  # of a remembered state, which is one byte a number
_REMEMBERED_BYTES = 1 << 30


class Shared:
    """Holds what the working copy of a network must neither duplicate nor convert."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class DerivedEmbedding(nn.Module):
    """A learned projection of each token's fixed features, so that what one token learns carries over to its like.

    The `common` tokens also get a vector of their own.
    """

    def __init__(self, features: Tensor, common: Integers, width: int, size: float) -> None:
        super().__init__()
        self.features, self.size = Shared(features), size
        self.own_rows = np.zeros(len(features), np.int64)
        self.own_rows[common] = np.arange(1, len(common) + 1)
        self.project = Linear(features.shape[1], width, bias=False, gain=1)
        self.table = Embedding(len(common) + 1, width, deviation=0)

    def forward(self, ids: Integers) -> Tensor:
        features = self.features.value[torch.from_numpy(ids)].to(self.table.weight)
        return self.project(features) * self.size + self.table(self.own_rows[ids])

    @property
    def weight(self) -> Tensor:
        ids = np.arange(len(self.own_rows))
        return torch.cat([self(part) for part in np.array_split(ids, len(ids) // 16384 + 1)])


class FrozenBase(nn.Module):
    """The pretrained layers' states, standardised. Each sentence's are computed once, for as many as memory allows."""

    def __init__(self, base: Base, sample: Tokens, device: torch.device) -> None:
        super().__init__()
        self.original = Shared(base)
        self.fast = Shared(int8_copy(base) if device.type == "cpu" else copy.deepcopy(base).to(device))
        self.remembered = Shared({})
        self.room = Shared(_REMEMBERED_BYTES)
        deviation, mean = torch.std_mean(self._run(sample), 0)
        self.moments = Shared((mean, deviation + 1e-6))
        self.step = nn.Parameter(torch.tensor(1 / _STEPS_PER_DEVIATION), requires_grad=False)  # follows `.to`

    def forward(self, framed: Tokens, context: Context) -> Tensor:
        keys = [ids.tobytes() for ids in np.split(framed.ids.astype(np.int32), framed.layout.ends[:-1])]
        found = [self.remembered.value.get(key) for key in keys]
        if new := [row for row, states in enumerate(found) if states is None]:
            tokens = framed.select(np.array(new))
            mean, deviation = self.moments.value
            steps = self._run(tokens).sub_(mean).mul_(_STEPS_PER_DEVIATION / deviation).round_().clamp_(-127, 127)
            for row, states in zip(new, np.split(steps.to(torch.int8).numpy(), tokens.layout.ends[:-1]), strict=True):
                found[row] = states
                if self.room.value > 0:
                    self.remembered.value[keys[row]] = states
                    self.room.value -= states.nbytes
        return torch.from_numpy(np.concatenate(found)).to(self.step) * self.step

    @torch.no_grad()
    def _run(self, tokens: Tokens) -> Tensor:
        return self.fast.value(tokens, Context(tokens.layout)).cpu()


@torch.no_grad()
def finished(network: Network) -> Network:
    """The same function, as a network that can be saved."""
    tensors = {name: weights.detach().cpu() for name, weights in network.named_parameters()}
    for name, module in network.named_modules():
        if isinstance(module, DerivedEmbedding | FrozenBase):
            tensors = {key: weights for key, weights in tensors.items() if not key.startswith(f"{name}.")}
        if isinstance(module, DerivedEmbedding):
            tensors[f"{name}.weight"] = module.weight.cpu()
        if isinstance(module, FrozenBase):
            tensors |= dict(module.original.value.named_parameters(name))
            mean, deviation = module.moments.value
            tensors["encoder.project.weight"] = scaled = tensors["encoder.project.weight"] / deviation
            tensors["encoder.project.bias"] = tensors["encoder.project.bias"] - scaled @ mean
    return assemble(network.config, tensors)
