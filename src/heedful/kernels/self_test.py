"""A check of the int8 product at its extremes, made once in each process before any result is trusted."""

import functools

import numpy as np

from heedful.errors import HeedfulError
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.linear import linear
from heedful.kernels.matrices import Matrix, Shape, panels
from heedful.kernels.memory import allocate
from heedful.kernels.program import Program
from heedful.kernels.quantising import BLOCK, GROUP, LIMIT, PAIRED_LIMIT, quantised_bytes
from heedful.kernels.step import ROWS, Buffer


def integer_product(x: np.ndarray, weights: np.ndarray, paired: bool = False) -> np.ndarray:
    """`x @ weights.T` by the kernel, for whole numbers up to ±127 and sizes that need no padding."""
    (rows, depth), columns = x.shape, len(weights)
    shape = Shape(depth, columns, storage="paired" if paired else "bytes")
    matrix = Matrix(shape, allocate(shape.bytes))
    matrix.weights[:] = panels(weights, paired)
    matrix.scales[:] = 1

    quantised = np.zeros((rows, quantised_bytes(depth)), np.int8)
    quarter = np.arange(depth) % BLOCK // (BLOCK // 4)
    quantised[:, :depth] = x + 128 * paired * (quarter == 0)
    surplus = x * np.where(paired & (quarter == 1), np.roll(x, BLOCK // 4, 1), 128)
    sums = np.add.reduceat(surplus, range(0, depth, GROUP), axis=1)
    notes = quantised[:, depth : depth + 8 * sums.shape[1]]
    notes.view(np.float32)[:, 0::2], notes.view(np.int32)[:, 1::2] = 1, -sums

    source, result = Buffer(quantised.shape[1]), Buffer(4 * columns)
    out = np.empty((rows, columns), np.float32)
    Program([linear(matrix, ROWS, source, result)], source, result).run(quantised.view(np.float32), {}, out)
    return out


def check_kernels(paired: bool = False) -> None:
    _check(chosen().name, paired)


@functools.cache
def _check(name: str, paired: bool) -> None:
    x, weights = (np.arange(rows * 192).reshape(rows, 192) * 37 % 255 - LIMIT for rows in (11, 128))
    for numbers in (x, weights):
        numbers[0], numbers[1] = LIMIT, -LIMIT
        numbers.clip(*((-PAIRED_LIMIT, PAIRED_LIMIT) if paired else (-LIMIT, LIMIT)), out=numbers)
    if not np.array_equal(integer_product(x, weights, paired), x @ weights.T):
        raise HeedfulError(
            f"The {name} kernels give wrong results on this CPU. Set HEEDFUL_ISA=portable, or use float32 precision."
        )
