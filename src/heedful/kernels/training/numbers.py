"""Arrays of float32 or bfloat16, read and written as vectors of float32."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from heedful.kernels.instruction_sets import target
from heedful.kernels.language.control import loop, when
from heedful.kernels.language.values import (
    F32,
    I16,
    I32,
    LANES,
    VOID,
    Index,
    Pointer,
    Value,
    call,
    constant,
    suffix,
    value,
    vector_of,
)
from heedful.kernels.language.vectors import first_lanes, lane_numbers

Count = Index | None  # how many of a vector's lanes exist; None for all
ROWS_PER_TASK = 32


def spans(length: Value) -> Iterator[tuple[Value, Count]]:
    """Loop over the whole vectors of an array, and then over what is left."""
    rest = length % LANES
    for start in loop(0, length - rest, LANES):
        yield start, None
    with when(rest > 0):
        yield length - rest, rest


def only(x: Value, count: Count, otherwise: float = 0.0) -> Value:
    return x if count is None else first_lanes(x, count, otherwise)


def load_first(source: Pointer, count: Count, lanes: int = LANES) -> Value:
    """The first `count` elements and then zeros. Memory beyond them is not touched."""
    if count is None:
        return source.load(0, lanes)
    kind, mask = vector_of(source.element, lanes), lane_numbers(lanes) < value(count).to(I32)
    return call(
        f"llvm.masked.load.{suffix(kind)}.p0", kind, Value(source.raw), constant(1, I32), mask, constant(0, kind)
    )


def store_first(place: Pointer, x: Value, count: Count) -> None:
    if count is None:
        place.store(0, x)
    else:
        mask = lane_numbers() < value(count).to(I32)
        call(f"llvm.masked.store.{suffix(x.kind)}.p0", VOID, x, Value(place.raw), constant(1, I32), mask)


def to_bfloat16(x: Value) -> Value:
    """The nearest, and of two the even one."""
    if target.get().multiplies_bfloat16:
        return call("llvm.x86.avx512bf16.cvtneps2bf16.512", vector_of(I16), x)
    bits = x.view(I32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).to(I16)


@dataclass(frozen=True)
class Numbers:
    start: Pointer

    @staticmethod
    def each(dtype: torch.dtype, *pointers: Pointer) -> list["Numbers"]:
        return [Numbers(pointer.view(I16 if dtype == torch.bfloat16 else F32)) for pointer in pointers]

    def __add__(self, offset: Index) -> "Numbers":
        return Numbers(self.start + offset)

    def load(self, index: Index, count: Count = None) -> Value:
        x = load_first(self.start + index, count)
        return x if x.is_real else (x.to(I32) << 16).view(F32)

    def store(self, index: Index, x: Value, count: Count = None) -> None:
        store_first(self.start + index, x if self.start.element == F32 else to_bfloat16(x), count)
