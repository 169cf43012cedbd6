"""Where a network's tokens read each other, found from its modules."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.config import StackConfig
from heedful.blocks.heads import Heads, SelfHeads
from heedful.networks.building import Network

_STACKS = ("base", "encoder", "decoder")  # in the order of a pass


class Head(NamedTuple):
    """One attention head. Layers and heads are counted from 0."""

    stack: str
    layer: int
    kind: str  # "self" or "cross"
    head: int


@dataclass(frozen=True)
class Pattern:
    """One kind of attention through all of a stack's layers or, with no `config`, what is read instead."""

    stack: str
    kind: str
    title: str
    note: str
    config: StackConfig | None = None
    layers: int = 0

    @property
    def heads(self) -> int:
        return self.config.heads if self.config else 0

    @property
    def queries(self) -> str:
        return side_of(self.stack)

    @property
    def keys(self) -> str:
        return "encoder" if self.kind in ("cross", "pooled", "last-state") else self.queries

    @property
    def crosses(self) -> bool:
        return self.queries != self.keys

    def reach(self, queries: int, keys: int, window: int) -> NDArray[np.bool_]:
        """Which keys each query can read, in a network that has no attention to choose among them."""
        if self.kind == "window":
            return np.tri(queries, dtype=np.bool_) & ~np.tri(queries, k=-window, dtype=np.bool_)
        return np.tile(np.arange(keys) >= (keys - 1 if self.kind == "last-state" else 0), (queries, 1))


def side_of(stack: str) -> str:
    """Whose tokens a stack works on. All but the decoder work on the encoder's."""
    return "decoder" if stack == "decoder" else "encoder"


def find_patterns(network: Network) -> list[Pattern]:
    config = network.config
    found: dict[tuple[str, str], list[Heads]] = {}
    for module in network.modules():
        if isinstance(module, Heads):
            found.setdefault((module.place.stack, module.place.kind), []).append(module)
    several = len({stack for stack, _ in found}) > 1
    patterns = [
        Pattern(stack, kind, *_describe(layers[0], several, config.kind == "recurrent"), layers[0].config, len(layers))
        for (stack, kind), layers in sorted(found.items(), key=lambda item: _STACKS.index(item[0][0]))
    ]
    if config.kind == "window":
        note = f"There is no attention. Each step reads the last {config.window} tokens, and nothing before them."
        patterns.append(Pattern("decoder", "window", "Window", note))
    elif config.bridge == "last-state":
        note = "There is no attention. All that the decoder knows of the source is the encoder's last state."
        patterns.append(Pattern("decoder", "last-state", "Bottleneck", note))
    elif config.bridge != "attention":
        note = "There is no cross-attention. Every step gets the same vector c, the mean of all the source's states."
        patterns.append(Pattern("decoder", "pooled", "Pooled source", note))
    return patterns


def _describe(heads: Heads, several: bool, recurrent: bool) -> tuple[str, str]:
    if not isinstance(heads, SelfHeads):
        if recurrent:
            return "RNN attention", "At each step, the decoder's previous state chooses among the source's states."
        return "Cross-attention", "Each position of the output reads every position of the source."
    kind, note = "full", "Each position reads every position."
    if heads.causal:
        kind, note = "causal", "Each position reads itself and earlier ones. Later ones are masked."
    return f"{heads.place.stack}, {kind}".capitalize() if several else f"{kind} attention".capitalize(), note
