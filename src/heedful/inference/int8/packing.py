"""All of a network's matrices in one block of memory, in the order in which a pass reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from heedful.inference.int8.leaves import Int8Activation, Int8Heads, Int8Linear, Int8Norm
from heedful.inference.int8.tape import Symbol
from heedful.kernels.matrices import Expectation, Matrix, Shape
from heedful.kernels.quantising import Storage

SPARSE_FROM = 2048  # units of a ReLU layer


@dataclass
class Unpacked:
    """A matrix's float weights, and what is known of its place in the network."""

    name: str
    weight: Tensor
    bias: Tensor | None
    storage: Storage
    factor: float = 1.0
    scores_vocabulary: bool = False
    gated: bool = False
    inputs: Expectation = field(default_factory=Expectation)

    @property
    def shape(self) -> Shape:
        outputs, inputs = self.weight.shape
        return Shape(inputs, outputs // 2 if self.gated else outputs, self.gated, self.storage)


def _is_wide_relu(symbol: Symbol) -> bool:
    operation = symbol.operation
    return isinstance(operation, Int8Activation) and operation.name == "relu" and symbol.width >= SPARSE_FROM


class Packing:
    def __init__(self) -> None:
        self.matrices: dict[Int8Linear, Unpacked] = {}

    def add(self, unpacked: Unpacked) -> Int8Linear:
        leaf = Int8Linear(unpacked.weight.shape[1], len(unpacked.weight))
        self.matrices[leaf] = unpacked
        return leaf

    def learn_from(self, tape: list[Symbol], feeds_vocabulary: bool) -> None:
        """Note which matrices read a norm, which feed a gate, and which read mostly zeros.

        T5's ReLU layers leave about 95% of their units at zero. Other models' may leave under half, which is too few.
        """
        like_t5 = any(isinstance(symbol.operation, Int8Heads) and symbol.operation.form.relative for symbol in tape)
        if feeds_vocabulary and isinstance(last := tape[-1].operation, Int8Norm):
            for unpacked in self.matrices.values():
                if unpacked.scores_vocabulary:
                    unpacked.inputs = last.expectation
        for symbol in tape:
            if isinstance(symbol.operation, Int8Linear):
                unpacked, before, after = self.matrices[symbol.operation], symbol.inputs[0], symbol.only_reader
                if isinstance(before.operation, Int8Norm):
                    unpacked.inputs = before.operation.expectation
                if like_t5 and _is_wide_relu(before) and after and after.operation == "add":
                    unpacked.storage = "floats" if unpacked.storage == "floats" else "sparse"
                if after and isinstance(after.operation, Int8Activation):
                    unpacked.gated = after.operation.gated

    @property
    def bytes(self) -> int:
        return sum(unpacked.shape.bytes for unpacked in self.matrices.values())

    def lay_out(self, memory: NDArray[np.uint8]) -> None:
        start = 0
        for leaf, unpacked in self.matrices.items():
            leaf.matrix = Matrix(unpacked.shape, memory[start:])
            start += leaf.matrix.shape.bytes

    def pack(self, measured: Mapping[str, Expectation]) -> None:
        for leaf, unpacked in self.matrices.items():
            # Softmax ignores what all the scores share, and without it they round far better.
            centred = unpacked.scores_vocabulary
            inputs = unpacked.inputs if unpacked.storage == "sparse" else measured.get(unpacked.name, unpacked.inputs)
            leaf.matrix.pack(unpacked.weight, unpacked.bias, inputs, unpacked.factor, centred)
            if unpacked.scores_vocabulary:
                leaf.matrix.biases[leaf.outputs :] = -np.inf
