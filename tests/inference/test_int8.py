"""The int8 copy is near the float network, and a row's result never depends on how it is run."""

import gc
import io
import multiprocessing
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pytest
import torch
from tiny import LABELLERS, LLAMA, MODERN, T5, TRANSLATORS, WRITERS, random_network, random_rows, writer
from torch.testing import assert_close

from heedful.blocks.cache import Cache
from heedful.blocks.probe import Probe
from heedful.blocks.tokens import Tokens
from heedful.errors import HeedfulError
from heedful.inference.int8.copy import int8_copy, packed_weights
from heedful.inference.int8.packing import SPARSE_FROM
from heedful.kernels import program
from heedful.kernels.instruction_sets import supported

WIDE = replace(LLAMA, width=130, head_width=64, hidden=300, activation="silu", context=700, layers=1)
SPARSE = replace(T5, width=100, hidden=SPARSE_FROM + 70, activation="relu", bias=True, context=700)
LARGE = {"wide": writer("decoder", None, WIDE), "sparse": writer("decoder", None, SPARSE)}
if "avx512-zen" in supported():
    LARGE["paired"] = LARGE["wide"]
CONFIGS = WRITERS | LABELLERS | LARGE
LENGTHS = [5, 1, 40, 17]
everything = pytest.mark.parametrize("name", CONFIGS)
writers = pytest.mark.parametrize("name", [*WRITERS, *LARGE])
pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


@cache
def networks(name):
    exact = random_network(CONFIGS[name])
    return exact, int8_copy(exact, paired=name == "paired")


def float_copy(network, ending="", paired=False):
    """An int8 copy that keeps these matrices in float, so that the other kernels can be held to a tight bound."""
    kept = {module for name, module in network.named_modules() if name.endswith(ending)}
    with patch("heedful.inference.int8.copy._kept_in_float", return_value=kept):
        return int8_copy(network, paired=paired)


def scores(name, network, lengths=LENGTHS, rows=slice(None)):
    targets, sources = (Tokens.of(random_rows(lengths, seed)[rows]) for seed in (0, 1))
    result = network(targets, sources) if name in TRANSLATORS else network(targets)
    return (result if name in LABELLERS else network.head(result)).log_softmax(-1)


def started(name, network, rows):
    """A cache that has read three tokens of each of these rows."""
    state, sources = Cache(), random_rows([3, 20, 1, 9], seed=1)
    network.join(state, Tokens.of([sources[row] if name in TRANSLATORS else [] for row in rows]))
    step(network, state, [[5 + row, 6, 7] for row in rows])
    return state


def step(network, state, rows):
    tokens = Tokens.of(rows)
    return network.step(state, tokens.ids, tokens.layout.lengths).split([len(row) for row in rows])


@everything
def test_int8_is_near_float(name):
    exact, quantised = (scores(name, network) for network in networks(name))
    assert (exact.exp() * (exact - quantised)).sum(-1).mean() < (0.03 if name == "paired" else 0.01)
    assert type(networks(name)[1]) is type(networks(name)[0])


@everything
def test_with_float_matrices_all_other_kernels_equal_float(name):
    exact, _ = networks(name)
    assert_close(scores(name, float_copy(exact)), scores(name, exact), atol=5e-3, rtol=0)


@writers
def test_cached_steps_equal_float(name):
    exact, rows, results = networks(name)[0], random_rows([1, 0, 35, 2]), []
    for network in (exact, float_copy(exact)):
        state = started(name, network, range(4))
        step(network, state, rows)
        state.select(np.array([2, 2, 0]))
        results.append(torch.cat(step(network, state, [[3], [4], [5]])))
    assert_close(*results, atol=0.02, rtol=0)


@everything
def test_a_row_is_the_same_alone_and_in_a_batch(name):
    network, lengths = networks(name)[1], LENGTHS * 12  # more tokens than go through at once
    alone = [scores(name, network, lengths, slice(row, row + 1)) for row in range(len(lengths))]
    assert torch.equal(scores(name, network, lengths), torch.cat(alone))


