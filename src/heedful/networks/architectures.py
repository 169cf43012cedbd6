"""The architectures that `--arch` names, each as a way to turn one `Shape` into a network's config."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from heedful.blocks.config import ActivationName, NormName, PositionsName, StackConfig
from heedful.errors import HeedfulError
from heedful.networks.building import count_parameters
from heedful.networks.config import BridgeName, Kind, NetworkConfig, Readout


@dataclass(frozen=True)
class Shape:
    """The choices that all architectures share. Each takes those that it has a use for."""

    width: int
    heads: int
    hidden: int
    encoder_layers: int
    decoder_layers: int
    context: int
    dropout: float
    source_width: int | None = None  # of a translator's encoder, where it differs from the decoder's
    window: int = 4
    positions: PositionsName = "rotary"
    norm: NormName = "layer"
    qk_norm: bool = True
    activation: ActivationName = "relu"
    bias: bool = False
    tied_head: bool = True


TEXTBOOK = {"positions": "sinusoidal", "norm": "none", "qk_norm": False, "bias": True, "tied_head": False}


class Vocabulary(NamedTuple):
    size: int
    target_size: int | None  # None when the output uses the input's tokens
    labels: int
    start: int
    end: int
    cls: int


@dataclass(frozen=True)
class Architecture:
    kind: Kind
    bridge: BridgeName = "attention"
    readout: Readout = "mean"
    prefers: Mapping[str, Any] = field(default_factory=dict)  # settings that suit it better than the task's own

    def configure(self, shape: Shape, vocabulary: Vocabulary) -> NetworkConfig:
        self._check(shape, vocabulary)
        encoder = self._stack(shape, vocabulary.size, shape.source_width or shape.width, shape.encoder_layers)
        if self.kind in ("tagger", "classifier"):
            config = NetworkConfig(self.kind, encoder, labels=vocabulary.labels)
            if self.readout == "first":
                return replace(config, readout="first", before=(vocabulary.cls,), head_activation="tanh")
            return replace(config, readout="last", after=(vocabulary.start,)) if self.readout == "last" else config

        decoder = self._stack(shape, vocabulary.target_size or vocabulary.size, shape.width, shape.decoder_layers)
        config = NetworkConfig(
            self.kind,
            decoder=decoder,
            start=vocabulary.start,
            ends=(vocabulary.end,),
            tied_head=shape.tied_head,
            head_bias=shape.bias,
        )
        if self.kind == "decoder":
            return config
        if self.kind == "window":
            return replace(config, window=shape.window, decoder=replace(decoder, context=shape.context + shape.window))
        if self.kind == "prefix-decoder":
            layers = shape.encoder_layers + shape.decoder_layers
            return replace(config, decoder=replace(decoder, layers=layers, context=3 * shape.context))
        return replace(
            config,
            encoder=encoder,
            decoder=replace(decoder, context=2 * shape.context),  # a translation may be longer than its source
            after=(vocabulary.end,),
            bridge=self.bridge,
            shared_embeddings=vocabulary.target_size is None and encoder.width == decoder.width,
        )

    def matched(self, shape: Shape, vocabulary: Vocabulary, parameters: int) -> Shape:
        """The shape whose `hidden` width brings this architecture closest to so many parameters."""

        def excess(hidden: int) -> int:
            return count_parameters(self.configure(replace(shape, hidden=hidden), vocabulary)) - parameters

        if excess(shape.hidden) == 0:
            return shape
        widths = range(16, 16 * shape.hidden, 16)
        above = bisect_left(widths, 0, key=excess)
        return replace(shape, hidden=min(widths[max(above - 1, 0) : above + 1], key=lambda h: abs(excess(h))))

    def _stack(self, shape: Shape, vocabulary: int, width: int, layers: int) -> StackConfig:
        positions: PositionsName = "none" if self.kind in ("window", "recurrent") else shape.positions
        # With no position vectors to keep in proportion to the embeddings, normalising those trains better.
        normed = shape.norm != "none" and positions in ("rotary", "relative", "none")
        return StackConfig(
            vocabulary,
            width,
            layers,
            shape.heads,
            head_width=width // shape.heads,
            hidden=shape.hidden,
            context=shape.context,
            activation=shape.activation,
            bias=shape.bias,
            dropout=shape.dropout,
            norm=shape.norm,
            qk_norm=shape.qk_norm,
            embedding_norm=normed,
            embedding_scale=1.0 if normed else width**0.5,
            positions=positions,
        )

    def _check(self, shape: Shape, vocabulary: Vocabulary) -> None:
        for width in (shape.width, shape.source_width or shape.width):
            if width % shape.heads:
                raise HeedfulError(f"A width of {width} cannot be divided among {shape.heads} heads.")
            if shape.positions == "rotary" and width // shape.heads % 2:
                raise HeedfulError(f"Rotary positions need heads of even width, not {width // shape.heads}.")
        if self.bridge == "pooled-prefix" and shape.positions in ("rotary", "relative"):
            raise HeedfulError("pooled-prefix has an input with no position, so it takes sinusoidal or learned ones.")
        if self.kind == "prefix-decoder" and vocabulary.target_size:
            raise HeedfulError("A decoder reads source and target as one text, so it takes no target_vocabulary.")


_ADDED_POSITIONS = {"positions": "sinusoidal"}

# The first of each task is its default.
ARCHITECTURES = {
    "generate": {"transformer": Architecture("decoder"), "window": Architecture("window")},
    "tag": {"transformer": Architecture("tagger")},
    "classify": {
        "mean": Architecture("classifier"),
        "cls": Architecture("classifier", readout="first"),
        "decoder": Architecture("classifier", readout="last"),
    },
    "translate": {
        "transformer": Architecture("encoder-decoder"),
        "decoder": Architecture("prefix-decoder"),
        "pooled-add": Architecture("encoder-decoder", "pooled-add", prefers=_ADDED_POSITIONS),
        "pooled-concat": Architecture("encoder-decoder", "pooled-concat", prefers=_ADDED_POSITIONS),
        "pooled-prefix": Architecture("encoder-decoder", "pooled-prefix", prefers=_ADDED_POSITIONS),
        "rnn": Architecture("recurrent", "last-state"),
        "rnn-attention": Architecture("recurrent"),
    },
}


def architecture_name(task: str, name: str | None) -> str:
    """`name` if the task has such an architecture, or the task's default for None."""
    if name is not None and name not in ARCHITECTURES[task]:
        raise HeedfulError(
            f"There is no architecture {name!r} to {task}. Choose from {', '.join(ARCHITECTURES[task])}."
        )
    return name or next(iter(ARCHITECTURES[task]))
