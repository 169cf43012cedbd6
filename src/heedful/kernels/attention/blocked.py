"""A whole sequence at once, as two matrix products for each tile of queries."""

import operator
from collections.abc import Callable

from heedful.kernels.attention.heads import Head, HeadForm
from heedful.kernels.attention.softmax import exponentiate
from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import LANES, Pointer, Value
from heedful.kernels.language.vectors import filled, minimum, round_up, transpose, tree
from heedful.kernels.tiles import multiply_floats

MOST_TILE_ROWS = 6


def scratch_bytes(head_width: int, length: int) -> int:
    """What either kind of attention needs on each thread, for sequences of up to `length` tokens."""
    return 4 * round_up(length, LANES) * (2 * round_up(head_width, LANES) + MOST_TILE_ROWS)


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

    for first in loop(0, length, LANES):  # keys are laid with sixteen positions to a vector
        for position in loop(first, minimum(first + LANES, length)):
            key, value = key_and_value_at(position)
            form.store_padded(block + (position - first) * width, key)
            form.store_padded(values + position * width, value)
        for index in loop((length - first) * width, LANES * width, LANES):
            block.store(index, filled(0.0))
        for feature in loop(0, width, LANES):
            for lane, vector in enumerate(transpose([block.load(row * width + feature) for row in range(LANES)])):
                keys.store(first * width + (feature + lane) * LANES, vector)

    for top in loop(0, length, tile_rows):
        rows = minimum(tile_rows, length - top)
        reach = top + rows if form.causal else length
        with when(tree(operator.or_, [is_needed(top + minimum(row, rows - 1)) for row in range(tile_rows)])):
            for row in loop(0, rows):
                form.store_padded(queries + row * width, query_at(top + row))
            multiply_floats(rows, reach, form.width, queries, width, keys, LANES, LANES * width, scores, stride)
            for row in loop(0, rows):
                seen = top + row + 1 if form.causal else length
                inverses[row] = exponentiate(scores + row * stride, seen, reach, bias_at(top + row), form.scale)
            multiply_floats(rows, width, reach, scores, stride, values, width, LANES, messages, width)
            for row in loop(0, rows):
                message = form.load(messages + row * width)
                form.store(message_at(top + row), [part * inverses[row] for part in message])
