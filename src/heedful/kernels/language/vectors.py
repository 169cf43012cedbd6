"""Arithmetic beyond the operators: selection, sums across lanes, transposing and the exponential."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from heedful.kernels.language.control import while_
from heedful.kernels.language.values import (
    BOOL,
    F32,
    I16,
    I32,
    I64,
    LANES,
    Index,
    Operand,
    Value,
    Variable,
    alike,
    builder,
    call,
    constant,
    suffix,
    value,
    vector_of,
)

Size = TypeVar("Size", int, Value)
LOG2_E = math.log2(math.e)
ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float's low bits


def ceil_div(size: Size, unit: Index) -> Size:
    return (size + (unit - 1)) // unit  # type: ignore[return-value]


def round_up(size: Size, unit: int) -> Size:
    return ceil_div(size, unit) * unit


def filled(number: float) -> Value:
    return constant(number, vector_of(F32))


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    first, second = alike(chosen, otherwise)
    return Value(builder().select(condition.raw, first.raw, second.raw))


def maximum(first: Operand, second: Operand) -> Value:
    first, second = alike(first, second)
    return select(first > second, first, second)


def minimum(first: Operand, second: Operand) -> Value:
    first, second = alike(first, second)
    return select(first < second, first, second)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(high, maximum(low, x))  # in this order a NaN stays one


def _intrinsic(name: str, *operands: Operand) -> Value:
    arguments = alike(*operands)
    return call(f"llvm.{name}.{suffix(arguments[0].kind)}", arguments[0].kind, *arguments)


def multiply_add(first: Operand, second: Operand, addend: Operand) -> Value:
    return _intrinsic("fmuladd", first, second, addend)


def absolute(x: Value) -> Value:
    return _intrinsic("fabs", x)


def square_root(x: Value) -> Value:
    return _intrinsic("sqrt", x)


def lane_numbers(lanes: int = LANES) -> Value:
    return constant(list(range(lanes)), vector_of(I32, lanes))


def first_lanes(x: Value, count: Index, otherwise: float = 0.0) -> Value:
    """The first `count` lanes of `x`, and `otherwise` in the rest."""
    return select(lane_numbers() < value(count).to(I32), x, otherwise)


def any_lane(condition: Value) -> Value:
    return call(f"llvm.vector.reduce.or.{suffix(condition.kind)}", condition.kind.element, condition)


def _lane_bits(condition: Value) -> Value:
    return Value(builder().zext(builder().bitcast(condition.raw, I16), I64))


def compress(x: Value, condition: Value) -> tuple[Value, Value]:
    """A vector that begins with the lanes of `x` in which `condition` holds, and how many those are."""
    moved = call(f"llvm.experimental.vector.compress.{suffix(x.kind)}", x.kind, x, condition, x)
    return moved, Value(builder().ctpop(_lane_bits(condition).raw))


def true_lanes(condition: Value) -> Iterator[Value]:
    """Loop over the lanes in which `condition` holds."""
    bits = Variable(_lane_bits(condition))
    with while_(lambda: bits.differs(0)):
        yield Value(builder().cttz(bits.raw, BOOL(1)))
        bits.set(bits & (bits - 1))


def tree(combine: Callable[[Value, Value], Value], items: Sequence[Value]) -> Value:
    """Combine in pairs, so that the steps can overlap."""
    middle = len(items) // 2
    return combine(tree(combine, items[:middle]), tree(combine, items[middle:])) if middle else items[0]


def across(combine: Callable[[Value, Value], Value], x: Value) -> Value:
    """Combine a vector's lanes into one number."""
    while (half := x.kind.count // 2) > 0:
        x = combine(x.shuffle(range(half)), x.shuffle(range(half, 2 * half)))
    return x.lane(0)


def lane_sum(x: Value) -> Value:
    return across(Value.__add__, x)


def lane_sums(vectors: Sequence[Value]) -> Value:
    """One vector whose lane i is the sum of the lanes of vector i, of sixteen."""

    def fold(left: Value, right: Value) -> Value:
        return left.shuffle(range(0, 2 * LANES, 2), right) + left.shuffle(range(1, 2 * LANES, 2), right)

    return tree(fold, vectors)


def transpose(rows: Sequence[Value]) -> list[Value]:
    """Transpose sixteen vectors, by swapping ever smaller blocks across the diagonal."""
    result = list(rows)
    for size in (8, 4, 2, 1):
        upper = [LANES + lane - size if lane & size else lane for lane in range(LANES)]
        lower = [LANES + lane if lane & size else lane + size for lane in range(LANES)]
        for row in (row for row in range(LANES) if not row & size):
            top, bottom = result[row], result[row + size]
            result[row], result[row + size] = top.shuffle(upper, bottom), top.shuffle(lower, bottom)
    return result


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant."""
    result = value(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = multiply_add(result, x, coefficient)
    return result


def power_of_two(exponent: Value) -> Value:
    """2 ** exponent to four parts in a million, for exponents up to 100. Below -100 it stays at 2 ** -100."""
    exponent = maximum(-100.0, exponent)
    shifted = exponent + ROUNDER
    fraction = polynomial(exponent - (shifted - ROUNDER), (1.0, 0.69312419, 0.24024099, 0.05590643, 0.00958285))
    return (fraction.view(I32) + (shifted.view(I32) << 23)).view(F32)
