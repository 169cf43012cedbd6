"""Running a few steps at once on tensors' own memory."""

import struct
from array import array
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from heedful.kernels import team
from heedful.kernels.compiler import address_of
from heedful.kernels.instruction_sets import INSTRUCTION_SETS, InstructionSet, chosen
from heedful.kernels.language.vectors import round_up
from heedful.kernels.launch import YIELD_ADDRESS, launch, thread_count, turn
from heedful.kernels.step import Step

_AVX512 = INSTRUCTION_SETS["avx512-vnni"]
AVX512_BF16 = replace(_AVX512, name="avx512-bf16", features=(*_AVX512.features, "avx512bf16"))
_HAS_BF16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
_FORMATS = (torch.float32, torch.bfloat16)

_addresses: dict[tuple[Any, ...], int] = {}


def suits(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor."""
    return x.is_cpu and x.dtype in _FORMATS and x.numel() > 0


def instruction_set() -> InstructionSet:
    isa = chosen()
    return AVX512_BF16 if isa is _AVX512 and _HAS_BF16 else isa


def run(*steps: Step, scratch_floats: int = 0) -> None:
    """Run the steps in order. Each thread gets `scratch_floats` of its own."""
    isa, threads = instruction_set(), thread_count()
    scratch_bytes = round_up(4 * scratch_floats, 2 * team.LINE)
    scratch = torch.empty(threads * scratch_bytes, dtype=torch.uint8) if scratch_floats else None
    first = team.CLAIMS + team.SPACING * threads
    words = array("q", bytes(8 * (first + team.STEP_WORDS * len(steps))))
    base = words.buffer_info()[0]
    control = base + 8 * first, len(steps), threads, _word(scratch), scratch_bytes, YIELD_ADDRESS
    words[: len(control)] = array("q", control)
    with turn:
        for index, step in enumerate(steps):
            start = first + index * team.STEP_WORDS
            words[start + team.KERNEL] = _address(step, isa)
            start += team.ARGUMENTS
            words[start : start + len(step.arguments)] = array("q", map(_word, step.arguments.values()))
        launch(address_of("replay", team.emit_replay, isa), base, threads)


def _address(step: Step, isa: InstructionSet) -> int:
    key = isa.name, step.body, *step.fixed.values()
    if key not in _addresses:
        _addresses[key] = address_of(f"{step.body.__module__}.{step.name}", step.emit, isa)
    return _addresses[key]


def _word(argument: Any) -> int:
    if type(argument) is int:
        return argument
    if isinstance(argument, float):
        return struct.unpack("i", array("f", [argument]))[0]
    return 0 if argument is None else argument.data_ptr()
