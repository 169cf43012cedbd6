"""All that differs between CPUs: the registers, and how to multiply bytes and add them in fours."""

import functools
import os
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import llvmlite.binding as llvm
from llvmlite import ir

from heedful.errors import HeedfulError
from heedful.kernels.language.values import I8, I16, I32, LANES, Value, alike, builder, call, constant, vector_of


@dataclass(frozen=True, eq=False)
class InstructionSet:
    name: str
    machine: str  # how LLVM's name for the machine starts
    features: tuple[str, ...]
    lanes: int  # 32-bit lanes in a register
    tile_rows: int  # a matrix product keeps `tile_rows` x `tile_registers` registers of sums
    tile_registers: int
    dot: Callable[[Value, Value, Value], Value]  # sums, weights, inputs; four bytes to each lane
    unsigned_weights: bool = False  # whether `dot` takes weights as they are stored, 128 too high
    converts_halves: bool = True  # whether it has instructions for float16
    pairs: bool = False  # whether two vector pipes add while the other two multiply, which paired matrices use

    @property
    def multiplies_bfloat16(self) -> bool:
        return "avx512bf16" in self.features


def _vnni(sums: Value, weights: Value, inputs: Value) -> Value:
    return call(f"llvm.x86.avx512.vpdpbusd.{32 * sums.kind.count}", sums.kind, sums, weights, inputs)


class _BrainFloat(ir.Type):  # llvmlite has no name for it
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT16_VECTOR = vector_of(_BrainFloat(), 2 * LANES)  # made once, because such types are equal only to themselves


def bfloat16_dot(first: Value, second: Value, sums: Value) -> Value:
    """`multiply_add`, where each lane of the factors holds two bfloat16 numbers."""
    factors = (Value(builder().bitcast(x.raw, _BFLOAT16_VECTOR)) for x in alike(first, second))
    return call("llvm.x86.avx512bf16.dpbf16ps.512", sums.kind, sums, *factors)


def _avx2(sums: Value, weights: Value, inputs: Value) -> Value:
    """The byte product saturates at 32,767. Moving the weight's sign to the input keeps it to 2 x 127 x 127."""
    weights, inputs, pairs = weights.view(I8), inputs.view(I8), vector_of(I16)
    sizes = call("llvm.x86.avx2.psign.b", weights.kind, weights, weights)
    signed = call("llvm.x86.avx2.psign.b", inputs.kind, inputs, weights)
    products = call("llvm.x86.avx2.pmadd.ub.sw", pairs, sizes, signed)
    return sums + call("llvm.x86.avx2.pmadd.wd", sums.kind, products, constant(1, pairs))


def _arm(sums: Value, weights: Value, inputs: Value) -> Value:
    return call("llvm.aarch64.neon.sdot.v4i32.v16i8", sums.kind, sums, weights.view(I8), inputs.view(I8))


def _portable(sums: Value, weights: Value, inputs: Value) -> Value:
    """Even and odd bytes as 16-bit numbers, which every vector unit can multiply."""
    weights, inputs = weights.view(I16), inputs.view(I16)
    pairs = ((weights << 8 >> 8) * (inputs << 8 >> 8) + (weights >> 8) * (inputs >> 8)).view(I32)
    return sums + (pairs << 16 >> 16) + (pairs >> 16)


_AVX2 = ("avx2", "fma", "f16c", "bmi", "bmi2")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vnni")
_BF16 = (*_AVX512, "avx512bf16")
_ZEN = (*_BF16, "sse4a")  # only AMD has the last
INSTRUCTION_SETS = {  # the fastest first
    isa.name: isa
    for isa in (
        InstructionSet("avx512-zen", "x86_64", _ZEN, 16, 6, 4, _vnni, unsigned_weights=True, pairs=True),
        InstructionSet("avx512-bf16", "x86_64", _BF16, 16, 6, 4, _vnni, unsigned_weights=True),
        InstructionSet("avx512-vnni", "x86_64", _AVX512, 16, 6, 4, _vnni, unsigned_weights=True),
        InstructionSet("avx-vnni", "x86_64", (*_AVX2, "avxvnni"), 8, 6, 2, _vnni, unsigned_weights=True),
        InstructionSet("avx2", "x86_64", _AVX2, 8, 4, 2, _avx2),
        InstructionSet("arm-dot", "aarch64", ("dotprod",), 4, 6, 4, _arm),
        InstructionSet("portable", "", (), 4, 2, 4, _portable, converts_halves=False),
    )
}

target: ContextVar[InstructionSet] = ContextVar("target")  # the one that code is being emitted for


@functools.cache
def supported() -> tuple[str, ...]:
    """The instruction sets that this CPU has, the fastest first."""
    triple = llvm.get_process_triple().replace("arm64", "aarch64")
    if triple.startswith("aarch64-apple"):  # every Apple core has it, and LLVM lists no features there
        return ("arm-dot", "portable")
    try:
        features = llvm.get_host_cpu_features()
    except RuntimeError:
        return ("portable",)
    usable = (isa for isa in INSTRUCTION_SETS.values() if triple.startswith(isa.machine))
    return tuple(isa.name for isa in usable if all(features.get(feature) for feature in isa.features))


def chosen() -> InstructionSet:
    """The fastest instruction set of this CPU, or the one that HEEDFUL_ISA names."""
    name = os.environ.get("HEEDFUL_ISA") or supported()[0]
    if name not in supported():
        raise HeedfulError(f"HEEDFUL_ISA is {name!r}, but this CPU can run only: {', '.join(supported())}.")
    return INSTRUCTION_SETS[name]
