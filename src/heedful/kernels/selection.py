"""The highest few of each row's scores, and the softmax's denominator, in two passes."""

import math

from heedful.kernels.language.control import loop, when, while_
from heedful.kernels.language.values import F32, Floats, Int, Longs, Pointer, Value, Variable, call
from heedful.kernels.language.vectors import (
    LOG2_E,
    across,
    any_lane,
    filled,
    lane_sum,
    maximum,
    power_of_two,
    select,
    tree,
    true_lanes,
)
from heedful.kernels.quantising import BLOCK, BLOCK_VECTORS
from heedful.kernels.step import kernel
from heedful.kernels.team import Team


def _peak_and_floor(scores: Pointer, width: Value, count: Value) -> tuple[Value, Value]:
    """The highest score, and one that at least `count` reach: the count-th highest of 64 interleaved maxima."""
    peaks = [Variable(filled(-math.inf)) for _ in BLOCK_VECTORS]
    for block in loop(0, width, BLOCK):
        for offset, peak in zip(BLOCK_VECTORS, peaks, strict=True):
            peak.set(maximum(scores.load(block + offset), peak))
    listed = Pointer.on_stack(BLOCK)
    for offset, peak in zip(BLOCK_VECTORS, peaks, strict=True):
        listed.store(offset, peak)
    ranks = [Variable(filled(0.0)) for _ in BLOCK_VECTORS]
    for index in loop(0, BLOCK):
        for peak, rank in zip(peaks, ranks, strict=True):
            rank.set(select(peak <= listed[index], rank + 1.0, rank))
    floors = [select(rank >= count.to(F32), peak, -math.inf) for peak, rank in zip(peaks, ranks, strict=True)]
    return across(maximum, tree(maximum, peaks)), across(maximum, tree(maximum, floors))


def _insert(score: Value, token: Value, best: Pointer, ids: Pointer, count: Value) -> None:
    """Into a falling list, behind its equals."""
    place = Variable(count - 1)
    with while_(lambda: (place > 0) & (best[maximum(place - 1, 0)] < score)):
        best[place], ids[place] = best[place - 1], ids[place - 1]
        place += -1
    best[place], ids[place] = score, token


@kernel
def select_best(
    team: Team, rows: Int, width: Int, x: Floats, count: Int, out: Floats, out_ids: Longs, *, normalises: bool
) -> None:
    """Ties go to the lower id. `width` is whole blocks, with minus infinity in the padding."""
    for row in team.tasks(rows):
        scores, best, ids = x + row * width, out + row * count, out_ids + row * count
        for place in loop(0, count):
            best[place], ids[place] = -math.inf, place
        peak, first_floor = _peak_and_floor(scores, width, count)
        floor, total = Variable(first_floor), Variable(filled(0.0))
        for block in loop(0, width, BLOCK):
            vectors = [scores.load(block + offset) for offset in BLOCK_VECTORS]
            if normalises:
                total += tree(Value.__add__, [power_of_two((vector - peak) * LOG2_E) for vector in vectors])
            with when(any_lane(tree(maximum, vectors) >= floor)):
                for offset, vector in zip(BLOCK_VECTORS, vectors, strict=True):
                    for lane in true_lanes(vector >= floor):
                        token = block + offset + lane
                        with when(scores[token] > best[count - 1]):
                            _insert(scores[token], token, best, ids, count)
                floor.set(maximum(best[count - 1], floor))
        if normalises:
            logarithm = call("llvm.log.f32", F32, lane_sum(total))
            for place in loop(0, count):
                best[place] = best[place] - peak - logarithm
