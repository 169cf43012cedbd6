"""A whole sequence at once, as two matrix products for each tile of queries."""

import operator
from collections.abc import Callable, Iterable
from functools import partial

from heedful.kernels.attention.heads import Head, HeadForm
from heedful.kernels.attention.softmax import exponentiate
from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import F32, I16, I32, LANES, Pointer, Value
from heedful.kernels.language.vectors import ceil_div, filled, minimum, round_up, select, transpose, tree
from heedful.kernels.tiles import multiply_floats

MOST_TILE_ROWS = 6
ALTERNATING = [lane + half for lane in range(LANES) for half in (0, LANES)]


def scratch_bytes(head_width: int, length: int) -> int:
    """What either kind of attention needs on each thread, for sequences of up to `length` tokens."""
    return 4 * (round_up(length, LANES) * (2 * round_up(head_width, LANES) + MOST_TILE_ROWS) + LANES)


def _in_bfloat16(first: Value, second: Value, order: Iterable[int] = range(2 * LANES)) -> Value:
    """Two vectors' numbers, rounded to bfloat16, in one."""
    low, high = ((x.view(I32) + 0x8000).view(I16) for x in (first, second))
    return low.shuffle([2 * lane + 1 for lane in order], high).view(I32).view(F32)


def attend_in_tiles(
    form: HeadForm,
    length: Value,
    query_at: Callable[[Value], Head],
    key_and_value_at: Callable[[Value], tuple[Head, Head]],
    bias_at: Callable[[Value], Pointer | None],
    message_at: Callable[[Value], Pointer],
    is_needed: Callable[[Value], Value],
    scratch: Pointer,
) -> None:
    tile_rows, width, stride = target.get().tile_rows, form.padded, round_up(length, LANES)
    keys, values, scores = scratch, scratch + stride * width, scratch + 2 * stride * width
    queries, messages = (Pointer.on_stack(tile_rows * width) for _ in range(2))
    inverses, block = Pointer.on_stack(tile_rows), Pointer.on_stack(LANES * width)
    depth = width // 2 if form.bfloat16 else width
    multiply = partial(multiply_floats, bfloat16=form.bfloat16)

    def store_factor(place: Pointer, head: Head) -> None:
        for index, vector in enumerate(map(_in_bfloat16, head[::2], head[1::2]) if form.bfloat16 else head):
            place.store(index * LANES, vector)

    for first in loop(0, length, LANES):  # keys are laid with sixteen positions to a vector
        for position in loop(first, minimum(first + LANES, length)):
            key, value = key_and_value_at(position)
            store_factor(block + (position - first) * depth, key)
            form.store_padded(values + position * width, value)
        for index in loop((length - first) * depth, LANES * depth, LANES):
            block.store(index, filled(0.0))
        for feature in loop(0, depth, LANES):
            for lane, vector in enumerate(transpose([block.load(row * depth + feature) for row in range(LANES)])):
                keys.store(first * depth + (feature + lane) * LANES, vector)
    if form.bfloat16:  # the values of two positions share each lane
        for position in loop(0, length, 2):
            for i in form.offsets:
                even, odd = (values.load((position + later) * width + i) for later in (0, 1))
                pair = _in_bfloat16(even, select(position + 1 < length, odd, 0.0), ALTERNATING)
                values.store(position // 2 * width + i, pair)

    for top in loop(0, length, tile_rows):
        rows = minimum(tile_rows, length - top)
        reach = top + rows if form.causal else length
        with when(tree(operator.or_, [is_needed(top + minimum(row, rows - 1)) for row in range(tile_rows)])):
            for row in loop(0, rows):
                store_factor(queries + row * width, query_at(top + row))
            multiply(rows, reach, min(depth, form.width), queries, width, keys, LANES, LANES * depth, scores, stride)
            for row in loop(0, rows):
                seen = top + row + 1 if form.causal else length
                inverses[row] = exponentiate(scores + row * stride, seen, reach, bias_at(top + row), form.scale)
            if form.bfloat16:
                for row in loop(0, rows):
                    for at in loop(0, reach, 2 * LANES):  # past the last weight, it reads what is never multiplied
                        weights = scores + row * stride
                        weights.store(at // 2, _in_bfloat16(weights.load(at), weights.load(at + LANES)))
            terms = ceil_div(reach, 2) if form.bfloat16 else reach
            multiply(rows, width, terms, scores, stride, values, width, LANES, messages, width)
            for row in loop(0, rows):
                message = form.load(messages + row * width)
                form.store(message_at(top + row), [part * inverses[row] for part in message])
