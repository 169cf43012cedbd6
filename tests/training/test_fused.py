"""Each fused layer against its plain one in float64, gradients too."""

import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from heedful.blocks.config import StackConfig
from heedful.blocks.context import Context, Source
from heedful.blocks.heads import CrossHeads, SelfHeads
from heedful.blocks.layout import Layout
from heedful.blocks.leaves import ACTIVATIONS, Activation, Dropout, Linear, Norm
from heedful.blocks.probe import Place, Probe
from heedful.blocks.stack import Stack
from heedful.kernels.instruction_sets import supported
from heedful.kernels.training.products import add_product, product
from heedful.training.fused.swapping import fuse

TOLERANCES = {torch.float32: 2e-4, torch.bfloat16: 1e-2}
CONFIG = StackConfig(vocabulary=10, width=40, layers=2, heads=4, head_width=10, hidden=56, context=64)
PLACE = Place("decoder", 0, "self")
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES)
seeded = settings(max_examples=25, deadline=None, derandomize=True)


def assert_near(found, expected, tolerance):
    assert found.shape == expected.shape
    assert (found.double() - expected).norm() <= tolerance * expected.norm() + 1e-6


def outcome(module, call, inputs, dtype):
    inputs = [x.detach().to(dtype).requires_grad_() for x in inputs]
    out = call(module.to(dtype), *inputs)
    of_out = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16().to(dtype)
    return [out, *torch.autograd.grad(out, [*inputs, *module.parameters()], of_out)]


def compare(module, shapes, dtype, call=lambda module, x: module(x), slack=1):
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data = (torch.randn_like(parameter) * parameter.shape[-1] ** -0.5 + (parameter.ndim == 1)).to(dtype)
    inputs = [(torch.randn(shape) + 0.3).to(dtype) for shape in shapes]
    fused = outcome(fuse(copy.deepcopy(module)), call, inputs, dtype)
    for found, expected in zip(fused, outcome(module, call, inputs, torch.float64), strict=True):
        assert_near(found, expected, slack * TOLERANCES[dtype])


@each_dtype
@seeded
@given(st.integers(1, 700), st.integers(1, 420), st.integers(1, 300), st.booleans(), st.booleans())
def test_products_of_any_shape_and_order(dtype, rows, depth, columns, left_transposed, right_transposed):
    torch.manual_seed(0)
    left = torch.randn(depth, rows).to(dtype).T if left_transposed else torch.randn(rows, depth).to(dtype)
    right = torch.randn(columns, depth).to(dtype).T if right_transposed else torch.randn(depth, columns).to(dtype)
    bias, expected = torch.randn(columns).to(dtype), left.double() @ right.double()
    guarded = torch.full((rows + 1, columns), 7.0).to(dtype)
    assert_near(product(left, right, bias, out=guarded[:-1]), expected + bias, TOLERANCES[dtype] / 2)
    assert (guarded[-1] == 7).all()
    total = torch.ones(rows, columns)
    add_product(total, left, right)
    assert_near(total, expected + 1, TOLERANCES[dtype] / 2)


@each_dtype
@pytest.mark.parametrize("bias", [False, True])
def test_linear(dtype, bias):
    compare(Linear(70, 33, bias), [(101, 70)], dtype)


@each_dtype
@pytest.mark.parametrize("centred", [False, True])
@pytest.mark.parametrize("weights", [False, True])
def test_norm(dtype, centred, weights):
    for width in (5, 48, 70):
        compare(Norm(width, centred, weights, 1e-5), [(67, width)], dtype)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.parametrize(("dtype", "gated"), [(torch.float32, False), (torch.float32, True), (torch.bfloat16, True)])
def test_activation(dtype, name, gated):
    compare(Activation(name, gated), [(37, 42)], dtype, lambda module, x: module(x * 4))


@each_dtype
@pytest.mark.parametrize(("head_width", "qk_norm"), [(10, True), (32, False)])
@seeded
@given(st.lists(st.integers(0, 50), max_size=4), st.booleans(), st.booleans(), st.sampled_from([1, 2, 4]))
def test_self_attention(dtype, head_width, qk_norm, lengths, causal, rotary, shared_heads):
    options = {"head_width": head_width, "qk_norm": qk_norm, "shared_heads": shared_heads}
    config = replace(CONFIG, positions="rotary" if rotary else "none", **options)
    context = Context(Layout.of([3, *lengths]))
    shape = (3 + sum(lengths), (config.heads + 2 * config.kv_heads) * head_width)
    compare(SelfHeads(config, PLACE, causal, None), [shape], dtype, lambda module, x: module(x, context))


@each_dtype
@seeded
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 40)), max_size=4))
def test_cross_attention(dtype, lengths):
    own, source = (Layout.of(side) for side in zip((2, 5), *lengths, strict=True))
    config = replace(CONFIG, qk_norm=True, shared_heads=2, positions="rotary")

    def call(module, queries, keys_values):
        return module(queries, keys_values, Context(own, Source(keys_values, source)))

    compare(CrossHeads(config, PLACE), [(len(own.rows), 40), (len(source.rows), 40)], dtype, call)


def decode(stack, x, source, probe=None):
    return stack(x, Context(Layout.of([20, 1, 9]), Source(source, Layout.of([4, 18, 3])), probe=probe))


@pytest.mark.parametrize("isa", supported())
@each_dtype
def test_a_stack_on_every_instruction_set(isa, dtype, monkeypatch):
    monkeypatch.setenv("HEEDFUL_ISA", isa)
    config = replace(CONFIG, qk_norm=True, positions="rotary", activation="silu", gated=True, norm_weights=True)
    compare(Stack(config, "decoder", True, 24), [(30, 40), (25, 24)], dtype, decode, slack=5)


def test_relative_positions_and_probes_keep_working():
    compare(
        Stack(replace(CONFIG, positions="relative"), "decoder", True, 24), [(30, 40), (25, 24)], torch.float32, decode
    )
    probe = Probe()
    decode(fuse(Stack(CONFIG, "decoder", True, 24)), torch.randn(30, 40), torch.randn(25, 24), probe)
    assert sum(site.tensor == "weights" for site in probe.records) == 4


@each_dtype
def test_dropout_is_seeded_and_independent_and_its_gradient_has_the_same_mask(dtype):
    dropout, x = fuse(Dropout(0.2)), torch.ones(1000, 203, dtype=dtype, requires_grad=True)
    torch.manual_seed(0)
    first, second = dropout(x), dropout(x)
    torch.manual_seed(0)
    assert torch.equal(dropout(x), first)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    assert first.unique().tolist() == [0, 1.25]
    lost = first == 0
    assert lost.float().mean() == pytest.approx(0.2, abs=0.004)
    for other in (second == 0, lost.roll(1, 0), lost.roll(1, 1), lost.roll(16, 1)):
        assert (lost & other).float().mean() == pytest.approx(0.04, abs=0.002)
    assert dropout.eval()(x) is x
