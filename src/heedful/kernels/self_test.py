"""A check of the int8 product at its extremes, made once in each process before any result is trusted."""

import functools

import numpy as np

from heedful.errors import HeedfulError
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.linear import linear
from heedful.kernels.matrices import Matrix, Shape
from heedful.kernels.memory import allocate
from heedful.kernels.program import Program
from heedful.kernels.quantising import GROUP, LIMIT, quantised_bytes
from heedful.kernels.step import ROWS, Buffer
from heedful.kernels.tiles import PANEL, QUAD


def integer_product(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`x @ weights.T` by the kernel, for whole numbers up to ±127 and sizes that need no padding."""
    (rows, depth), columns = x.shape, len(weights)
    shape = Shape(depth, columns)
    matrix = Matrix(shape, allocate(shape.bytes))
    matrix.weights[:] = (weights + 128).reshape(-1, PANEL, depth // QUAD, QUAD).swapaxes(1, 2)
    matrix.scales[:] = 1

    quantised = np.zeros((rows, quantised_bytes(depth)), np.int8)
    quantised[:, :depth] = x
    sums = np.add.reduceat(x, range(0, depth, GROUP), axis=1)
    notes = quantised[:, depth : depth + 8 * sums.shape[1]]
    notes.view(np.float32)[:, 0::2], notes.view(np.int32)[:, 1::2] = 1, -128 * sums

    source, result = Buffer(quantised.shape[1]), Buffer(4 * columns)
    out = np.empty((rows, columns), np.float32)
    Program([linear(matrix, ROWS, source, result)], source, result).run(quantised.view(np.float32), {}, out)
    return out


def check_kernels() -> None:
    _check(chosen().name)


@functools.cache
def _check(name: str) -> None:
    x, weights = (np.arange(rows * 192).reshape(rows, 192) * 37 % 255 - LIMIT for rows in (11, 128))
    for numbers in (x, weights):
        numbers[0], numbers[1] = LIMIT, -LIMIT
    if not np.array_equal(integer_product(x, weights), x @ weights.T):
        raise HeedfulError(
            f"The {name} kernels give wrong results on this CPU. Set HEEDFUL_ISA=portable, or use float32 precision."
        )
