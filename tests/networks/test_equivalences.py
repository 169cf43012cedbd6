"""Different ways of running a network give the same result, for every architecture."""

import numpy as np
import pytest
import torch
from tiny import LABELLERS, TRANSLATORS, WRITERS, random_network, random_rows
from torch.testing import assert_close

from heedful.blocks.cache import Cache
from heedful.blocks.probe import Probe
from heedful.blocks.tokens import Tokens

TOLERANCE = {"atol": 2e-4, "rtol": 2e-4}
TARGETS, SOURCES = random_rows([5, 1, 9, 4], seed=1), random_rows([3, 7, 2, 6], seed=2)
everything = pytest.mark.parametrize("name", WRITERS | LABELLERS)
writers = pytest.mark.parametrize("name", WRITERS)


def network_named(name):
    return random_network((WRITERS | LABELLERS)[name])


def run(name, network, targets, sources, probe=None):
    if name in TRANSLATORS:
        return network(Tokens.of(targets), Tokens.of(sources), probe=probe)
    return network(Tokens.of(targets), probe=probe)


def join(name, network, cache, sources):
    network.join(cache, Tokens.of(sources if name in TRANSLATORS else [[] for _ in sources]))


def step(network, cache, rows):
    tokens = Tokens.of(rows)
    return network.step(cache, tokens.ids, tokens.layout.lengths).split([len(row) for row in rows])


@everything
@pytest.mark.parametrize("lengths", [[5, 1, 9, 4], [2] * 20 + [30] + [1] * 20])
def test_batched_equals_alone(name, lengths):
    network, targets, sources = network_named(name), random_rows(lengths), random_rows(lengths, seed=3)
    alone = [run(name, network, [target], [source]) for target, source in zip(targets, sources, strict=True)]
    assert_close(run(name, network, targets, sources), torch.cat(alone), **TOLERANCE)


@everything
def test_fused_equals_explicit_with_gradients(name):
    network, results = network_named(name), []
    for probe in (None, Probe()):
        output = run(name, network, TARGETS, SOURCES, probe)
        gradients = torch.autograd.grad(output.sin().sum(), list(network.parameters()), allow_unused=True)
        results.append([output, *(gradient for gradient in gradients if gradient is not None)])
    assert_close(*results, **TOLERANCE)


@everything
def test_batched_gradients_are_the_sum_of_each_rows(name):
    network = network_named(name)
    run(name, network, TARGETS, SOURCES).sin().sum().backward()
    together = {key: p.grad for key, p in network.named_parameters() if p.grad is not None}
    network.zero_grad()
    for target, source in zip(TARGETS, SOURCES, strict=True):
        run(name, network, [target], [source]).sin().sum().backward()
    assert_close(together, {key: network.get_parameter(key).grad for key in together}, **TOLERANCE)


@writers
@torch.no_grad()
def test_cached_equals_uncached(name):
    network, cache = network_named(name), Cache()
    join(name, network, cache, SOURCES)
    cuts = [(0, 2), (2, 3), (3, 4), (4, 9)]  # a prompt, single steps, a chunk; short rows get nothing
    steps = [step(network, cache, [target[start:end] for target in TARGETS]) for start, end in cuts]
    cached = torch.cat([states for row in zip(*steps, strict=True) for states in row])
    assert_close(cached, run(name, network, TARGETS, SOURCES), **TOLERANCE)


@writers
@torch.no_grad()
def test_rows_that_join_fork_leave_and_rewind_equal_alone(name):
    network, cache = network_named(name), Cache()
    first, second = TARGETS[2], TARGETS[0]
    join(name, network, cache, [SOURCES[1], SOURCES[2]])
    step(network, cache, [[7, 8], first[:3]])
    join(name, network, cache, [SOURCES[0]])
    step(network, cache, [[9], [first[3], 5, 6], second[:2]])
    cache.rewind(np.array([0, 2, 0]))
    cache.select(np.array([2, 1, 1]))
    states = step(network, cache, [second[2:], [11], first[4:]])
    assert_close(states[0], run(name, network, [second], [SOURCES[0]])[2:], **TOLERANCE)
    assert_close(states[2], run(name, network, [first], [SOURCES[2]])[4:], **TOLERANCE)


@writers
def test_later_tokens_change_nothing(name):
    network, target = network_named(name), TARGETS[2]
    original, changed = (run(name, network, [row], SOURCES[:1]) for row in (target, [*target[:5], 3, 4, 5, 6]))
    assert_close(original[:5], changed[:5])
    assert not torch.allclose(original[5], changed[5])


@pytest.mark.parametrize("name", TRANSLATORS)
def test_the_source_reaches_every_target_position(name):
    network = network_named(name)
    one, other = (run(name, network, TARGETS[:1], [source]) for source in SOURCES[:2])
    assert ((one - other).abs().amax(1) > 1e-4).all()
