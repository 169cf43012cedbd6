"""From a recording to kernel steps, with as much as possible fused into each."""

from typing import Any

import numpy as np

from heedful.inference.int8.leaves import Int8Activation, Int8Heads, Int8Linear, Int8Norm
from heedful.inference.int8.tape import Symbol
from heedful.kernels.attention.steps import cross_attention, remember_source, self_attention
from heedful.kernels.linear import linear
from heedful.kernels.matrices import Matrix
from heedful.kernels.program import Program
from heedful.kernels.quantising import padded, quantised_bytes
from heedful.kernels.rows import activate, gather, normalise
from heedful.kernels.sparse import listed_bytes
from heedful.kernels.step import ROWS, Buffer, Late, Step


def _floats(width: int) -> Buffer:
    return Buffer(4 * padded(width))


def _int8_matrix(symbol: Symbol | None) -> Matrix | None:
    operation = symbol and symbol.operation
    return (
        operation.matrix if isinstance(operation, Int8Linear) and operation.matrix.shape.storage != "floats" else None
    )


def _late(*names: str, prefix: str = "") -> dict[str, Late]:
    return {name: Late(prefix + name) for name in names}


class Fusion:
    """With `keeps`, all that follows the last attention is done for the wanted rows only."""

    def __init__(self, tape: list[Symbol], cached: bool = False, keeps: bool = False) -> None:
        self.tape, self.cached, self.rows = tape, cached, ROWS
        self.steps: list[Step] = []
        self.source = _floats(tape[0].width)
        self.floats = {tape[0]: self.source}
        self.quantised: dict[Symbol, Buffer] = {}  # by the linear layer that reads it
        self.done = {tape[0]}

        mixing = [symbol for symbol in tape if isinstance(symbol.operation, Int8Heads) or symbol is tape[0]]
        self.last_for_all = mixing[-1] if keeps else None
        for symbol in tape:
            if symbol not in self.done:
                self._emit(symbol)
                self.done.add(symbol)
            if symbol is self.last_for_all:
                self._keep_wanted_rows()
        self.result = self.floats.get(tape[-1])

    def program(self) -> Program:
        return Program(self.steps, self.source, self.result)

    def _emit(self, symbol: Symbol) -> None:
        match symbol.operation:
            case Int8Linear() as leaf:
                self._linear(symbol, leaf.matrix)
            case Int8Norm() as leaf:
                self._norm(symbol, leaf)
            case Int8Heads() as leaf:
                self._attention(symbol, leaf)
            case Int8Activation(gated=False) as leaf:
                x, out = self.floats[symbol.inputs[0]], self._result(symbol)
                self.steps.append(activate(rows=self.rows, width=symbol.width, x=x, out=out, activation=leaf.name))
            case other:
                raise TypeError(f"{other} has a kernel only where it follows a linear layer")

    def _result(self, symbol: Symbol) -> Buffer:
        self.floats[symbol] = _floats(symbol.width)
        return self.floats[symbol]

    def _bytes_for(self, reader: Symbol) -> Buffer:
        matrix = _int8_matrix(reader)
        size = listed_bytes if matrix and matrix.shape.storage == "sparse" else quantised_bytes
        self.quantised[reader] = Buffer(size(padded(reader.inputs[0].width)))
        return self.quantised[reader]

    def _quantising(self, reader: Symbol | None) -> dict[str, Any]:
        """The arguments that have `normalise` quantise its result for this linear layer."""
        if reader is None or (matrix := _int8_matrix(reader)) is None:
            return {"reader": None}
        return {"reader": matrix.shape.storage, "balance": matrix.balance, "quantised": self._bytes_for(reader)}

    def _linear(self, symbol: Symbol, matrix: Matrix) -> None:
        source = symbol.inputs[0]
        if _int8_matrix(symbol) and symbol not in self.quantised:
            rows = {"rows": self.rows, "width": source.width, "x": self.floats[source]}
            self.steps.append(normalise(**rows, norm="none", stores=False, **self._quantising(symbol)))
        x = self.quantised[symbol] if symbol in self.quantised else self.floats[source]

        activation, residual = "none", None
        if (reader := symbol.only_reader) and isinstance(reader.operation, Int8Activation):
            symbol, activation = reader, reader.operation.name
            self.done.add(symbol)
        if (reader := symbol.only_reader) and reader.operation == "add":
            residual = self.floats[next(other for other in reader.inputs if other is not symbol)]
            symbol = reader
            self.done.add(symbol)
        next_matrix = _int8_matrix(reader := symbol.only_reader)
        out = self._bytes_for(reader) if reader and next_matrix else self._result(symbol)
        self.steps.append(linear(matrix, self.rows, x, out, activation, residual, next_matrix))

    def _norm(self, symbol: Symbol, norm: Int8Norm) -> None:
        reader = next(filter(_int8_matrix, symbol.readers), None)
        stores = symbol.readers != [reader]
        self.steps.append(
            normalise(
                rows=self.rows, width=norm.width, x=self.floats[symbol.inputs[0]], norm=norm.kind, affine=norm.affine,
                epsilon=norm.epsilon, stores=stores, out=self._result(symbol) if stores else None,
                **self._quantising(reader),
            )
        )  # fmt: skip

    def _attention(self, symbol: Symbol, heads: Int8Heads) -> None:
        common = {"x": self.floats[symbol.inputs[0]], "layer": heads.place.layer, "form": heads.form}
        if symbol.width == 0:
            self.steps.append(remember_source(rows=ROWS, **common, **_late("store", "slot_stride", "slots")))
            return
        common |= {"out": self._result(symbol), **_late("sequences", "starts", "lengths")}
        memory = ("store", "slot_stride", "table", "table_stride")
        if heads.crosses:
            self.steps.append(cross_attention(**common, **_late("source_lengths"), **_late(*memory, prefix="source_")))
        else:
            own = _late("pasts", "positions", "reach", *(memory if self.cached else ()))
            is_last = symbol is self.last_for_all
            needed = Late("needed") if is_last else np.ones(1, np.bool_)
            self.steps.append(self_attention(**common, **own, needed=needed, needed_stride=is_last, cached=self.cached))

    def _keep_wanted_rows(self) -> None:
        self.rows = Late("kept")
        for symbol, x in list(self.floats.items()):
            if symbol is self.tape[-1] or not self.done.issuperset(symbol.readers):
                out = self._result(symbol)
                self.steps.append(gather(rows=self.rows, width=symbol.width, x=x, wanted=Late("wanted"), out=out))
