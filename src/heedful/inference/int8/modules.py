"""Modules that run a recording: a whole stack, or a single leaf outside any stack."""

from typing import Any

import torch
from torch import Tensor, nn

from heedful.blocks.cache import Cache, Slots
from heedful.blocks.context import Context
from heedful.blocks.layout import Integers, Layout
from heedful.blocks.leaves import Embedding
from heedful.inference.int8.leaves import Int8Heads
from heedful.inference.int8.replaying import Replay


def _fresh_slots(layout: Layout) -> Slots:
    slots = Slots()
    slots.add_rows(len(layout))
    slots.extend(layout.lengths)
    return slots


class SharedEmbedding(Embedding):
    """The float table itself. NumPy reads a few rows in a fraction of torch's time."""

    def __init__(self, table: Embedding) -> None:
        nn.Module.__init__(self)
        self.weight = nn.Parameter(table.weight.detach(), requires_grad=False)

    def forward(self, ids: Integers) -> Tensor:
        return torch.from_numpy(self.weight.numpy().take(ids, 0))


class ReplayedLeaf(nn.Module):
    """A linear layer, norm, activation or label head on its own."""

    def __init__(self, leaf: nn.Module) -> None:
        super().__init__()
        self.leaf = leaf
        self._replays: dict[int, Replay] = {}  # an activation fits any width

    def forward(self, x: Tensor) -> Tensor:
        if (width := x.shape[1]) not in self._replays:
            self._replays[width] = Replay(lambda symbol, _: self.leaf(symbol), width)
        return self._replays[width].row_by_row(x)


class ReplayedStack(nn.Module):
    """A stack whose leaves have been swapped. `source_width` is 0 unless it attends to a source."""

    def __init__(self, stack: Any, width: int, source_width: int) -> None:
        super().__init__()
        self.config = stack.config
        self.replay = Replay(stack, width)
        self.remembering = Replay(stack.remember, source_width) if source_width else None

    def remember(self, source_states: Tensor, cache: Cache) -> None:
        assert self.remembering is not None
        self.remembering.remember(source_states, cache.source)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        source_states = None if context.source is None else context.source.states
        return self.replay.attend(x, context, self.source_slots(source_states, context))

    def source_slots(self, source_states: Tensor | None, context: Context) -> Slots | None:
        """The remembered source. Without a cache, it is remembered for this one pass."""
        if context.cache is not None:
            return context.cache.source
        if self.remembering is None or context.source is None or source_states is None:
            return None
        slots = _fresh_slots(context.source.layout)
        self.remembering.remember(source_states, slots)
        return slots


class ReplayedHeads(ReplayedStack):
    """Cross-attention's heads on their own, as a recurrent decoder calls them."""

    def __init__(self, heads: Int8Heads) -> None:
        config = heads.config
        super().__init__(heads, config.heads * config.head_width, 2 * config.kv_heads * config.head_width)

    def forward(self, queries: Tensor, keys_values: Tensor | None, context: Context) -> Tensor:  # type: ignore[override]
        every_query = Context(context.layout, probe=context.probe)
        return self.replay.attend(queries, every_query, self.source_slots(keys_values, context))
