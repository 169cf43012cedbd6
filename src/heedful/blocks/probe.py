"""Looking inside a network, and changing what is there, by one mechanism."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from torch import Tensor


class Place(NamedTuple):
    """One part of a network."""

    stack: str  # "encoder", "decoder", or "base" for pretrained layers under an encoder
    layer: int
    kind: str  # "input", "self", "cross", "mlp", "recurrence", "bridge", "readout" or "output"


class Site(NamedTuple):
    """One tensor in a part of a network.

    `queries`, `keys`, `values` and `messages` are `[tokens, heads, head width]`; `scores` and `weights` are
    `[rows, heads, queries, keys]`. The rest are `[tokens, width]`: `embeddings` and `positions`, what a sublayer reads
    as its `input`, an MLP's `hidden` features, the `update` that a sublayer adds, and the `states` after that.
    """

    stack: str
    layer: int
    kind: str
    tensor: str


class Probe:
    """Records the tensor at every site that a pass reaches, after applying the edit for that site, if any."""

    def __init__(self, edits: Mapping[Site, Callable[[Tensor], Tensor]] | None = None) -> None:
        self.edits = dict(edits or {})
        self.records: dict[Site, list[Tensor]] = {}  # one for each visit: decoding and recurrence come back

    def __call__(self, site: Site, tensor: Tensor) -> Tensor:
        if site in self.edits:
            tensor = self.edits[site](tensor)
        self.records.setdefault(site, []).append(tensor.detach())
        return tensor
