"""Attention on sequences that lie end to end, and its gradient.

A task is one sequence's head of keys and values, with the queries that read it, sixteen at a time. The weights are
never stored: the gradient computes them again.
"""

import math
from collections.abc import Iterator
from itertools import accumulate

from heedful.kernels.language.control import loop
from heedful.kernels.language.values import I32, LANES, Bytes, Float, Floats, Int, Longs, Pointer, Value, Variable
from heedful.kernels.language.vectors import (
    LOG2_E,
    ceil_div,
    filled,
    lane_numbers,
    maximum,
    minimum,
    multiply_add,
    power_of_two,
    select,
)
from heedful.kernels.step import kernel
from heedful.kernels.team import Team
from heedful.kernels.training.head_blocks import (
    SQUARE,
    Form,
    clear,
    combine,
    prepare,
    read_block,
    transpose_square,
    unprepare,
    write_block,
)
from heedful.kernels.training.numbers import Numbers


def scratch_floats(form: Form, longest_keys: int) -> int:
    return ceil_div(longest_keys, LANES) * (4 * form.block + 2 * SQUARE) + 3 * form.block + SQUARE


@kernel
def attend(
    team: Team,
    rows: Int,
    query_edges: Longs,
    key_edges: Longs,
    kv_heads: Int,
    shared_heads: Int,
    queries: Bytes,
    query_stride: Int,
    keys_values: Bytes,
    key_stride: Int,
    messages: Bytes,
    of_queries: Bytes,
    of_keys_values: Bytes,
    turns: Floats,
    rotary: Int,
    causal: Int,
    scale: Float,
    *,
    form: Form,
    backward: bool,
) -> None:
    """Writes `messages`; or, going `backward`, reads their gradient there and writes the two others.

    Row r has the tokens from `edges[r]` to `edges[r + 1]`. A gradient is laid out as its tensor is.
    """
    queries, keys_values, messages, of_queries, of_keys_values = (
        numbers.start
        for numbers in Numbers.each(form.dtype, queries, keys_values, messages, of_queries, of_keys_values)
    )
    width, message_stride = form.width, kv_heads * shared_heads * form.width
    for task in team.tasks(rows * kv_heads):
        row, kv_head = task // kv_heads, task % kv_heads
        memory = _Memory(form, team.scratch, key_edges[row + 1] - key_edges[row])
        first_key = key_edges[row] * key_stride + kv_head * width
        for first, count, block in memory.blocks(memory.length):
            source = keys_values + (first_key + first * key_stride)
            read_block(memory.keys + block, source, key_stride, count, form=form)
            prepare(memory.keys + block, turns + first * width, rotary, form=form)
            read_block(memory.values + block, source + kv_heads * width, key_stride, count, form=form)
            if backward:
                clear(memory.of_keys + block, form.block)
                clear(memory.of_values + block, form.block)

        for head in loop(kv_head * shared_heads, (kv_head + 1) * shared_heads):
            for top, count, _ in memory.blocks(query_edges[row + 1] - query_edges[row]):
                query = (query_edges[row] + top) * query_stride + head * width
                message = messages + ((query_edges[row] + top) * message_stride + head * width)
                read_block(memory.queries, queries + query, query_stride, count, form=form)
                prepare(memory.queries, turns + top * width, rotary, form=form)
                reach = select(causal > 0, top + count, memory.length)
                memory.weigh(reach, select(causal > 0, top, reach), scale)
                if backward:
                    read_block(memory.of_messages, message, message_stride, count, form=form)
                    memory.go_back(reach, count, scale)
                    unprepare(memory.result, memory.queries, turns + top * width, rotary, form=form)
                    write_block(memory.result, of_queries + query, query_stride, count, form=form)
                else:
                    memory.mix(memory.values, memory.weights, reach)
                    write_block(memory.result, message, message_stride, count, form=form)

        if backward:
            for first, count, block in memory.blocks(memory.length):
                place = of_keys_values + (first_key + first * key_stride)
                unprepare(memory.of_keys + block, memory.keys + block, turns + first * width, rotary, form=form)
                write_block(memory.of_keys + block, place, key_stride, count, form=form)
                write_block(memory.of_values + block, place + kv_heads * width, key_stride, count, form=form)


class _Memory:
    """A thread's blocks for `length` keys. Weights and scores have a vector for each key and a lane for each query."""

    def __init__(self, form: Form, scratch: Pointer, length: Value) -> None:
        self.form, self.length = form, length
        blocks = ceil_div(length, LANES)
        sizes: list[Value | int] = [SQUARE, *[form.block] * 3, *[blocks * SQUARE] * 2, *[blocks * form.block] * 3]
        places = list(accumulate(sizes, Pointer.__add__, initial=scratch))
        self.square, self.queries, self.result, self.of_messages, self.weights, self.of_scores = places[:6]
        self.keys, self.values, self.of_keys, self.of_values = places[6:]

    def blocks(self, tokens: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Each block's first token, its number of tokens and its offset."""
        for first in loop(0, tokens, LANES):
            yield first, minimum(tokens - first, LANES), first * (self.form.block // LANES)

    def match(self, out: Pointer, keys: Pointer, queries: Pointer, reach: Value) -> None:
        """The dot product of each key with each query."""
        for first, count, block in self.blocks(reach):
            combine(out + first * LANES, count, keys + block, queries, self.form.width, across=True, adds=False)

    def mix(self, values: Pointer, weights: Pointer, reach: Value) -> None:
        """For each query, the weighted sum of the values."""
        clear(self.result, self.form.block)
        for first, count, block in self.blocks(reach):
            combine(
                self.result, self.form.width, values + block, weights + first * LANES, count, across=False, adds=True
            )

    def weigh(self, reach: Value, top: Value, scale: Value) -> None:
        """The softmax of the scores, in which the query in lane i reads the keys up to `top + i`."""
        weights, last_read = self.weights, lane_numbers() + top.to(I32)
        self.match(weights, self.keys, self.queries, reach)
        peak, total = Variable(filled(-math.inf)), Variable(filled(0.0))
        for key in loop(0, reach):
            peak.set(maximum(select(last_read >= key, weights.load(key * LANES), -math.inf), peak))
        for key in loop(0, reach):
            weight = select(last_read >= key, power_of_two((weights.load(key * LANES) - peak) * (scale * LOG2_E)), 0.0)
            weights.store(key * LANES, weight)
            total += weight
        inverse = 1.0 / total
        for index in loop(0, reach * LANES, LANES):
            weights.store(index, weights.load(index) * inverse)

    def go_back(self, reach: Value, queries: Value, scale: Value) -> None:
        """Add to the gradients of the keys and values, and leave that of the queries as the result."""
        weights, of_scores, expected = self.weights, self.of_scores, Variable(filled(0.0))
        self.match(of_scores, self.values, self.of_messages, reach)
        for index in loop(0, reach * LANES, LANES):
            expected.set(multiply_add(weights.load(index), of_scores.load(index), expected))
        for index in loop(0, reach * LANES, LANES):
            of_scores.store(index, weights.load(index) * (of_scores.load(index) - expected) * scale)
        self.mix(self.keys, of_scores, reach)
        for first, _, block in self.blocks(reach):
            for total, factors, shares in (
                (self.of_keys, self.queries, of_scores),
                (self.of_values, self.of_messages, weights),
            ):
                transpose_square(shares + first * LANES, self.square)
                combine(total + block, self.form.width, factors, self.square, queries, across=False, adds=True)
