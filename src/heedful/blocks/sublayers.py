"""The three things that compute an update for each token: self-attention, cross-attention and the MLP."""

from torch import Tensor, nn

from heedful.blocks.cache import Cache
from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.leaves import Activation, Linear
from heedful.blocks.positions import RelativeBias
from heedful.blocks.probe import Place


class SelfAttention(nn.Module):
    def __init__(self, config: StackConfig, place: Place, causal: bool, relative: RelativeBias | None) -> None:
        super().__init__()
        self.place = place
        self.qkv = Linear(config.width, (config.heads + 2 * config.kv_heads) * config.head_width, config.bias)
        self.heads = SelfHeads(config, place, causal, relative)
        self.out = Linear(config.heads * config.head_width, config.width, config.bias, gain=0)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return self.out(self.heads(self.qkv(x), context))


class CrossAttention(nn.Module):
    def __init__(self, config: StackConfig, place: Place, source_width: int) -> None:
        super().__init__()
        self.place = place
        self.query = Linear(config.width, config.heads * config.head_width, config.bias)
        self.key_value = Linear(source_width, 2 * config.kv_heads * config.head_width, config.bias)
        self.heads = CrossHeads(config, place)
        self.out = Linear(config.heads * config.head_width, config.width, config.bias, gain=0)

    def remember(self, source_states: Tensor, cache: Cache) -> None:
        self.heads.remember(self.key_value(source_states), cache)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        keys_values = None if context.source is None else self.key_value(context.source.states)
        return self.out(self.heads(self.query(x), keys_values, context))


class MLP(nn.Module):
    def __init__(self, config: StackConfig, place: Place) -> None:
        super().__init__()
        self.place = place
        self.up = Linear(config.width, config.hidden * (2 if config.gated else 1), config.bias)
        self.activation = Activation(config.activation, config.gated)
        self.down = Linear(config.hidden, config.width, config.bias, gain=0)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        return self.down(context.see(self.place, "hidden", self.activation(self.up(x))))
