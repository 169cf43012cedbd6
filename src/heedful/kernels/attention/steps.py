"""Self-attention and cross-attention over ragged rows. A task is one head of one row.

A store is `[slots, layers, key heads, 2, padded head width]` 16-bit floats, and a table lists each row's slots.
"""

from heedful.kernels.attention.blocked import attend_in_tiles
from heedful.kernels.attention.heads import Head, HeadForm
from heedful.kernels.attention.stepwise import Remembered, attend_once
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import Bytes, Floats, Halves, Int, Ints, Longs, Pointer, Value
from heedful.kernels.language.vectors import minimum, select
from heedful.kernels.quantising import padded
from heedful.kernels.step import kernel
from heedful.kernels.team import Team

LOOK_AHEAD = 24  # tokens


@kernel
def self_attention(
    team: Team,
    sequences: Int,
    starts: Longs,
    lengths: Longs,
    pasts: Longs,
    x: Floats,
    out: Floats,
    positions: Floats,
    reach: Int,
    needed: Bytes,
    needed_stride: Int,
    layer: Int,
    store: Halves,
    slot_stride: Int,
    table: Ints,
    table_stride: Int,
    *,
    form: HeadForm,
    cached: bool,
) -> None:
    """A row of `x` is every head's query, then the keys, then the values.

    `positions` is `[reach, 2, head width]` cosines and sines, or `[heads, 2 reach]` biases from distance `-reach` up.
    A token's message may be left out if its byte in `needed` is 0; with a stride of 0, all tokens share one byte.
    """
    heads, key_heads, everything = form.heads, form.key_heads, Remembered(form, store, slot_stride, table)
    x_stride, out_stride = padded((heads + 2 * key_heads) * form.width), padded(heads * form.width)

    for task in team.tasks(sequences * heads):
        row, head, memory = task // heads, task % heads, everything.for_task(task, layer, table_stride)
        start, length, past, key_head = starts[row], lengths[row], pasts[row], heads + head // (heads // key_heads)

        def projected(token: Value, index: Value) -> Pointer:
            return x + (start + token) * x_stride + index * form.width

        def soon(token: Value) -> tuple[Value, Value]:
            """The token that is read a little later, and how many heads further on. Hardware cannot foresee it."""
            later = token + minimum(LOOK_AHEAD, length)
            return select(later < length, later, later - length), select(later < length, 0, 1)

        def query_at(token: Value) -> Head:
            later, heads_on = soon(token)
            form.prefetch(projected(later, head + heads_on))
            form.prefetch(message_at(later) + heads_on * form.width)
            return form.prepared(projected(token, head), positions + (past + token) * (2 * form.width))

        def key_and_value_at(token: Value) -> tuple[Head, Head]:
            later, heads_on = soon(token)
            for index in (key_head, key_head + key_heads):
                form.prefetch(projected(later, index + heads_on))
            if cached:
                for half in (memory.key(past + later), memory.value(past + later)):
                    memory.prefetch(half + heads_on * (2 * form.padded))
            key = form.prepared(projected(token, key_head), positions + (past + token) * (2 * form.width))
            value = form.load(projected(token, key_head + key_heads))
            if cached:  # heads that share a key all write the same bits, which saves a barrier
                memory.write(past + token, key, value)
            return key, value

        def bias_at(token: Value) -> Pointer | None:
            return positions + ((2 * head + 1) * reach - past - token) if form.relative else None

        def message_at(token: Value) -> Pointer:
            return out + (start + token) * out_stride + head * form.width

        def is_needed(token: Value) -> Value:
            return needed[(start + token) * needed_stride].differs(0)

        with when(past.equals(0)):
            attend_in_tiles(form, length, query_at, key_and_value_at, bias_at, message_at, is_needed, team.scratch)
        if cached:
            upcoming = everything.for_task(minimum(task + 1, sequences * heads - 1), layer, table_stride)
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
    x: Floats,
    layer: Int,
    store: Halves,
    slot_stride: Int,
    slots: Ints,
    *,
    form: HeadForm,
) -> None:
    """A row of `x` is every head's key, then the values."""
    key_heads, everything = form.key_heads, Remembered(form, store, slot_stride, slots)
    for token in team.tasks(rows):
        for head in loop(0, key_heads):
            memory = everything.for_head(layer, head, slots)
            key = x + token * padded(2 * key_heads * form.width) + head * form.width
            memory.write(token, form.prepared(key), form.load(key + key_heads * form.width))


@kernel
def cross_attention(
    team: Team,
    sequences: Int,
    starts: Longs,
    lengths: Longs,
    source_lengths: Longs,
    x: Floats,
    out: Floats,
    layer: Int,
    store: Halves,
    slot_stride: Int,
    table: Ints,
    table_stride: Int,
    *,
    form: HeadForm,
) -> None:
    heads, everything = form.heads, Remembered(form, store, slot_stride, table)
    for task in team.tasks(sequences * heads):
        row, head, memory = task // heads, task % heads, everything.for_task(task, layer, table_stride)
        upcoming = everything.for_task(minimum(task + 1, sequences * heads - 1), layer, table_stride)
        for token in loop(starts[row], starts[row] + lengths[row]):
            place = token * padded(heads * form.width) + head * form.width
            form.prefetch(x + place + 2 * form.width)
            form.prefetch(out + place + 2 * form.width)
            message = attend_once(form.prepared(x + place), memory, source_lengths[row], None, team.scratch, upcoming)
            form.store(out + place, message)
