"""Self-attention and cross-attention over ragged rows. A task is one head of one row.

A store is `[layers, key heads, slots, 2, padded head width]` 16-bit floats, and a table lists each row's slots.
"""

from heedful.kernels.attention.blocked import attend_in_tiles
from heedful.kernels.attention.heads import Head, HeadForm
from heedful.kernels.attention.stepwise import Remembered, attend_once
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import Floats, Halves, Int, Ints, Longs, Pointer, Value
from heedful.kernels.language.vectors import minimum
from heedful.kernels.quantising import padded
from heedful.kernels.step import kernel
from heedful.kernels.team import Team


def _head_store(store: Pointer, capacity: Value, index: Value, form: HeadForm) -> Pointer:
    return store + index * capacity * (2 * form.padded)


@kernel
def self_attention(
    team: Team,
    sequences: Int,
    starts: Longs,
    lengths: Longs,
    pasts: Longs,
    heads: Int,
    key_heads: Int,
    x: Floats,
    out: Floats,
    positions: Floats,
    reach: Int,
    layer: Int,
    store: Halves,
    capacity: Int,
    table: Ints,
    table_stride: Int,
    *,
    form: HeadForm,
    cached: bool,
) -> None:
    """A row of `x` is every head's query, then the keys, then the values.

    `positions` is `[reach, 2, head width]` cosines and sines, or `[heads, 2 reach]` biases from distance `-reach` up.
    """
    x_stride, out_stride = padded((heads + 2 * key_heads) * form.width), padded(heads * form.width)

    def memory_of(task: Value) -> Remembered:
        index = layer * key_heads + task % heads * key_heads // heads
        return Remembered(form, _head_store(store, capacity, index, form), table + task // heads * table_stride)

    for task in team.tasks(sequences * heads):
        row, head = task // heads, task % heads
        start, length, past, memory = starts[row], lengths[row], pasts[row], memory_of(task)
        key_head = heads + head * key_heads // heads

        def projected(token: Value, index: Value) -> Pointer:
            return x + (start + token) * x_stride + index * form.width

        def query_at(token: Value) -> Head:
            return form.prepared(projected(token, head), positions + (past + token) * (2 * form.width))

        def key_and_value_at(token: Value) -> tuple[Head, Head]:
            key = form.prepared(projected(token, key_head), positions + (past + token) * (2 * form.width))
            value = form.load(projected(token, key_head + key_heads))
            if cached:  # heads that share a key all write the same bits, which saves a barrier
                memory.write(past + token, key, value)
            return key, value

        def bias_at(token: Value) -> Pointer | None:
            return positions + ((2 * head + 1) * reach - past - token) if form.relative else None

        def message_at(token: Value) -> Pointer:
            return out + (start + token) * out_stride + head * form.width

        with when(past.equals(0)):
            attend_in_tiles(form, length, query_at, key_and_value_at, bias_at, message_at, team.scratch)
        if cached:
            upcoming = memory_of(minimum(task + 1, sequences * heads - 1))
            with when(past > 0):
                for token in loop(0, length):
                    key_and_value_at(token)
                    seen = past + token + 1
                    message = attend_once(query_at(token), memory, seen, bias_at(token), team.scratch, upcoming)
                    form.store(message_at(token), message)


@kernel
def remember_source(
    team: Team,
    rows: Int,
    key_heads: Int,
    x: Floats,
    layer: Int,
    store: Halves,
    capacity: Int,
    slots: Ints,
    *,
    form: HeadForm,
) -> None:
    """A row of `x` is every head's key, then the values."""
    for head in team.tasks(key_heads):
        memory = Remembered(form, _head_store(store, capacity, layer * key_heads + head, form), slots)
        for token in loop(0, rows):
            key = x + token * padded(2 * key_heads * form.width) + head * form.width
            memory.write(token, form.prepared(key), form.load(key + key_heads * form.width))


@kernel
def cross_attention(
    team: Team,
    sequences: Int,
    starts: Longs,
    lengths: Longs,
    source_lengths: Longs,
    heads: Int,
    key_heads: Int,
    x: Floats,
    out: Floats,
    layer: Int,
    store: Halves,
    capacity: Int,
    table: Ints,
    table_stride: Int,
    *,
    form: HeadForm,
) -> None:
    def memory_of(task: Value) -> Remembered:
        index = layer * key_heads + task % heads * key_heads // heads
        return Remembered(form, _head_store(store, capacity, index, form), table + task // heads * table_stride)

    for task in team.tasks(sequences * heads):
        row, head = task // heads, task % heads
        memory, upcoming = memory_of(task), memory_of(minimum(task + 1, sequences * heads - 1))
        for token in loop(starts[row], starts[row] + lengths[row]):
            place = token * padded(heads * form.width) + head * form.width
            message = attend_once(form.prepared(x + place), memory, source_lengths[row], None, team.scratch, upcoming)
            form.store(out + place, message)