@writers
def test_a_draft_in_a_batch_is_the_same_as_single_steps_alone(name):
    network, rows = networks(name)[1], random_rows([2, 0, 19, 1])
    together = step(network, started(name, network, range(4)), rows)[2]
    state = started(name, network, [2])
    assert torch.equal(together, torch.cat([step(network, state, [[token]])[0] for token in rows[2]]))


@writers
def test_a_step_of_many_rows_is_the_same_as_each_alone(name):
    network, rows = networks(name)[1], [0, 1, 2, 3] * 40
    together = step(network, started(name, network, rows), [[9]] * len(rows))
    alone = [step(network, started(name, network, [row]), [[9]])[0] for row in range(4)]
    assert torch.equal(torch.cat(together), torch.cat(alone * 40))


def test_only_the_product_after_a_wide_relu_is_sparse():
    def sparse(name):
        return [step.body.__name__ for step in networks(name)[1].stack.replay.program().steps].count("sparse_linear")

    assert (sparse("sparse"), sparse("wide"), sparse("decoder")) == (SPARSE.layers, 0, 0)


@pytest.mark.skipif("paired" not in LARGE, reason="needs an AMD Zen 4 or later")
@pytest.mark.parametrize(("readout", "head_width"), [("mean", 64), ("last", 64), ("mean", 32), ("last", 96)])
def test_attention_in_bfloat16_is_near_float_at_any_length(readout, head_width):
    exact = random_network(replace(LABELLERS["mean"], encoder=replace(WIDE, head_width=head_width), readout=readout))
    tokens = Tokens.of(random_rows([*range(1, 36), 63, 200]))
    states = [network.encoder(tokens).states for network in (exact, float_copy(exact, paired=True))]
    assert 0 < ((states[0] - states[1]).norm(dim=1) / states[0].norm(dim=1)).max() < 0.03


@pytest.mark.parametrize("name", [*LARGE, "transformer-t5", "transformer-bart", "tagger-bert"])
def test_what_earlier_runs_left_in_the_workspace_changes_no_bit(name):
    network, lengths = networks(name)[1], [1, 2, 15, 16, 17, 31, 33, 49]
    expected = scores(name, network, lengths)
    program._workspace.bytes[:] = 0xFF  # NaN in every format
    assert torch.equal(scores(name, network, lengths), expected)


@pytest.mark.parametrize("name", LARGE)
def test_later_tokens_change_no_bit_of_earlier_ones(name):
    network, [row] = networks(name)[1], random_rows([50])
    assert torch.equal(network(Tokens.of([row]))[:23], network(Tokens.of([row[:23]])))


@pytest.mark.parametrize("wanted", [[1193, 0, 500, 500, 989, 299], [7], []])
def test_wanted_tokens_in_any_order(wanted):
    network, tokens = networks("wide")[1], Tokens.of(random_rows([300, 0, 690, 4, 200]))
    wanted, results = np.array(wanted, np.int64), []
    for choice in (None, wanted):
        state = Cache()
        state.add_rows(len(tokens))
        results.append(network.step(state, tokens.ids, tokens.layout.lengths, choice))
    assert torch.equal(results[0][wanted], results[1])


@pytest.mark.parametrize("token", [-1, 2])
def test_a_wanted_token_that_is_not_there_is_refused(token):
    network = networks("wide")[1]
    with pytest.raises(IndexError):
        network.step(started("wide", network, [0]), np.array([3, 4]), np.array([2]), np.array([token]))


def test_a_store_that_grows_keeps_its_keys(monkeypatch):
    network, [row] = networks("wide")[1], random_rows([600])
    expected = step(network, started("wide", network, [0]), [row])[0]
    monkeypatch.setattr("heedful.kernels.memory.RESERVED_BYTES", 0)
    state = started("wide", network, [0])
    assert torch.equal(torch.cat([step(network, state, [row[i : i + 200]])[0] for i in (0, 200, 400)]), expected)


