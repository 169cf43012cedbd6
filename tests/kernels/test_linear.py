"""The linear kernel on every instruction set that this CPU has."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heedful.blocks.leaves import ACTIVATIONS
from heedful.kernels.instruction_sets import supported
from heedful.kernels.linear import linear
from heedful.kernels.matrices import Expectation, Matrix, Shape
from heedful.kernels.memory import allocate
from heedful.kernels.program import Program
from heedful.kernels.quantising import padded, quantised_bytes
from heedful.kernels.rows import activate, normalise
from heedful.kernels.self_test import integer_product
from heedful.kernels.step import ROWS, Buffer


def apply(weight, bias, x, inputs=None, storage="bytes"):
    shape = Shape(weight.shape[1], len(weight), storage=storage)
    matrix = Matrix(shape, allocate(shape.bytes))
    matrix.pack(weight, bias, inputs or Expectation())
    source, small, result = Buffer(4 * shape.depth), Buffer(quantised_bytes(shape.depth)), Buffer(4 * shape.columns)
    quantise = normalise(
        rows=ROWS, width=shape.inputs, x=source, balance=matrix.balance, quantised=small,
        norm="none", stores=False, reader=storage,
    )  # fmt: skip
    steps = [quantise, linear(matrix, ROWS, small, result)]
    if storage == "floats":
        steps = [linear(matrix, ROWS, source, result)]
    out = torch.empty(len(x), len(weight))
    Program(steps, source, result).run(x.numpy(), {}, out.numpy())
    return out


def relative_error(result, exact):
    return float((result - exact).norm() / exact.norm())


@pytest.mark.parametrize("isa", supported())
def test_extremes_equal_an_integer_reference(isa, monkeypatch):
    monkeypatch.setenv("HEEDFUL_ISA", isa)
    generator = np.random.default_rng(0)
    for rows in [*range(1, 14), 25, 200]:
        for choices in ([127], [-127], [-127, 127], range(-127, 128)):
            x = generator.choice([-1, 1], (rows, 1)) * generator.choice(choices, (rows, 320))
            weights = generator.choice(choices, (128, 320))
            assert np.array_equal(integer_product(x, weights), x @ weights.T)


@given(rows=st.integers(1, 230), inputs=st.integers(1, 192), outputs=st.integers(1, 300), in_float=st.booleans())
def test_any_shape_is_near_the_float_product_and_each_row_stands_alone(rows, inputs, outputs, in_float):
    storage = "floats" if in_float else "bytes"
    torch.manual_seed(rows)
    weight, bias, x = torch.randn(outputs, inputs), torch.randn(outputs), torch.randn(rows, inputs)
    result = apply(weight, bias, x, storage=storage)
    bound = (1e-5 if in_float else 0.08) * x.norm(dim=1)[:, None] * weight.norm(dim=1) / inputs**0.5
    assert ((result - (x @ weight.T + bias)).abs() <= bound + 1e-5).all()
    assert torch.equal(apply(weight, bias, x[-1:], storage=storage), result[-1:])


def test_an_outlier_does_not_drown_its_neighbours():
    torch.manual_seed(0)
    weight, x = torch.randn(64, 192), torch.randn(20, 192)
    x[:, 5], weight[:, 5] = 100, 0
    assert relative_error(apply(weight, None, x), x @ weight.T) < 0.03


def test_a_known_mean_and_spread_cost_no_precision():
    torch.manual_seed(0)
    mean, spread = torch.randn(192) * 50, torch.logspace(-0.5, 1.5, 192)[torch.randperm(192)]
    weight, x = torch.randn(64, 192) / spread, torch.randn(20, 192) * spread + mean
    constant = mean @ weight.T
    assert relative_error(apply(weight, None, x, Expectation(mean, spread)) - constant, x @ weight.T - constant) < 0.015


def test_zeros_give_exactly_the_bias():
    bias = torch.arange(5.0)
    assert torch.equal(apply(torch.zeros(5, 7), bias, torch.zeros(1, 7))[0], bias)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_match_torch(name):
    x = torch.cat([torch.linspace(-12, 12, 994), torch.tensor([-1e9, -200, -60, 60, 200, 1e9])])[None]
    source, result, out = Buffer(4 * padded(1000)), Buffer(4 * padded(1000)), torch.empty_like(x)
    step = activate(rows=ROWS, width=1000, x=source, out=result, activation=name)
    Program([step], source, result).run(x.numpy(), {}, out.numpy())
    assert ((out - ACTIVATIONS[name](x.double())).abs() <= 3e-5 * x.abs().clamp(min=1)).all()


needs_pairing = pytest.mark.skipif("avx512-zen" not in supported(), reason="paired matrices need an AMD Zen 4 or later")


@needs_pairing
def test_paired_extremes_equal_an_integer_reference():
    generator, plain = np.random.default_rng(0), np.arange(320) % 64 >= 32
    for rows in [*range(1, 14), 25, 200]:
        for choices in ([1], [-1], [-1, 1], np.linspace(-1, 1, 255)):
            x = generator.choice([-1, 1], (rows, 1)) * generator.choice(choices, (rows, 320)) * np.where(plain, 127, 63)
            weights = generator.choice(choices, (128, 320)) * np.where(plain, 127, 64)
            x, weights = x.astype(int), weights.astype(int)
            assert np.array_equal(integer_product(x, weights, paired=True), x @ weights.T)


@needs_pairing
@given(rows=st.integers(1, 230), inputs=st.sampled_from([1, 50, 64, 300, 320]), outputs=st.integers(1, 600))
def test_a_paired_matrix_is_near_the_float_product_and_each_row_stands_alone(rows, inputs, outputs):
    torch.manual_seed(rows)
    weight, x = torch.randn(outputs, inputs), torch.randn(rows, inputs) + rows % 3
    result = apply(weight, None, x, storage="paired")
    bound = 0.16 * x.norm(dim=1)[:, None] * weight.norm(dim=1) / inputs**0.5
    assert ((result - x @ weight.T).abs() <= bound + 1e-5).all()
    assert torch.equal(apply(weight, None, x[-1:], storage="paired"), result[-1:])


def test_an_offset_that_all_features_share_does_not_drown_them():
    torch.manual_seed(0)
    weight, x = torch.randn(64, 192).sign(), torch.randn(20, 192) + 2
    assert relative_error(apply(weight, None, x), x @ weight.T) < 0.011
