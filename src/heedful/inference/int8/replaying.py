"""Running a recording: the layout and the cache become the arguments of its program."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heedful.blocks.cache import Slots
from heedful.blocks.context import Context
from heedful.blocks.layout import Integers, Layout
from heedful.inference.int8.fusing import Fusion
from heedful.inference.int8.leaves import Int8Heads
from heedful.inference.int8.stores import position_table, store_of
from heedful.inference.int8.tape import record
from heedful.kernels.attention.blocked import scratch_bytes
from heedful.kernels.language.vectors import ceil_div
from heedful.kernels.program import Program

TOKENS_AT_ONCE = 640  # enough to hide the reading of the weights, and few enough for the buffers to stay in the cache
EVERY = slice(None)
Arguments = dict[str, int | np.ndarray]


def as_array(x: Tensor) -> NDArray[np.float32]:
    return (x.detach() if x.requires_grad else x).numpy()


def even_parts(count: int, most: int) -> Iterator[slice]:
    parts = ceil_div(count, most)
    return (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))


def _groups_of_rows(layout: Layout, tokens: int) -> Iterator[tuple[slice, slice]]:
    """Whole rows with about `TOKENS_AT_ONCE` tokens in all, and those tokens."""
    if tokens <= TOKENS_AT_ONCE:
        yield EVERY, slice(0, tokens)
        return
    first = 0
    for part in even_parts(tokens, TOKENS_AT_ONCE):
        last = int(layout.ends.searchsorted(part.stop)) + 1
        if last > first:
            yield slice(first, last), slice(int(layout.starts[first]), int(layout.ends[last - 1]))
            first = last


def _all_below(indices: Integers, limit: int) -> bool:
    listed = indices.tolist()
    return not listed or (min(listed) >= 0 and max(listed) < limit)


class Replay:
    """A recording, and a program for each way in which it has been run."""

    def __init__(self, forward: Callable[[Any, Any], object], width: int) -> None:
        self.tape = record(forward, width)
        heads = [symbol.operation for symbol in self.tape if isinstance(symbol.operation, Int8Heads)]
        self.own = next((leaf for leaf in heads if not leaf.crosses), None)  # a stack's layers are all alike
        self.cross = next((leaf for leaf in heads if leaf.crosses), None)
        self._programs: dict[tuple[bool, bool], Program] = {}
        self._positions = 0, np.zeros(0, np.float32)

    def program(self, cached: bool = False, keeps: bool = False) -> Program:
        if (cached, keeps) not in self._programs:
            self._programs[cached, keeps] = Fusion(self.tape, cached, keeps).program()
        return self._programs[cached, keeps]

    def row_by_row(self, x: Tensor, at_once: int = TOKENS_AT_ONCE) -> Tensor:
        rows, out = as_array(x), np.empty((len(x), self.tape[-1].width), np.float32)
        for part in even_parts(len(rows), at_once):
            self.program().run(rows[part], {}, out[part])
        return torch.from_numpy(out)

    def remember(self, x: Tensor, source: Slots) -> None:
        assert self.cross is not None and len(x) == len(source.newest)
        store, slots = store_of(source, self.cross), source.newest.astype(np.int32)
        for part in even_parts(len(x), TOKENS_AT_ONCE):
            self.program().run(as_array(x)[part], {"store": store, "slot_stride": store.shape[1], "slots": slots[part]})

    def attend(self, x: Tensor, context: Context, source: Slots | None) -> Tensor:
        if context.probe is not None:
            raise TypeError("a probe needs the float network: fused kernels have nothing to show it")
        layout, wanted, states = context.layout, context.wanted, as_array(x)
        out = np.empty((len(states if wanted is None else wanted), self.tape[-1].width), np.float32)
        if len(states) == 0:
            return torch.from_numpy(out)
        if len(states) != layout.ends[-1] or (wanted is not None and not _all_below(wanted, len(states))):
            raise IndexError("the layout or the wanted tokens do not fit the states")  # the kernels check nothing
        program = self.program(context.cache is not None, wanted is not None)

        for rows, tokens in _groups_of_rows(layout, len(states)):
            late, scratch = self._attention_arguments(rows, context, source)
            late["starts"] = layout.starts if rows is EVERY else layout.starts[rows] - tokens.start
            if wanted is None:
                program.run(states[tokens], late, out[tokens], scratch)
                continue
            here = EVERY if rows is EVERY else (tokens.start <= wanted) & (wanted < tokens.stop)
            kept, part = np.subtract(wanted[here], tokens.start, dtype=np.int64), out[here]
            needed = np.zeros(tokens.stop - tokens.start, np.bool_)
            needed[kept] = True
            program.run(states[tokens], late | {"wanted": kept, "kept": len(kept), "needed": needed}, part, scratch)
            out[here] = part
        return torch.from_numpy(out)

    def _attention_arguments(self, rows: slice, context: Context, source: Slots | None) -> tuple[Arguments, int]:
        """What the attention kernels need to know of these rows, and how much scratch memory."""
        layout = context.layout
        lengths, pasts = (np.ascontiguousarray(counts[rows], np.int64) for counts in (layout.lengths, layout.past))
        late: Arguments = {"sequences": len(lengths), "lengths": lengths, "pasts": pasts}
        scratch = 0
        if self.own is not None:
            longest = int(np.maximum.reduce(lengths + pasts))
            late["reach"], late["positions"] = self._positions_up_to(self.own, longest)
            scratch = scratch_bytes(self.own.form.width, longest)
            if context.cache is not None:
                late |= _memory(context.cache.own, self.own, rows, "")
        if self.cross is not None:
            assert source is not None
            late |= _memory(source, self.cross, rows, "source_")
            late["source_lengths"] = np.ascontiguousarray(source.lengths[rows], np.int64)
            scratch = max(scratch, scratch_bytes(0, source.table.shape[1]))
        return late, scratch

    def _positions_up_to(self, heads: Int8Heads, length: int) -> tuple[int, NDArray[np.float32]]:
        positions = self._positions
        if positions[0] < length:
            reach = max(256, 2 * length)
            positions = self._positions = reach, position_table(heads, reach)
        return positions


def _memory(slots: Slots, heads: Int8Heads, rows: slice, prefix: str) -> Arguments:
    store, table = store_of(slots, heads), np.ascontiguousarray(slots.table[rows], np.int32)
    return {
        prefix + "store": store,
        prefix + "slot_stride": store.shape[1],
        prefix + "table": table,
        prefix + "table_stride": table.shape[1],
    }
