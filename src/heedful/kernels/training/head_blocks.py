"""One head of sixteen tokens, laid out with a vector for each feature and a lane for each token.

Norms, rotations and softmax then never sum across lanes, and a head may have any width.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop, subroutine, when
from heedful.kernels.language.values import LANES, Bytes, Floats, Int, Pointer, Value, Variable
from heedful.kernels.language.vectors import filled, minimum, multiply_add, round_up, square_root, transpose, tree
from heedful.kernels.training.numbers import Numbers

SQUARE = LANES * LANES


@dataclass(frozen=True)
class Form:
    """What is fixed when attention is compiled."""

    dtype: torch.dtype
    width: int
    epsilon: float | None  # of the norm of queries and keys, if they have one

    @property
    def padded(self) -> int:
        return round_up(self.width, LANES)

    @property
    def block(self) -> int:
        """The floats in a block. Its last vector holds what the norm multiplied each token by."""
        return (self.padded + 1) * LANES

    def __str__(self) -> str:
        return str(self.width)


def _count(form: Form, feature: Value) -> Value | None:
    return None if form.width == form.padded else form.width - feature


@subroutine
def read_block(block: Floats, source: Bytes, stride: Int, tokens: Int, *, form: Form) -> None:
    """Lanes beyond `tokens` repeat the last token."""
    [numbers] = Numbers.each(form.dtype, source)
    for feature in loop(0, form.width, LANES):
        rows = [numbers.load(minimum(r, tokens - 1) * stride + feature, _count(form, feature)) for r in range(LANES)]
        for index, vector in enumerate(transpose(rows)):
            block.store((feature + index) * LANES, vector)


@subroutine
def write_block(block: Floats, place: Bytes, stride: Int, tokens: Int, *, form: Form) -> None:
    """Lanes beyond `tokens` land on the last token, before it is written itself."""
    [numbers] = Numbers.each(form.dtype, place)
    for feature in loop(0, form.width, LANES):
        rows = transpose([block.load((feature + index) * LANES) for index in range(LANES)])
        for r in reversed(range(LANES)):
            numbers.store(minimum(r, tokens - 1) * stride + feature, rows[r], _count(form, feature))


@subroutine
def transpose_square(source: Floats, out: Floats) -> None:
    for index, vector in enumerate(transpose([source.load(row * LANES) for row in range(LANES)])):
        out.store(index * LANES, vector)


@subroutine
def combine(out: Floats, rows: Int, factors: Floats, vectors: Floats, depth: Int, *, across: bool, adds: bool) -> None:
    """`out[r]` = the sum over d of `vectors[d]` times `factors[r][d]` or, if `across`, `factors[d][r]`."""
    together = 8 if target.get().lanes == LANES else 4
    for top in loop(0, rows, together):
        sums = [Variable(out.load((top + r) * LANES) if adds else filled(0.0)) for r in range(together)]
        for d in loop(0, depth):
            vector, start = vectors.load(d * LANES), factors + (d * LANES + top if across else top * LANES + d)
            for r, total in enumerate(sums):
                total.set(multiply_add(start[r if across else r * LANES], vector, total))
        for r, total in enumerate(sums):
            out.store((top + r) * LANES, total)


def clear(block: Pointer, floats: Value | int) -> None:
    for index in loop(0, floats, LANES):
        block.store(index, filled(0.0))


def _mean(form: Form, term: Callable[[Value], Value]) -> Value:
    together = next(count for count in (4, 2, 1) if form.width % count == 0)
    totals = [Variable(filled(0.0)) for _ in range(together)]
    for index in loop(0, form.width * LANES, together * LANES):
        for offset, total in enumerate(totals):
            total += term(index + offset * LANES)
    return tree(Value.__add__, totals) * (1 / form.width)


def _rotate(form: Form, block: Pointer, turns: Pointer, back: bool) -> None:
    half = form.width // 2 * LANES
    for index in loop(0, half, LANES):
        cosine, sine = turns.load(index), turns.load(half + index) * (-1.0 if back else 1.0)
        first, second = block.load(index), block.load(half + index)
        block.store(index, first * cosine - second * sine)
        block.store(half + index, second * cosine + first * sine)


@subroutine
def prepare(block: Floats, turns: Floats, rotary: Int, *, form: Form) -> None:
    """Normalise and rotate queries or keys. `turns` is a block of cosines and then sines."""
    if form.epsilon is not None:
        centre = _mean(form, block.load)
        spread = _mean(form, lambda index: (block.load(index) - centre) * (block.load(index) - centre))
        inverse = 1.0 / square_root(spread + form.epsilon)
        block.store(form.padded * LANES, inverse)
        for index in loop(0, form.width * LANES, LANES):
            block.store(index, (block.load(index) - centre) * inverse)
    with when(rotary > 0):
        _rotate(form, block, turns, back=False)


@subroutine
def unprepare(gradient: Floats, block: Floats, turns: Floats, rotary: Int, *, form: Form) -> None:
    """Take the gradient of a prepared block back to before `prepare`. The block is spoilt."""
    with when(rotary > 0):
        _rotate(form, gradient, turns, back=True)
        if form.epsilon is not None:
            _rotate(form, block, turns, back=True)
    if form.epsilon is not None:
        centre, inverse = _mean(form, gradient.load), block.load(form.padded * LANES)
        along = _mean(form, lambda index: gradient.load(index) * block.load(index))
        for index in loop(0, form.width * LANES, LANES):
            gradient.store(index, (gradient.load(index) - centre - block.load(index) * along) * inverse)
