"""Numbers, vectors and pointers whose operators emit instructions instead of computing.

Nothing is ever reassociated, so the order of a sum is the order in which it is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Annotated, Any

from llvmlite import ir

LANES = 16  # on every CPU: LLVM splits a vector over narrower registers, and sums keep their order

BOOL, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F16, F32, ADDRESS, VOID = ir.HalfType(), ir.FloatType(), ir.IntType(8).as_pointer(), ir.VoidType()

current_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")
builder = current_builder.get


def vector_of(element: ir.Type, lanes: int = LANES) -> ir.VectorType:
    return ir.VectorType(element, lanes)


def element_of(kind: ir.Type) -> ir.Type:
    return getattr(kind, "element", kind)


def constant(number: Any, kind: ir.Type) -> Value:
    """A number as `kind`, in every lane if that is a vector; or a list with a number for each lane."""
    if isinstance(kind, ir.VectorType) and not isinstance(number, list):
        number = [number] * kind.count
    return Value(ir.Constant(kind, number))


def value(operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else constant(operand, F32 if isinstance(operand, float) else I64)


def alike(*operands: Operand) -> list[Value]:
    """The operands in one type: Python numbers become constants, and scalars fill vectors."""
    kinds = [operand.kind for operand in operands if isinstance(operand, Value)] or [value(operands[0]).kind]
    kind = next((kind for kind in kinds if isinstance(kind, ir.VectorType)), kinds[0])
    return [_as_kind(operand, kind) for operand in operands]


def _as_kind(operand: Operand, kind: ir.Type) -> Value:
    if not isinstance(operand, Value):
        return constant(operand, kind)
    return operand if operand.kind == kind else operand.to(element_of(kind)).splat(kind.count)


def call(name: str, result: ir.Type, *arguments: Value) -> Value:
    """Call one of LLVM's intrinsics."""
    module = builder().module
    signature = ir.FunctionType(result, [argument.kind for argument in arguments])
    function = module.globals.get(name) or ir.Function(module, signature, name)
    return Value(builder().call(function, [argument.raw for argument in arguments]))


def suffix(kind: ir.Type) -> str:
    """How an intrinsic's name spells a type."""
    return (f"v{kind.count}" if isinstance(kind, ir.VectorType) else "") + element_of(kind).intrinsic_name


def _arithmetic(integer: str, real: str = "", reflected: bool = False) -> Callable[[Value, Operand], Value]:
    def operate(self: Value, other: Operand) -> Value:
        left, right = alike(other, self) if reflected else alike(self, other)
        return Value(getattr(builder(), real if left.is_real else integer)(left.raw, right.raw))

    return operate


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def compare(self: Value, other: Operand) -> Value:
        left, right = alike(self, other)
        emit = builder().fcmp_ordered if left.is_real else builder().icmp_signed
        return Value(emit(sign, left.raw, right.raw))

    return compare


