"""Networks made of one causal stack."""

import numpy as np
from torch import Tensor

from heedful.blocks.cache import Cache
from heedful.blocks.context import Context
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers, interleave
from heedful.blocks.probe import Probe
from heedful.blocks.stack import Stack
from heedful.blocks.tokens import Tokens
from heedful.networks.config import NetworkConfig
from heedful.networks.writer import Writer


class Decoder(Writer):
    """Each token reads itself and those before it."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.inputs = Inputs(config.writer, "decoder")
        self.stack = Stack(config.writer, "decoder", causal=True)
        self.head = self.make_head(self.inputs.table)

    def decode(self, ids: Integers, context: Context) -> Tensor:
        return self.stack(self.inputs(ids, context), context)


class PrefixDecoder(Decoder):
    """Translates with no encoder: the source is the beginning of the text, and the start token follows it."""

    def forward(self, target: Tokens, source: Tokens | None = None, probe: Probe | None = None) -> Tensor:
        assert source is not None
        layout, order, targets = interleave(source.layout, target.layout)
        ids = np.concatenate([source.ids, target.ids])[order]
        return self.decode(ids, Context(layout, wanted=targets, probe=probe))

    def remember(self, sources: Tokens, cache: Cache, probe: Probe | None) -> None:
        if len(sources.ids):  # they are read for their keys and values, so hardly any final state is wanted
            self.step(cache, sources.ids, sources.layout.lengths, wanted=np.zeros(1, np.int64), probe=probe)
