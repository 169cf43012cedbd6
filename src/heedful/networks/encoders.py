"""Networks that read a whole input and score it."""

from torch import Tensor, nn

from heedful.blocks.context import Context, Source
from heedful.blocks.inputs import Inputs
from heedful.blocks.leaves import Norm
from heedful.blocks.probe import Place, Probe
from heedful.blocks.readouts import LabelHead, Mean
from heedful.blocks.stack import Stack
from heedful.blocks.tokens import Tokens
from heedful.networks.config import NetworkConfig


class Encoder(nn.Module):
    """Gives each token a state that depends on the whole input."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.inputs = Inputs(config.reader, "encoder")
        self.stack = Stack(config.reader, "encoder", causal=config.readout == "last")

    def forward(self, tokens: Tokens, probe: Probe | None = None) -> Source:
        """The states of the input, with those of the tokens put around it."""
        framed, _ = tokens.framed(self.config.before, self.config.after)
        return Source(self.read(framed, Context(framed.layout, probe=probe)), framed.layout)

    def read(self, framed: Tokens, context: Context) -> Tensor:
        return self.stack(self.inputs(framed.ids, context), context)


class Labeller(nn.Module):
    """An encoder, and a head that turns a state into label scores."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.head = LabelHead(config.reader.width, config.labels, config.head_activation, config.reader.dropout)


class Tagger(Labeller):
    def forward(self, tokens: Tokens, probe: Probe | None = None) -> Tensor:
        """`[tokens, labels]`, from one head that all positions share."""
        framed, inner = tokens.framed(self.config.before, self.config.after)
        return self.head(self.encoder.read(framed, Context(framed.layout, wanted=inner, probe=probe))).float()


class Classifier(Labeller):
    """Reads the mean state, the state of a CLS token put first, or a causal stack's last state.

    In the last case the head is a decoder's vocabulary head, for a vocabulary with one token per label.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.mean = Mean()
        norm = Norm(config.reader.width, centred=True, weights=False, epsilon=1e-12)
        self.norm = norm if config.readout_norm else nn.Identity()
        self.place = Place("encoder", config.reader.layers, "readout")

    def forward(self, tokens: Tokens, probe: Probe | None = None) -> Tensor:
        """`[rows, labels]`."""
        framed, _ = tokens.framed(self.config.before, self.config.after)
        layout = framed.layout
        wanted = {"mean": None, "first": layout.starts, "last": layout.ends - 1}[self.config.readout]
        context = Context(layout, wanted=wanted, probe=probe)
        states = self.encoder.read(framed, context)
        summary = self.mean(states, layout) if wanted is None else states
        return self.head(self.norm(context.see(self.place, "states", summary))).float()
