"""Loops, branches and functions in emitted code. Python's own `for` and `if` run while emitting, and so unroll."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar, get_args

from llvmlite import ir

from heedful.kernels.language.values import (
    ADDRESS,
    VOID,
    Index,
    Pointer,
    Value,
    Variable,
    builder,
    current_builder,
    value,
)

Case = TypeVar("Case", bound=int)


@contextmanager
def while_(condition: Callable[[], Value]) -> Iterator[None]:
    test, body, after = (builder().append_basic_block(name) for name in ("test", "body", "after"))
    builder().branch(test)
    builder().position_at_end(test)
    builder().cbranch(condition().raw, body, after)
    builder().position_at_end(body)
    yield
    builder().branch(test)
    builder().position_at_end(after)


def loop(start: Index, stop: Index, step: Index = 1) -> Iterator[Value]:
    """`for i in loop(...)` is `range` at run time: the Python body runs once, to emit the loop's."""
    index = Variable(start)
    with while_(lambda: index < stop):
        yield index.get()
        index += step


def when(condition: Value) -> AbstractContextManager[Any]:
    return builder().if_then(condition.raw)


def cases(chosen: Value, options: Iterable[Case]) -> Iterator[Case]:
    """Emit the body once for each option, as a Python number; only the one that equals `chosen` runs."""
    after = builder().append_basic_block("after")
    switch = builder().switch(chosen.raw, after)
    for option in options:
        block = builder().append_basic_block("case")
        switch.add_case(option, block)
        builder().position_at_end(block)
        yield option
        builder().branch(after)
    builder().position_at_end(after)


@contextmanager
def inside(function: ir.Function) -> Iterator[None]:
    """Emit the body of `function`. The caller emits its return."""
    function.attributes.add("nounwind")
    entry, start = function.append_basic_block("entry"), function.append_basic_block("start")
    ir.IRBuilder(entry).branch(start)  # the entry block is left to variables
    token = current_builder.set(ir.IRBuilder(start))
    try:
        yield
    finally:
        current_builder.reset(token)


def runtime_parameters(body: Callable[..., Any]) -> dict[str, tuple[type, ir.Type]]:
    """The parameters annotated `Int`, `Floats` and so on: for each, `Value` or `Pointer`, and the element's type."""
    parameters = inspect.signature(body).parameters.values()
    return {p.name: get_args(p.annotation) for p in parameters if hasattr(p.annotation, "__metadata__")}


def subroutine(body: Callable[..., None]) -> Callable[..., None]:
    """Emit `body` once as a function with registers of its own. Keyword arguments are fixed while emitting."""
    parameters = list(runtime_parameters(body).values())

    @functools.wraps(body)
    def emit_call(*arguments: Pointer | Index, **fixed: Any) -> None:
        module, name = builder().module, ".".join([body.__name__, *map(str, fixed.values())])
        if name not in module.globals:
            kinds = [ADDRESS if wrapper is Pointer else element for wrapper, element in parameters]
            function = ir.Function(module, ir.FunctionType(VOID, kinds), name)
            function.linkage = "internal"
            function.attributes.add("noinline")
            with inside(function):
                pairs = zip(function.args, parameters, strict=True)
                body(*(Pointer(raw, of) if kind is Pointer else Value(raw) for raw, (kind, of) in pairs), **fixed)
                builder().ret_void()
        builder().call(module.globals[name], [(a if isinstance(a, Pointer) else value(a)).raw for a in arguments])

    return emit_call
