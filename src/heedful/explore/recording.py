"""Every site's tensor from one pass, in bounded memory.

A long text's layers do not all fit, so they are divided into pages, and the pass is run again for another page.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.blocks.probe import Probe, Site
from heedful.explore.edits import Change

PAGE_BYTES = 200 * 2**20
SKETCH_SIDE = 32
MASKED = -1.0  # in a sketch

Output = TypeVar("Output")


class Recording(Generic[Output]):
    """`run` makes the pass with a probe, and `edits` gives that probe's edits afresh."""

    def __init__(self, run: Callable[[Probe], Output], edits: Callable[[], Mapping[Site, Change]]) -> None:
        self._run, self._edits = run, edits
        first = _Pager(edits(), page=0, whole=True)
        self.output = run(first)
        self.pages = first.pages  # in the order in which the pass reaches the sites
        self.sketches = {site: _shrink(torch.cat(parts, 1)) for site, parts in first.sketches.items()}
        self._held = first.joined()

    def __getitem__(self, site: Site) -> Tensor:
        """Without the axis of rows, and with the steps of a recurrence joined."""
        if site not in self._held:
            self._held = {other: tensor for other, tensor in self._held.items() if self.pages[other] is None}
            again = _Pager(self._edits(), self.pages[site], whole=False)
            with suppress(_PageDone):
                self._run(again)
            self._held |= again.joined()
        return self._held[site]


class _PageDone(Exception):
    pass


class _Pager(Probe):
    """Keeps one page of layers. What lies outside the layers is on no page, and is always kept."""

    def __init__(self, edits: Mapping[Site, Change], page: int | None, whole: bool) -> None:
        super().__init__(edits)
        self.page, self.whole = page, whole
        self.pages: dict[Site, int | None] = {}
        self.sketches: dict[Site, list[Tensor]] = {}
        self._layers: dict[tuple[str, int], int] = {}
        self._bytes = 0
        self._masked = torch.empty(0)

    def __call__(self, site: Site, tensor: Tensor) -> Tensor:
        if site.tensor in ("keys", "values") and site in self.pages:  # a recurrence reads the same ones at each step
            return tensor
        page = None
        if site.kind in ("self", "cross", "mlp"):
            page = self._layers.setdefault((site.stack, site.layer), self._bytes // PAGE_BYTES)
            self._bytes += tensor.nbytes
            if not self.whole and page > (self.page or 0):
                raise _PageDone
        self.pages[site] = page
        tensor = super().__call__(site, tensor)
        if page not in (None, self.page):
            del self.records[site]
        if self.whole and site.tensor == "scores":
            self._masked = tensor[0].isneginf()
        elif self.whole and site.tensor == "weights":
            heads = tensor[0].masked_fill(self._masked, MASKED)
            self.sketches.setdefault(site, []).append(_shrink(torch.cat([heads, heads.mean(0, keepdim=True)])))
        return tensor

    def joined(self) -> dict[Site, Tensor]:
        return {site: _join(site, visits) for site, visits in self.records.items()}


def _join(site: Site, visits: list[Tensor]) -> Tensor:
    square = site.tensor in ("scores", "weights")
    tensor = visits[0] if len(visits) == 1 else torch.cat(visits, 2 if square else 0)
    return tensor[0] if square else tensor


def _shrink(weights: Tensor) -> Tensor:
    """A small picture of `[heads, queries, keys]`. It keeps each block's largest weight, so thin lines survive."""
    return F.adaptive_max_pool2d(weights, (min(weights.shape[1], SKETCH_SIDE), min(weights.shape[2], SKETCH_SIDE)))
