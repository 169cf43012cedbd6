"""The one protocol of all networks that write tokens. Training and every search use nothing else."""

from torch import Tensor, nn

from heedful.blocks.cache import Cache
from heedful.blocks.context import Context, Source
from heedful.blocks.layout import Integers
from heedful.blocks.leaves import Embedding
from heedful.blocks.probe import Probe
from heedful.blocks.readouts import VocabularyHead
from heedful.blocks.tokens import Tokens
from heedful.networks.config import NetworkConfig


class Writer(nn.Module):
    """Gives each token a state, from which `head` scores the next token.

    To decode: start with an empty `Cache`, `join` rows to it, `step`, and `Cache.select` the rows that go on.
    """

    head: VocabularyHead
    exact_steps = False  # whether several tokens in one step give, bit for bit, what one at a time would

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, target: Tokens, source: Tokens | None = None, probe: Probe | None = None) -> Tensor:
        """The states of whole targets at once, each token fed the observed ones before it."""
        encoded = None if source is None else self.encode(source, probe)
        return self.decode(target.ids, Context(target.layout, source=encoded, probe=probe))

    def join(self, cache: Cache, sources: Tokens, probe: Probe | None = None) -> None:
        """Add one row per source to a running batch. A network that has no source is given empty ones."""
        cache.add_rows(len(sources))
        self.remember(sources, cache, probe)

    def step(
        self, cache: Cache, ids: Integers, lengths: Integers, wanted: Integers | None = None, probe: Probe | None = None
    ) -> Tensor:
        """Feed each row its next `lengths` tokens (a prompt, one token or none), and return the `wanted` states."""
        return self.decode(ids, Context(cache.own.extend(lengths), cache=cache, wanted=wanted, probe=probe))

    def encode(self, source: Tokens, probe: Probe | None) -> Source:
        """What the decoder gets to know of the source."""
        raise TypeError(f"a {self.config.kind} network takes no source")

    def remember(self, sources: Tokens, cache: Cache, probe: Probe | None) -> None:
        """Store what the cache's last rows need to know of their sources."""

    def decode(self, ids: Integers, context: Context) -> Tensor:
        """The final states of these target tokens, or of the wanted ones."""
        raise NotImplementedError

    def make_head(self, embeddings: Embedding) -> VocabularyHead:
        config, stack = self.config, self.config.writer
        table = embeddings if config.tied_head else Embedding(stack.vocabulary, stack.width, stack.width**-0.5)
        return VocabularyHead(table, config.head_bias, config.head_scale)
