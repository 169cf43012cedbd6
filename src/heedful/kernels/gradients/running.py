"""Running a few steps at once on tensors' own memory."""

import struct
from array import array
from dataclasses import replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from heedful.kernels import team
from heedful.kernels.compiler import address_of
from heedful.kernels.instruction_sets import INSTRUCTION_SETS, InstructionSet, chosen
from heedful.kernels.language.vectors import round_up
from heedful.kernels.launch import YIELD_ADDRESS, launch, thread_count, turn
from heedful.kernels.memory import allocate
from heedful.kernels.step import Step

_AVX512 = INSTRUCTION_SETS["avx512-vnni"]
AVX512_BF16 = replace(_AVX512, name="avx512-bf16", features=(*_AVX512.features, "avx512bf16"))
_HAS_BF16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_USUAL_SCRATCH = 1 << 20  # bytes for each thread
_FORMATS = (torch.float32, torch.bfloat16)

_addresses: dict[tuple[Any, ...], int] = {}


def suits(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor."""
    return x.is_cpu and x.dtype in _FORMATS and x.numel() > 0


def instruction_set() -> InstructionSet:
    isa = chosen()
    return AVX512_BF16 if isa.name.startswith("avx512") and _HAS_BF16 else isa


def run(*steps: Step, scratch_floats: int = 0) -> None:
    """Run the steps in order. Each thread gets `scratch_floats` of its own."""
    isa, threads = instruction_set(), thread_count()
    words = array("q", bytes(8 * (team.CLAIMS + team.SPACING * threads)))
    table = 8 * len(words)
    with turn:
        for step in steps:
            arguments = [x if type(x) is int else _word(x) for x in step.arguments.values()]
            words.fromlist([_address(step, isa), *[0] * (team.ARGUMENTS - 1), *arguments])
            words.frombytes(bytes(8 * (team.STEP_WORDS - team.ARGUMENTS - len(arguments))))
        base, share = words.buffer_info()[0], max(_USUAL_SCRATCH, round_up(4 * scratch_floats, _USUAL_SCRATCH))
        words[: team.YIELD + 1] = array(
            "q", (base + table, len(steps), threads, _scratch(threads * share).data_ptr(), share, YIELD_ADDRESS)
        )
        launch(address_of("replay", team.emit_replay, isa), base, threads)


@lru_cache(4)
def _scratch(size: int) -> Tensor:
    """The same memory every time, so that it is still in each core's cache."""
    return torch.from_numpy(allocate(size))


def _address(step: Step, isa: InstructionSet) -> int:
    key = isa.name, step.body, *step.fixed.values()
    if (address := _addresses.get(key)) is None:
        address = _addresses[key] = address_of(f"{step.body.__module__}.{step.name}", step.emit, isa)
    return address


def _word(argument: Any) -> int:
    if isinstance(argument, float):
        return struct.unpack("i", array("f", [argument]))[0]
    return 0 if argument is None else argument.data_ptr()
