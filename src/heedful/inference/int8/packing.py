"""All of a network's matrices in one block of memory, in the order in which a pass reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from heedful.inference.int8.leaves import Int8Activation, Int8Heads, Int8Linear, Int8Norm
from heedful.inference.int8.tape import Symbol
from heedful.kernels.matrices import Expectation, Matrix, Shape

SPARSE_FROM = 2048  # units of a ReLU layer


@dataclass
class Unpacked:
    """A matrix's float weights, and what is known of its place in the network."""

    name: str
    weight: Tensor
    bias: Tensor | None
    factor: float = 1.0
    scores_vocabulary: bool = False
    gated: bool = False
    sparse: bool = False
    inputs: Expectation = field(default_factory=Expectation)


class Packing:
    def __init__(self, paired: bool) -> None:
        self.paired = paired
        self.matrices: dict[Int8Linear, Unpacked] = {}

    def add(self, unpacked: Unpacked, precise: bool) -> Int8Linear:
        leaf = Int8Linear(unpacked.weight.shape[1], len(unpacked.weight), precise)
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
                if like_t5 and isinstance(before.operation, Int8Activation) and after and after.operation == "add":
                    unpacked.sparse = before.operation.name == "relu" and before.width >= SPARSE_FROM
                if after and isinstance(after.operation, Int8Activation):
                    unpacked.gated = after.operation.gated

    def shape_of(self, leaf: Int8Linear) -> Shape:
        gated, sparse = self.matrices[leaf].gated, self.matrices[leaf].sparse and not leaf.precise
        paired = self.paired and not (sparse or leaf.precise)
        return Shape(leaf.inputs, leaf.outputs // 2 if gated else leaf.outputs, gated, leaf.precise, sparse, paired)

    @property
    def bytes(self) -> int:
        return sum(self.shape_of(leaf).bytes for leaf in self.matrices)

    def lay_out(self, memory: NDArray[np.uint8]) -> None:
        start = 0
        for leaf in self.matrices:
            leaf.matrix = Matrix(self.shape_of(leaf), memory[start:])
            start += leaf.matrix.shape.bytes

    def pack(self, measured: Mapping[str, Expectation]) -> None:
        for leaf, unpacked in self.matrices.items():
            # Softmax ignores what all the scores share, and without it they round far better.
            centred = unpacked.scores_vocabulary
            inputs = unpacked.inputs if unpacked.sparse else measured.get(unpacked.name, unpacked.inputs)
            leaf.matrix.pack(unpacked.weight, unpacked.bias, inputs, unpacked.factor, centred)
            if unpacked.scores_vocabulary:
                leaf.matrix.biases[leaf.outputs :] = -np.inf
