"""The smallest layers. With the attention heads, these are all that training and the int8 copy swap for kernels."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from heedful.blocks.config import ActivationName, StackConfig
from heedful.blocks.layout import Integers

ACTIVATIONS: dict[ActivationName, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


def random_weights(*shape: int, deviation: float) -> nn.Parameter:
    weights = torch.empty(shape)
    # A network about to be loaded is built on the meta device, where drawing numbers only costs imports.
    return nn.Parameter(weights if weights.is_meta else weights.normal_(std=deviation))


class Linear(nn.Module):
    """x Wᵀ + b. A gain of 0 starts a residual branch as the identity."""

    def __init__(self, inputs: int, outputs: int, bias: bool, gain: float = 0.6) -> None:
        super().__init__()
        self.weight = random_weights(outputs, inputs, deviation=gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Embedding(nn.Module):
    """A table with one trainable row per id."""

    def __init__(self, rows: int, width: int, deviation: float) -> None:
        super().__init__()
        self.weight = random_weights(rows, width, deviation=deviation)

    def forward(self, ids: Integers) -> Tensor:
        return F.embedding(torch.as_tensor(ids, device=self.weight.device), self.weight)


class Norm(nn.Module):
    """Scales each token to unit size; `centred` takes its mean away first (layer norm rather than RMS norm)."""

    def __init__(self, width: int, centred: bool, weights: bool, epsilon: float) -> None:
        super().__init__()
        self.width, self.centred, self.epsilon = width, centred, epsilon
        self.weight = nn.Parameter(torch.ones(width)) if weights else None
        self.bias = nn.Parameter(torch.zeros(width)) if weights and centred else None

    def forward(self, x: Tensor) -> Tensor:
        if self.centred:
            return F.layer_norm(x, (self.width,), self.weight, self.bias, self.epsilon)
        return F.rms_norm(x, (self.width,), self.weight, self.epsilon)


def make_norm(config: StackConfig, wanted: bool = True) -> nn.Module:
    if config.norm == "none" or not wanted:
        return nn.Identity()
    return Norm(config.width, config.norm == "layer", config.norm_weights, config.norm_epsilon)


class Activation(nn.Module):
    """f(x); or, when gated, f(first half of x) times the second half."""

    def __init__(self, name: ActivationName, gated: bool = False) -> None:
        super().__init__()
        self.name, self.gated = name, gated

    def forward(self, x: Tensor) -> Tensor:
        if not self.gated:
            return ACTIVATIONS[self.name](x)
        gate, value = x.chunk(2, -1)
        return ACTIVATIONS[self.name](gate) * value


class Dropout(nn.Module):
    """In training, zeroes a random share of the features and scales up the rest."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.rate) if self.training and self.rate else x
