"""The ways in which a source can reach a transformer's decoder."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from heedful.blocks.cache import Cache
from heedful.blocks.context import Context, Source
from heedful.blocks.inputs import Inputs
from heedful.blocks.layout import Integers, Layout, interleave, take
from heedful.blocks.leaves import Linear
from heedful.blocks.probe import Place, Probe
from heedful.blocks.readouts import Mean
from heedful.blocks.stack import Stack


class Bridge(nn.Module):
    """Cross-attention: the decoder's layers read every source state. The other bridges hand over a single vector."""

    def __init__(self, source_width: int, width: int) -> None:
        super().__init__()

    def summarise(self, source: Source, probe: Probe | None) -> Source:
        """What the decoder gets to know of the source."""
        return source

    def remember(self, source: Source, stack: Stack, cache: Cache, probe: Probe | None) -> None:
        cache.source.extend(source.layout.lengths)
        stack.remember(source.states, cache)

    def forward(self, ids: Integers, inputs: Inputs, stack: Stack, context: Context) -> Tensor:
        """The decoder's final states."""
        return stack(inputs(ids, context), context)


class Pooled(Bridge):
    """The source's states are averaged into one vector, c."""

    place = Place("decoder", 0, "bridge")

    def __init__(self, source_width: int, width: int) -> None:
        super().__init__(source_width, width)
        self.mean = Mean()
        self.project = Linear(source_width, width, bias=False, gain=1)

    def summarise(self, source: Source, probe: Probe | None) -> Source:
        context = Context(Layout.of([1] * len(source.layout)), probe=probe)
        return Source(context.see(self.place, "states", self.mean(*source)), context.layout)

    def remember(self, source: Source, stack: Stack, cache: Cache, probe: Probe | None) -> None:
        cache.source.extend(source.layout.lengths)
        cache.source.write(self.place, source.states)

    def vectors(self, context: Context) -> Tensor:
        """Each row's c."""
        if context.cache is not None:
            return context.cache.source.read(self.place)[0]
        assert context.source is not None
        return context.source.states


class PooledAdd(Pooled):
    """u = c W_P is added to every target embedding."""

    def forward(self, ids: Integers, inputs: Inputs, stack: Stack, context: Context) -> Tensor:
        x = inputs.embed(ids, context) + take(self.project(self.vectors(context)), context.layout.rows)
        return stack(inputs.add_positions(x, context.layout.positions, context), context)


class PooledConcat(Pooled):
    """Every target embedding is joined with c, and W_F maps the two back to the decoder's width."""

    def __init__(self, source_width: int, width: int) -> None:
        super().__init__(width + source_width, width)

    def forward(self, ids: Integers, inputs: Inputs, stack: Stack, context: Context) -> Tensor:
        x = self.project(torch.cat([inputs.embed(ids, context), take(self.vectors(context), context.layout.rows)], 1))
        return stack(inputs.add_positions(x, context.layout.positions, context), context)


class PooledPrefix(Pooled):
    """u = c W_P is one more input, before the target. It has no position and predicts nothing."""

    def remember(self, source: Source, stack: Stack, cache: Cache, probe: Probe | None) -> None:
        stack(self.project(source.states), Context(cache.own.extend(source.layout.lengths), cache=cache, probe=probe))

    def forward(self, ids: Integers, inputs: Inputs, stack: Stack, context: Context) -> Tensor:
        embeddings = inputs.embed(ids, context)
        if context.source is None:  # u is in the cache, where it takes up the first place
            return stack(inputs.add_positions(embeddings, context.layout.positions - 1, context), context)
        x = inputs.add_positions(embeddings, context.layout.positions, context)
        layout, order, targets = interleave(context.source.layout, context.layout)
        x = take(torch.cat([self.project(context.source.states), x]), order)
        return stack(x, replace(context, layout=layout, wanted=targets))


BRIDGES = {"attention": Bridge, "pooled-add": PooledAdd, "pooled-concat": PooledConcat, "pooled-prefix": PooledPrefix}
