"""Running a few steps on tensors' own memory. Unlike a `Program`, nothing is kept: shapes change with each batch."""

from array import array
from functools import lru_cache

import torch
from torch import Tensor

from heedful.kernels import team
from heedful.kernels.compiler import address_of
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.language.vectors import round_up
from heedful.kernels.launch import YIELD_ADDRESS, launch, turn
from heedful.kernels.memory import allocate
from heedful.kernels.step import Step, word
from heedful.kernels.threads import thread_count

_USUAL_SCRATCH = 1 << 20  # bytes for each thread
_FORMATS = (torch.float32, torch.bfloat16)


def suits(x: Tensor) -> bool:
    """Whether the kernels can work on this tensor."""
    return x.is_cpu and x.dtype in _FORMATS and x.numel() > 0


def run(*steps: Step, scratch_floats: int = 0) -> None:
    """Run the steps in order. Each thread gets `scratch_floats` of its own."""
    isa, threads = chosen(), thread_count()
    words = array("q", bytes(8 * (team.CLAIMS + team.SPACING * threads)))
    table = 8 * len(words)
    with turn:
        for step in steps:
            arguments = [x if type(x) is int else word(x) for x in step.arguments.values()]
            words.fromlist([step.address(isa), *[0] * (team.ARGUMENTS - 1), *arguments])
            words.frombytes(bytes(8 * (team.STEP_WORDS - team.ARGUMENTS - len(arguments))))
        base, share = words.buffer_info()[0], max(_USUAL_SCRATCH, round_up(4 * scratch_floats, _USUAL_SCRATCH))
        settings = base + table, len(steps), threads, _scratch(threads * share).data_ptr(), share, YIELD_ADDRESS
        words[: len(settings)] = array("q", settings)
        launch(address_of("replay", team.emit_replay, isa), base, threads)


@lru_cache(4)
def _scratch(size: int) -> Tensor:
    """The same memory every time, so that it is still in each core's cache."""
    return torch.from_numpy(allocate(size))
