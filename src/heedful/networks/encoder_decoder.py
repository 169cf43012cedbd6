"""The transformer for translation."""

from torch import Tensor

from heedful.blocks.cache import Cache
from heedful.blocks.context import Context, Source
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers
from heedful.blocks.probe import Probe
from heedful.blocks.stack import Stack
from heedful.blocks.tokens import Tokens
from heedful.networks.bridges import BRIDGES
from heedful.networks.config import NetworkConfig
from heedful.networks.encoders import Encoder
from heedful.networks.grafted import GraftedEncoder
from heedful.networks.writer import Writer


class EncoderDecoder(Writer):
    """An encoder reads the source, a causal stack writes the target, and a bridge joins them."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        source_width = config.reader.width
        self.encoder = GraftedEncoder(config) if config.base else Encoder(config)
        self.bridge = BRIDGES[config.bridge](source_width, config.writer.width)
        self.inputs = Inputs(config.writer, "decoder", self.encoder.inputs.table if config.shared_embeddings else None)
        attended_width = source_width if config.bridge == "attention" else 0
        self.stack = Stack(config.writer, "decoder", causal=True, source_width=attended_width)
        self.head = self.make_head(self.inputs.table)

    def encode(self, source: Tokens, probe: Probe | None) -> Source:
        return self.bridge.summarise(self.encoder(source, probe), probe)

    def remember(self, sources: Tokens, cache: Cache, probe: Probe | None) -> None:
        self.bridge.remember(self.encode(sources, probe), self.stack, cache, probe)

    def decode(self, ids: Integers, context: Context) -> Tensor:
        return self.bridge(ids, self.inputs, self.stack, context)
