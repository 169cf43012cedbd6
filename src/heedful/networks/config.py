"""A complete description of a network: enough to build it, and stored with its weights."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from heedful.blocks.config import ActivationName, StackConfig

Kind = Literal["encoder", "tagger", "classifier", "decoder", "window", "encoder-decoder", "prefix-decoder", "recurrent"]
Readout = Literal["mean", "first", "last"]
BridgeName = Literal["attention", "last-state", "pooled-add", "pooled-concat", "pooled-prefix"]


@dataclass(frozen=True)
class NetworkConfig:
    kind: Kind
    encoder: StackConfig | None = None  # reads the input
    decoder: StackConfig | None = None  # writes the output
    base: StackConfig | None = None  # pretrained layers under a translator's encoder

    before: tuple[int, ...] = ()  # tokens that the network puts around its input, such as CLS
    after: tuple[int, ...] = ()
    start: int = 0  # begins a target, and an empty prompt
    ends: tuple[int, ...] = ()  # any of these finishes an output; training writes the first

    labels: int = 0
    readout: Readout = "mean"  # the states that a classifier reads; "last" makes it causal
    readout_norm: bool = False  # brings the state that a classifier reads to zero mean and unit size
    head_activation: ActivationName | None = None  # gives the label head a hidden layer

    bridge: BridgeName = "attention"  # how the source reaches the decoder
    window: int = 0
    shared_embeddings: bool = False  # one table for source and target
    tied_head: bool = False  # the vocabulary head uses the target's table
    head_bias: bool = False
    head_scale: float = 1.0

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, after a trip through JSON."""
        stacks = {name: StackConfig(**values[name]) for name in ("encoder", "decoder", "base") if values.get(name)}
        tokens = {name: tuple(values[name]) for name in ("before", "after", "ends")}
        converted: dict[str, Any] = values | stacks | tokens
        return cls(**converted)

    @property
    def reader(self) -> StackConfig:
        """The stack that reads the input."""
        return self.encoder or self.writer

    @property
    def writer(self) -> StackConfig:
        assert self.decoder is not None, f"a {self.kind} network writes no tokens"
        return self.decoder

    @property
    def input_limit(self) -> int:
        """The most tokens of input, or of source, in one row."""
        shared_with_output = self.output_limit if self.kind == "prefix-decoder" else 0
        return self.reader.context - shared_with_output - len(self.before + self.after)

    @property
    def output_limit(self) -> int:
        """The most tokens that one row may feed to the decoder: its prompt or start token, and what it has written."""
        return self.writer.context * 2 // 3 if self.kind == "prefix-decoder" else self.writer.context
