"""Everything about one pass that is not a weight."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from heedful.blocks.cache import Cache
from heedful.blocks.layout import Integers, Layout, take
from heedful.blocks.probe import Place, Probe, Site


class Source(NamedTuple):
    """What an encoder hands to a decoder."""

    states: Tensor
    layout: Layout


@dataclass(frozen=True, eq=False)
class Context:
    layout: Layout
    source: Source | None = None  # with a cache, the source is in there instead
    cache: Cache | None = None
    wanted: Integers | None = None  # the tokens whose final states are needed, when not all are
    probe: Probe | None = None

    def see(self, place: Place, name: str, tensor: Tensor) -> Tensor:
        """Show a tensor to the probe, which may replace it."""
        return tensor if self.probe is None else self.probe(Site(*place, name), tensor)

    def keep(self, states: Tensor) -> Tensor:
        """The states of the wanted tokens."""
        return states if self.wanted is None else take(states, self.wanted)

    def with_past(self, name: Hashable, values: Tensor) -> tuple[Tensor, Layout]:
        """Remember one value per token, and return each row's values so far."""
        if self.cache is None:
            return values, self.layout
        self.cache.own.write(name, values)
        return self.cache.own.read(name)