def test_an_empty_source_sends_no_message():
    exact, target = random_network(replace(WRITERS["transformer"], after=())), Tokens.of([[3, 4]])
    states = float_copy(exact)(target, Tokens.of([[]]))
    for layer in exact.stack.layers:
        layer.cross.out.weight.zero_()
    assert_close(states, exact(target, Tokens.of([[6]])), atol=5e-3, rtol=0)


@pytest.mark.parametrize("threads", [1, 3, 7])
@pytest.mark.parametrize("name", LARGE)
def test_the_number_of_threads_changes_no_bit(name, threads, monkeypatch):
    network = networks(name)[1]
    expected = scores(name, network, [300, 9, 250])
    monkeypatch.setattr(program, "thread_count", lambda: threads)
    assert torch.equal(scores(name, network, [300, 9, 250]), expected)


@pytest.mark.parametrize("isa", supported()[1:])
@pytest.mark.parametrize("name", ["wide", "sparse"])
def test_instruction_sets_agree(name, isa, monkeypatch):
    def run():
        network = float_copy(networks(name)[0], ".out")
        state = started(name, network, range(4))
        return network.head.best(torch.cat(step(network, state, random_rows(LENGTHS))), 1, True)[0]

    expected = run()
    monkeypatch.setenv("HEEDFUL_ISA", isa)
    if isa == "portable":  # which may round a product before adding it
        assert (run() - expected).abs().mean() < 0.02
    else:
        assert torch.equal(run(), expected)


@pytest.mark.parametrize("count", [1, 5, 70, 280, 999])
@pytest.mark.parametrize("normalise", [False, True])
def test_best_equals_sorting_all_scores(count, normalise):
    head, states = networks("decoder-textbook")[1].head, torch.linspace(-9, 9, 140).sin().view(7, 20)
    expected = (head(states).log_softmax(-1) if normalise else head(states)).topk(min(count, 300))
    best, ids = head.best(states, count, normalise)
    assert torch.equal(ids, expected.indices)
    assert_close(best, expected.values, atol=1e-4, rtol=0)


def test_packed_weights_are_read_back_without_the_float_matrices():
    (_, first), hollow = networks("transformer"), random_network(WRITERS["transformer"])
    for name, parameter in hollow.named_parameters():
        if "table" not in name:
            parameter.fill_(torch.nan)
    packed = packed_weights(first).tobytes()
    assert torch.equal(
        scores("transformer", int8_copy(hollow, packed=io.BytesIO(packed))), scores("transformer", first)
    )
    for damaged in (packed[:-1], packed + b"!"):
        with pytest.raises(HeedfulError, match="packed weights"):
            int8_copy(hollow, packed=io.BytesIO(damaged))


def test_the_original_is_neither_changed_nor_kept():
    exact = random_network(writer("decoder", None, MODERN))
    before = scores("decoder", exact)
    copy = int8_copy(exact)
    assert torch.equal(scores("decoder", exact), before)
    matrices = [weakref.ref(parameter) for name, parameter in exact.named_parameters() if "inputs" not in name]
    del exact
    gc.collect()
    assert not any(matrix() is not None for matrix in matrices)
    assert scores("decoder", copy).isfinite().all()


def test_a_probe_is_refused():
    with pytest.raises(TypeError, match="float network"):
        networks("decoder")[1](Tokens.of([[3]]), probe=Probe())


def test_calls_from_several_threads():
    network = networks("wide")[1]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda length: scores("wide", network, [length]), range(30, 70)))
    assert all(torch.equal(result, scores("wide", network, [len(result)])) for result in results)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_forked_child_runs_after_its_parent_has():
    network = networks("wide")[1]
    expected = scores("wide", network, [400])

    def compare():
        assert torch.equal(scores("wide", network, [400]), expected)

    child = multiprocessing.get_context("fork").Process(target=compare, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
