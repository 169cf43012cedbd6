"""Transformer layers, and a stack of them."""

from torch import Tensor, nn

from heedful.blocks.cache import Cache
from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.leaves import Dropout, make_norm
from heedful.blocks.positions import RelativeBias
from heedful.blocks.probe import Place
from heedful.blocks.sublayers import MLP, CrossAttention, SelfAttention


class Layer(nn.Module):
    """Self-attention, cross-attention if there is a source, then an MLP. Each adds its update to the token."""

    def __init__(
        self,
        config: StackConfig,
        stack: str,
        index: int,
        causal: bool,
        source_width: int,
        relative: RelativeBias | None,
    ) -> None:
        super().__init__()
        self.norm_first = config.norm_first
        self.attention = SelfAttention(config, Place(stack, index, "self"), causal, relative)
        self.attention_norm = make_norm(config)
        self.cross = CrossAttention(config, Place(stack, index, "cross"), source_width) if source_width else None
        self.cross_norm = make_norm(config, wanted=source_width > 0)
        self.mlp = MLP(config, Place(stack, index, "mlp"))
        self.mlp_norm = make_norm(config)
        self.dropout = Dropout(config.dropout)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = self.add_update(self.attention, self.attention_norm, x, context)
        if self.cross is not None:
            x = self.add_update(self.cross, self.cross_norm, x, context)
        return self.add_update(self.mlp, self.mlp_norm, x, context)

    def add_update(
        self, sublayer: SelfAttention | CrossAttention | MLP, norm: nn.Module, x: Tensor, context: Context
    ) -> Tensor:
        update = sublayer(context.see(sublayer.place, "input", norm(x) if self.norm_first else x), context)
        x = x + self.dropout(context.see(sublayer.place, "update", update))
        return context.see(sublayer.place, "states", x if self.norm_first else norm(x))


class Stack(nn.Module):
    """An encoder or, when `causal`, a decoder. With a `source_width`, its layers also attend to a source."""

    def __init__(self, config: StackConfig, name: str, causal: bool, source_width: int = 0) -> None:
        super().__init__()
        self.config, self.place = config, Place(name, config.layers, "output")
        relative = None
        if config.positions == "relative":
            relative = RelativeBias(config.heads, config.relative_buckets, config.relative_distance, causal)
        self.layers = nn.ModuleList(
            Layer(config, name, i, causal, source_width, relative) for i in range(config.layers)
        )
        self.norm = make_norm(config, wanted=config.norm_first)

    def remember(self, source_states: Tensor, cache: Cache) -> None:
        """Compute the keys and values of the newest sources, once for all the steps to come."""
        for layer in self.layers:
            assert isinstance(layer.cross, CrossAttention)
            layer.cross.remember(source_states, cache)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        for layer in self.layers:
            x = layer(x, context)
        return context.see(self.place, "states", self.norm(context.keep(x)))
