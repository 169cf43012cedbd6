import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import WRITERS, random_network, random_rows

from heedful.blocks.cache import Slots
from heedful.blocks.padding import pad, unpad
from heedful.blocks.probe import Probe, Site
from heedful.blocks.tokens import Tokens

sequences = st.lists(st.lists(st.integers(0, 99), max_size=6), min_size=1, max_size=6)


def as_lists(ids, layout):
    return [ids[start:end].tolist() for start, end in zip(layout.starts, layout.ends, strict=True)]


@given(sequences, st.lists(st.integers(0, 9), max_size=2), st.lists(st.integers(0, 9), max_size=2))
def test_framing(rows, before, after):
    tokens = Tokens.of(rows)
    framed, inner = tokens.framed(before, after)
    assert as_lists(framed.ids, framed.layout) == [before + row + after for row in rows]
    assert framed.ids[inner].tolist() == tokens.ids.tolist()


@given(sequences)
def test_padding_comes_off_again(rows):
    tokens = Tokens.of(rows)
    padded = pad(torch.from_numpy(tokens.ids), tokens.layout)
    assert [padded[i, : len(row)].tolist() for i, row in enumerate(rows)] == rows
    assert unpad(padded, tokens.layout).tolist() == tokens.ids.tolist()


@given(st.integers(0, 1000))
def test_slots_behave_like_lists_and_reuse_their_memory(seed):
    generator, slots, rows = np.random.default_rng(seed), Slots(), []
    for _ in range(60):
        slots.add_rows(1)
        lengths = generator.integers(0, 20, len(rows) + 1)
        new = [generator.integers(0, 1000, length).tolist() for length in lengths]
        slots.extend(lengths)
        slots.write("values", torch.from_numpy(Tokens.of(new).ids))
        rows = [row + more for row, more in zip([*rows, []], new, strict=True)]
        kept = generator.integers(0, len(rows), 3)
        slots.select(kept)
        rows = [rows[index] for index in kept]
        assert as_lists(*slots.read("values")) == rows
    assert slots.capacity <= 2 * 4 * 20 * 60


def test_a_probe_records_and_switches_a_head_off():
    network, tokens = random_network(WRITERS["decoder"]), Tokens.of(random_rows([5]))
    probe = Probe({Site("decoder", 1, "self", "messages"): lambda messages: messages * torch.tensor([[0], [1]])})
    edited = network(tokens, probe=probe)
    [weights] = probe.records[Site("decoder", 0, "self", "weights")]
    torch.testing.assert_close(weights.sum(-1), torch.ones(1, 2, 5))
    assert not weights.triu(1).any()
    assert not torch.allclose(edited, network(tokens))
    network.stack.layers[1].attention.out.weight.data[:, :6] = 0
    torch.testing.assert_close(edited, network(tokens))


def test_one_row_is_read_without_a_copy_and_later_rows_leave_that_view_alone():
    slots = Slots()
    slots.add_rows(1)
    slots.extend(np.array([5]))
    slots.write("values", torch.arange(5))
    view, _ = slots.read("values")
    assert view.data_ptr() == slots.stores["values"].data_ptr()
    for _ in range(20):  # the first slots are given out again
        slots.select(np.zeros(0, np.int64))
        slots.add_rows(1)
        slots.extend(np.array([30]))
        slots.write("values", torch.full((30,), -1))
    assert view.tolist() == [0, 1, 2, 3, 4]
