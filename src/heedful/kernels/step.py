"""A step: one kernel with its arguments. Calling a function marked `@kernel` describes a step and runs nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from heedful.kernels.compiler import ENTRY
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
Argument = int | float | np.ndarray | Late | Buffer | None


@dataclass(frozen=True)
class Step:
    body: Callable[..., None]
    fixed: dict[str, Any]  # these choose a variant, which is compiled on its own
    arguments: dict[str, Argument]

    @property
    def name(self) -> str:
        return f"{self.body.__name__} {sorted(self.fixed.items())}"

    def emit(self, module: ir.Module) -> None:
        function = ir.Function(module, KERNEL_TYPE, ENTRY)
        with inside(function):
            step, control, member, earlier_tasks = function.args
            team = Team(Pointer(step, I64), Pointer(control, I64), Value(member), Value(earlier_tasks))
            arguments: dict[str, Pointer | Value] = {}
            for index, (name, (wrapper, element)) in enumerate(runtime_parameters(self.body).items()):
                word = team.argument(index)
                if wrapper is Pointer:
                    arguments[name] = Pointer.at(word, element)
                else:
                    arguments[name] = word.to(I32).view(F32) if element == F32 else word
            self.body(team, **arguments, **self.fixed)
            builder().ret(team.task_total.raw)


def kernel(body: Callable[..., None]) -> Callable[..., Step]:
    """Parameters typed `Int`, `Floats` and so on are read at run time, and are zero if left out; others are fixed."""
    names = list(runtime_parameters(body))

    def describe(**given: Any) -> Step:
        arguments = {name: given.pop(name, None) for name in names}
        return Step(body, given, arguments)

    return describe
