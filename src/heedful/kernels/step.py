"""A step: one kernel with its arguments. Calling a function marked `@kernel` describes a step and runs nothing."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from torch import Tensor

from heedful.kernels.compiler import ENTRY, address_of
from heedful.kernels.instruction_sets import InstructionSet
from heedful.kernels.language.control import inside, runtime_parameters
from heedful.kernels.language.values import F32, I32, I64, Pointer, Value, builder
from heedful.kernels.team import KERNEL_TYPE, Team


@dataclass(frozen=True)
class Late:
    """An argument that is given, by name, each time the program runs."""

    name: str


@dataclass(frozen=True, eq=False)
class Buffer:
    """Working memory with `row_bytes` for each row. A program lends it a place for as long as steps use it."""

    row_bytes: int


ROWS = Late("rows")
_NO_BYTES = ctypes.c_char * 0


def address(array: np.ndarray) -> int:
    """Several times as quick as `array.ctypes.data`, and it refuses an array with gaps."""
    return ctypes.addressof(_NO_BYTES.from_buffer(array))  # type: ignore[arg-type, unused-ignore]


def word(argument: Tensor | np.ndarray | float | None) -> int:
    """An argument as the 64 bits that a kernel reads."""
    if isinstance(argument, float):
        return ctypes.c_int32.from_buffer(ctypes.c_float(argument)).value
    if isinstance(argument, Tensor):
        return argument.data_ptr()
    return address(argument) if isinstance(argument, np.ndarray) else argument or 0


@dataclass(frozen=True)
class Step:
    body: Callable[..., None]
    fixed: dict[str, Any]  # these choose a variant, which is compiled on its own
    arguments: dict[str, Any]  # numbers, arrays and None; in a program, `Late` and `Buffer` too

    def address(self, isa: InstructionSet) -> int:
        """Where its variant's machine code is."""
        return _variant(isa, self.body, *self.fixed.items())

    def emit(self, module: ir.Module) -> None:
        function = ir.Function(module, KERNEL_TYPE, ENTRY)
        with inside(function):
            step, control, member, earlier_tasks = function.args
            team = Team(Pointer(step, I64), Pointer(control, I64), Value(member), Value(earlier_tasks))
            arguments: dict[str, Pointer | Value] = {}
            for index, (name, (wrapper, element)) in enumerate(runtime_parameters(self.body).items()):
                bits = team.argument(index)
                if wrapper is Pointer:
                    arguments[name] = Pointer.at(bits, element)
                else:
                    arguments[name] = bits.to(I32).view(F32) if element == F32 else bits
            self.body(team, **arguments, **self.fixed)
            builder().ret(team.task_total.raw)


@functools.cache
def _variant(isa: InstructionSet, body: Callable[..., None], *fixed: tuple[str, Any]) -> int:
    return address_of(f"{body.__module__}.{body.__name__} {sorted(fixed)}", Step(body, dict(fixed), {}).emit, isa)


def kernel(body: Callable[..., None]) -> Callable[..., Step]:
    """Parameters typed `Int`, `Floats` and so on are read at run time, and are zero if left out; others are fixed."""
    names = list(runtime_parameters(body))

    def describe(**given: Any) -> Step:
        arguments = {name: given.pop(name, None) for name in names}
        return Step(body, given, arguments)

    return describe
