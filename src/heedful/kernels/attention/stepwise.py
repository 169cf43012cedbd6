"""One query at a time, over keys and values in a cache. How many queries arrive together changes no bit."""

from dataclasses import dataclass

from heedful.kernels.attention.heads import Head, HeadForm
from heedful.kernels.attention.softmax import exponentiate
from heedful.kernels.language.control import cases, loop
from heedful.kernels.language.values import LANES, Index, Pointer, Value, Variable
from heedful.kernels.language.vectors import filled, lane_sums, minimum, multiply_add, select
from heedful.kernels.team import LINE


@dataclass(frozen=True)
class Remembered:
    """What one head holds for one row. A slot is a key and then a value, as 16-bit floats."""

    form: HeadForm
    store: Pointer
    slot_stride: Value
    slots: Pointer

    def for_task(self, task: Value, layer: Value, table_stride: Value) -> "Remembered":
        """From a whole store and table, the part of one query head of one row."""
        row, key_head = task // self.form.heads, task % self.form.heads // (self.form.heads // self.form.key_heads)
        return self.for_head(layer, key_head, self.slots + row * table_stride)

    def for_head(self, layer: Value, key_head: Value, slots: Pointer) -> "Remembered":
        store = self.store + (layer * self.form.key_heads + key_head) * (2 * self.form.padded)
        return Remembered(self.form, store, self.slot_stride, slots)

    def key(self, position: Index) -> Pointer:
        return self.store + self.slots[position] * self.slot_stride

    def value(self, position: Index) -> Pointer:
        return self.key(position) + self.form.padded

    def write(self, position: Value, key: Head, value: Head) -> None:
        self.form.store_halves(self.key(position), key)
        self.form.store_halves(self.value(position), value)

    def prefetch(self, half: Pointer) -> None:
        for offset in range(0, self.form.padded, LINE // 2):
            half.prefetch(offset)


def attend_once(
    query: Head, memory: Remembered, seen: Value, bias: Pointer | None, scores: Pointer, upcoming: Remembered
) -> Head:
    """The message from the first `seen` positions. Meanwhile, as many of `upcoming` are fetched."""
    form = memory.form
    for first in loop(0, seen, LANES):
        for count in cases(select(seen - first > LANES // 2, LANES, LANES // 2), (LANES // 2, LANES)):
            products = [filled(0.0)] * LANES
            for lane in range(count):
                position = minimum(first + lane, seen - 1)
                upcoming.prefetch(upcoming.key(position))
                key = form.load_halves(memory.key(position))
                products[lane] = query[0] * key[0]
                for query_part, key_part in zip(query[1:], key[1:], strict=True):
                    products[lane] = multiply_add(query_part, key_part, products[lane])
            scores.store(first, lane_sums(products))
    inverse = exponentiate(scores, seen, seen, bias, form.scale)

    message = [Variable(filled(0.0)) for _ in form.offsets]
    for position in loop(0, seen):
        upcoming.prefetch(upcoming.value(position))
        for total, part in zip(message, form.load_halves(memory.value(position)), strict=True):
            total.set(multiply_add(scores[position], part, total))
    return [total * select(seen > 0, inverse, 0.0) for total in message]
