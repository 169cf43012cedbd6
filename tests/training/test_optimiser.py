import copy

import pytest
import torch
from torch import nn

from heedful.blocks.leaves import Embedding, Linear
from heedful.training.optimiser import Optimiser, orthogonalise
from heedful.training.settings import Recipe
from heedful.training.updates import Updates

each_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


def make(kind, dtype=torch.float32):
    torch.manual_seed(0)
    master = nn.ModuleList([Embedding(701, 25, 1), Linear(25, 70, True), Linear(25, 70, False), Linear(70, 25, False)])
    rates = {name: 0.5 if "bias" in name else 1 for name, _ in master.named_parameters()}
    return Optimiser(master, copy.deepcopy(master).to(dtype), Recipe(100, 0.01, kind), rates)


def give_gradients(optimiser, seed, size=1.0):
    generator = torch.Generator().manual_seed(seed)
    for parameter in optimiser.working.values():
        parameter.grad = (torch.randn(parameter.shape, generator=generator) * size).to(parameter.dtype)


@each_dtype
def test_adam_is_torchs_adamw_after_clipping(dtype):
    optimiser = make("adam", dtype)
    twins = {name: nn.Parameter(weights.clone()) for name, weights in optimiser.masters.items()}
    groups = [
        {"params": [twin], "lr": 0.01 * optimiser.rates[name], "weight_decay": 0.1 * (twin.ndim == 2)}
        for name, twin in twins.items()
    ]
    reference = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    for seed, size in enumerate([1, 1e-3, 1e-8, 5]):
        give_gradients(optimiser, seed, size)
        for name, twin in twins.items():
            twin.grad = optimiser.working[name].grad.float().clone()
        nn.utils.clip_grad_norm_(twins.values(), 1)
        reference.step()
        assert optimiser.step(1)
    for name, twin in twins.items():
        torch.testing.assert_close(optimiser.masters[name], twin.detach(), atol=1e-6, rtol=1e-5)
        assert torch.equal(optimiser.working[name], optimiser.masters[name].to(dtype))


@each_dtype
@pytest.mark.parametrize("kind", ["muon", "adam"])
def test_the_kernels_do_what_torch_does_on_other_devices(kind, dtype):
    fused, plain = make(kind, dtype), make(kind, dtype)
    plain.updates = Updates()
    for optimiser in (fused, plain):
        for seed, size in enumerate([1, 1e-3, 1]):
            give_gradients(optimiser, seed, size)
            optimiser.step(0.5)
    torch.testing.assert_close(fused.state, plain.state)
    torch.testing.assert_close(fused.masters, plain.masters, atol=1e-5 if dtype == torch.float32 else 5e-4, rtol=0)
    for optimiser in (fused, plain):
        assert all(torch.equal(optimiser.working[name], x.to(dtype)) for name, x in optimiser.masters.items())


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_a_gradient_that_is_not_finite_changes_nothing(bad):
    optimiser = make("muon", torch.bfloat16)
    before = copy.deepcopy((optimiser.masters, optimiser.state))
    give_gradients(optimiser, 0)
    optimiser.working["0.weight"].grad[-1, -1] = bad
    assert not optimiser.step(1)
    torch.testing.assert_close((optimiser.masters, optimiser.state), before, atol=0, rtol=0)
    assert all(parameter.grad is None for parameter in optimiser.working.values())


@each_dtype
@pytest.mark.parametrize("shape", [(40, 121), (121, 40), (64, 64)])
@pytest.mark.parametrize("size", [1e-5, 1, 100])
def test_orthogonalising_keeps_the_directions_and_evens_their_lengths(dtype, shape, size):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(3, *shape), full_matrices=False)
    x = left * torch.logspace(0, -2, min(shape)) * size @ right
    lengths = (left.mT @ orthogonalise(x.to(dtype)).float() @ right.mT).diagonal(dim1=1, dim2=2)
    assert 0.6 < lengths.min() < lengths.max() < 1.2


@each_dtype
@pytest.mark.parametrize("size", [0, 1e-25, 1e-12, 1e-9, 1e-7, 1e-3, 1])
def test_no_update_is_long_even_from_one_direction_or_none(dtype, size):
    torch.manual_seed(0)
    x = torch.randn(50, 48, 1) @ torch.randn(50, 1, 96) * size
    assert torch.linalg.matrix_norm(orthogonalise(x.to(dtype)).float(), 2).max() < 1.3
