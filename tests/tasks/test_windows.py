import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import LABELLERS, random_network, random_rows

from heedful.blocks.layout import Layout
from heedful.blocks.tokens import Tokens
from heedful.tasks.windows import cut_windows, label_scores, log_probabilities


@given(st.lists(st.integers(0, 200), max_size=6), st.integers(1, 40), st.integers(1, 40))
def test_every_token_is_read_with_context_on_both_sides(lengths, limit, size):
    inputs = Tokens(np.arange(sum(lengths)), Layout.of(lengths))
    windows = cut_windows(inputs, limit, size)
    layout = windows.tokens.layout
    assert layout.longest <= limit
    assert ((windows.counts == 1) == (inputs.layout.lengths <= limit)).all()
    assert (windows.tokens.ids[windows.central] == inputs.ids).all()
    assert (inputs.layout.rows[windows.tokens.ids] == Layout.of(windows.counts).rows[layout.rows]).all()

    before = layout.positions[windows.central]
    after = layout.lengths[layout.rows[windows.central]] - 1 - before
    available_after = inputs.layout.lengths[inputs.layout.rows] - 1 - inputs.layout.positions
    assert (before >= np.minimum(inputs.layout.positions, min(limit, size) // 8)).all()
    assert (after >= np.minimum(available_after, min(limit, size) // 8)).all()


@pytest.mark.parametrize("name", ["tagger-bert", "cls"])
def test_batches_come_back_in_the_order_given(name):
    network = random_network(LABELLERS[name])
    tokens = Tokens.of(random_rows(np.random.default_rng(0).integers(0, 90, 150)))
    torch.testing.assert_close(torch.from_numpy(label_scores(network, tokens)), network(tokens), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("labels", [2, 9, 77])
def test_probabilities_are_the_same_bits_alone_and_in_a_batch(labels):
    scores = torch.randn(37, labels, generator=torch.Generator().manual_seed(0)) * 30
    together = log_probabilities(scores.numpy())
    assert (together == np.concatenate([log_probabilities(row[None]) for row in scores.numpy()])).all()
    np.testing.assert_allclose(together, scores.log_softmax(1), atol=1e-4)
