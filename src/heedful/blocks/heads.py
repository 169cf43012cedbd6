"""The heads of an attention layer: projected tokens in, concatenated messages out."""

from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from heedful.blocks.attend import Reach, attend
from heedful.blocks.cache import Cache
from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context
from heedful.blocks.positions import RelativeBias, rotate
from heedful.blocks.probe import Place


class Heads(nn.Module):
    def __init__(self, config: StackConfig, place: Place) -> None:
        super().__init__()
        self.config, self.place = config, place

    def split(self, x: Tensor) -> Tensor:
        """`[tokens, features]` as `[tokens, heads, head width]`."""
        return x.unflatten(-1, (-1, self.config.head_width))

    def normalise(self, x: Tensor) -> Tensor:
        """Queries and keys of fixed size keep the scores in range, which allows a high learning rate."""
        return F.layer_norm(x, x.shape[-1:], eps=self.config.norm_epsilon) if self.config.qk_norm else x

    def read(self, queries: Tensor, keys: Tensor, values: Tensor, reach: Reach, context: Context) -> Tensor:
        see = partial(context.see, self.place)
        queries, keys, values = see("queries", queries), see("keys", keys), see("values", values)
        messages = attend(queries, keys, values, reach, self.config.score_scale, see if context.probe else None)
        return see("messages", messages).flatten(1)


class SelfHeads(Heads):
    """Tokens read their own sequence. The input is every head's query, then the keys, then the values."""

    def __init__(self, config: StackConfig, place: Place, causal: bool, relative: RelativeBias | None) -> None:
        super().__init__(config, place)
        self.causal, self.relative = causal, relative

    def forward(self, projected: Tensor, context: Context) -> Tensor:
        heads, kv_heads = self.config.heads, self.config.kv_heads
        queries_keys, values = self.split(projected).split([heads + kv_heads, kv_heads], 1)
        queries_keys = self.normalise(queries_keys)
        if self.config.positions == "rotary":
            queries_keys = rotate(queries_keys, context.layout.positions, self.config.rotary_base)
        queries, keys = queries_keys.split([heads, kv_heads], 1)
        keys, layout = context.with_past((self.place, "keys"), keys)
        values, _ = context.with_past((self.place, "values"), values)
        return self.read(queries, keys, values, Reach(context.layout, layout, self.causal, self.relative), context)


class CrossHeads(Heads):
    """Tokens read the source. `keys_values` is every head's key, then the values, for each source token."""

    def remember(self, keys_values: Tensor, cache: Cache) -> None:
        for name, tensor in zip(("keys", "values"), self.separate(keys_values), strict=True):
            cache.source.write((self.place, name), tensor)

    def forward(self, queries: Tensor, keys_values: Tensor | None, context: Context) -> Tensor:
        """With a cache, `keys_values` is None and the remembered ones are read."""
        if context.cache is not None:
            keys, layout = context.cache.source.read((self.place, "keys"))
            values, _ = context.cache.source.read((self.place, "values"))
        else:
            assert keys_values is not None and context.source is not None
            (keys, values), layout = self.separate(keys_values), context.source.layout
        return self.read(self.normalise(self.split(queries)), keys, values, Reach(context.layout, layout), context)

    def separate(self, keys_values: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.split(keys_values).chunk(2, 1)
        return self.normalise(keys), values