class Value:
    """A scalar or a vector in the code being emitted. Division of integers is for those that are not negative."""

    def __init__(self, raw: ir.Value) -> None:
        self._raw, self.kind = raw, raw.type

    @property
    def raw(self) -> ir.Value:
        return self._raw

    @property
    def is_real(self) -> bool:
        return not isinstance(element_of(self.kind), ir.IntType)

    __add__, __radd__ = _arithmetic("add", "fadd"), _arithmetic("add", "fadd", reflected=True)
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reflected=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic("udiv"), _arithmetic("udiv", reflected=True)
    __mod__, __lshift__, __rshift__ = _arithmetic("urem"), _arithmetic("shl"), _arithmetic("ashr")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("This value is known only when the kernel runs; branch on it with `when`.")

    def to(self, element: ir.Type) -> Value:
        """Convert each lane, as a C cast would."""
        source = element_of(self.kind)
        kind = vector_of(element, self.kind.count) if isinstance(self.kind, ir.VectorType) else element
        if source == element:
            return Value(self.raw)
        if self.is_real:
            conversion = {F32: "fpext", F16: "fptrunc"}.get(element, "fptosi")
        elif element == F32:
            conversion = "sitofp"
        else:
            conversion = "sext" if element.width > source.width else "trunc"
        return Value(getattr(builder(), conversion)(self.raw, kind))

    def view(self, element: ir.Type) -> Value:
        """The same bits, read as lanes of `element`."""
        if isinstance(self.kind, ir.VectorType):
            element = vector_of(element, self.kind.count * _bits(self.kind.element) // _bits(element))
        return Value(builder().bitcast(self.raw, element))

    def splat(self, lanes: int = LANES) -> Value:
        empty = ir.Constant(vector_of(self.kind, lanes), None)
        return Value(builder().insert_element(empty, self.raw, I32(0))).shuffle([0] * lanes)

    def shuffle(self, lanes: Iterable[int], other: Value | None = None) -> Value:
        """Pick lanes from this vector followed by `other`."""
        order = list(lanes)
        second = self if other is None else other
        return Value(builder().shuffle_vector(self.raw, second.raw, ir.Constant(vector_of(I32, len(order)), order)))

    def lane(self, index: int) -> Value:
        return Value(builder().extract_element(self.raw, I32(index)))


Operand = Value | int | float
Index = Value | int


def _bits(element: ir.Type) -> int:
    return {F16: 16, F32: 32}.get(element) or element.width


def _on_stack(kind: ir.Type) -> ir.Value:
    entry = ir.IRBuilder()
    entry.position_at_start(builder().function.entry_basic_block)
    return entry.alloca(kind)


class Variable(Value):
    """A value that loops and branches may change. LLVM keeps it in a register."""

    def __init__(self, initial: Operand) -> None:
        self.kind = value(initial).kind
        self._cell = _on_stack(self.kind)
        self.set(initial)

    @property
    def raw(self) -> ir.Value:
        return builder().load(self._cell)

    def get(self) -> Value:
        """What it holds now, whatever is set later."""
        return Value(self.raw)

    def set(self, operand: Operand) -> None:
        builder().store(_as_kind(operand, self.kind).raw, self._cell)

    def __iadd__(self, operand: Operand) -> Variable:
        self.set(self + operand)
        return self


class Pointer:
    """The address of an array of `element`. Indexing reads or writes one; `load` and `store` move a vector."""

    def __init__(self, raw: ir.Value, element: ir.Type) -> None:
        self.raw, self.element = raw, element

    @staticmethod
    def at(address: Value, element: ir.Type) -> Pointer:
        return Pointer(builder().inttoptr(address.raw, ADDRESS), element)

    @staticmethod
    def on_stack(count: int, element: ir.Type = F32) -> Pointer:
        array = _on_stack(ir.ArrayType(element, count))
        array.align = 64
        return Pointer(builder().bitcast(array, ADDRESS), element)

    def view(self, element: ir.Type) -> Pointer:
        return Pointer(self.raw, element)

    def typed(self, kind: ir.Type) -> ir.Value:
        return builder().bitcast(self.raw, kind.as_pointer())

    def __add__(self, offset: Index) -> Pointer:
        return Pointer(builder().gep(self.raw, [value(offset * (_bits(self.element) // 8)).raw]), self.element)

    def __getitem__(self, index: Index) -> Value:
        """One element; an integer is widened to 64 bits."""
        loaded = Value(builder().load((self + index).typed(self.element)))
        return loaded if loaded.is_real else loaded.to(I64)

    def __setitem__(self, index: Index, operand: Operand) -> None:
        builder().store(value(operand).to(self.element).raw, (self + index).typed(self.element))

    def load(self, index: Index = 0, lanes: int = LANES) -> Value:
        return Value(builder().load((self + index).typed(vector_of(self.element, lanes)), align=1))

    def store(self, index: Index, vector: Value) -> None:
        builder().store(vector.raw, (self + index).typed(vector.kind), align=1)

    def prefetch(self, index: Index = 0) -> None:
        """Ask for a cache line early. Any address will do."""
        read, keep, data = (constant(number, I32) for number in (0, 3, 1))
        call("llvm.prefetch.p0", VOID, Value((self + index).raw), read, keep, data)


# The types of a kernel's parameters.
Int = Annotated[Value, I64]
Float = Annotated[Value, F32]
Bytes = Annotated[Pointer, I8]
Halves = Annotated[Pointer, I16]
Ints = Annotated[Pointer, I32]
Longs = Annotated[Pointer, I64]
Floats = Annotated[Pointer, F32]
