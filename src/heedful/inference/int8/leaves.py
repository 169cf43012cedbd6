"""Leaves that stand in for the float ones. They hold what the kernels need, and record themselves on symbols."""

import numpy as np
import torch
from torch import nn

from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.leaves import Activation, Norm
from heedful.inference.int8.tape import Symbol
from heedful.kernels.attention.heads import HeadForm
from heedful.kernels.language.values import LANES
from heedful.kernels.matrices import Expectation, Matrix
from heedful.kernels.quantising import padded


class Int8Linear(nn.Module):
    matrix: Matrix  # set once the recordings have shown what comes before and after

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.inputs, self.outputs = inputs, outputs

    def forward(self, x: Symbol) -> Symbol:
        return x.then(self, self.outputs)


class Int8Norm(nn.Module):
    def __init__(self, norm: Norm) -> None:
        super().__init__()
        self.kind, self.width, self.epsilon = "layer" if norm.centred else "rms", norm.width, float(norm.epsilon)
        self.affine = np.zeros((2, padded(norm.width)), np.float32)
        for row, weights, default in zip(self.affine, (norm.weight, norm.bias), (1, 0), strict=True):
            row[: norm.width] = default if weights is None else weights.detach().float().numpy()

    @property
    def expectation(self) -> Expectation:
        gain, shift = torch.from_numpy(self.affine[:, : self.width])
        return Expectation(mean=shift, spread=gain)

    def forward(self, x: Symbol) -> Symbol:
        return x.then(self, x.width)


class Int8Activation(nn.Module):
    def __init__(self, activation: Activation) -> None:
        super().__init__()
        self.name, self.gated = activation.name, activation.gated

    def forward(self, x: Symbol) -> Symbol:
        return x.then(self, x.width // 2 if self.gated else x.width)


class Int8Heads(nn.Module):
    """Self-attention's heads, or cross-attention's."""

    def __init__(self, heads: SelfHeads | CrossHeads, bfloat16: bool) -> None:
        super().__init__()
        config = heads.config
        self.config, self.place, self.crosses = config, heads.place, isinstance(heads, CrossHeads)
        self.relative = heads.relative if isinstance(heads, SelfHeads) else None
        self.form = HeadForm(
            config.heads,
            config.kv_heads,
            config.head_width,
            config.score_scale,
            config.norm_epsilon if config.qk_norm else None,
            rotary=config.positions == "rotary" and not self.crosses,
            relative=self.relative is not None,
            causal=isinstance(heads, SelfHeads) and heads.causal,
            bfloat16=bfloat16 and config.head_width % (2 * LANES) == 0,
        )

    def remember(self, keys_values: Symbol, cache: object) -> None:
        keys_values.then(self, 0)

    def forward(self, x: Symbol, *context: object) -> Symbol:
        return x.then(self, self.form.heads * self.form.width)
