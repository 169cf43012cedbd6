"""Recording: a block's own `forward` runs once on symbols, and the leaves that it reaches are listed in order."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from torch import nn

from heedful.blocks.probe import Place

Operation = nn.Module | Literal["input", "add"]


@dataclass(eq=False, repr=False)
class Symbol:
    """Stands for `[tokens, width]` floats. A width of 0 marks a step that is run for its effect on the cache."""

    tape: list["Symbol"]
    operation: Operation
    inputs: tuple["Symbol", ...]
    width: int
    readers: list["Symbol"] = field(default_factory=list)

    def then(self, operation: Operation, width: int, *others: "Symbol") -> "Symbol":
        result = Symbol(self.tape, operation, (self, *others), width)
        self.tape.append(result)
        for symbol in result.inputs:
            symbol.readers.append(result)
        return result

    def __add__(self, other: "Symbol") -> "Symbol":
        return self.then("add", self.width, other)

    @property
    def only_reader(self) -> "Symbol | None":
        return self.readers[0] if len(self.readers) == 1 else None


class Recording:
    """The context of a recorded pass. It has no probe, and a source is always in the cache."""

    source = None

    def see(self, place: Place, name: str, symbol: Symbol) -> Symbol:
        return symbol

    def keep(self, symbol: Symbol) -> Symbol:
        """Fusing picks the wanted rows itself, as early as it can."""
        return symbol


def record(forward: Callable[[Any, Any], object], width: int) -> list[Symbol]:
    """What `forward(x, context)` does. The first symbol is `x`, and the last is the result."""
    tape: list[Symbol] = []
    tape.append(Symbol(tape, "input", (), width))
    forward(tape[0], Recording())
    return tape
