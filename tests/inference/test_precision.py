import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from published import ENGLISH, publish
from safetensors.torch import load_file, save_file
from tiny import LABELLERS, WRITERS, random_network

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.folder import save
from heedful.checkpoints.opening import open_checkpoint
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError
from heedful.inference import precision
from heedful.inference.int8 import choosing, fidelity, packed_cache
from heedful.inference.int8.copy import int8_copy
from heedful.inference.int8.table_on_disk import TableOnDisk
from heedful.inference.precision import load, prepare
from heedful.kernels.instruction_sets import supported

CONFIGS = WRITERS | LABELLERS
FAMILIES = ["gpt2", "llama", "flan-t5", "marian", "bert-tag"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "WORTH_CACHING", 0)
    monkeypatch.setattr(packed_cache, "cache_root", lambda: tmp_path / "cache")
    return tmp_path / "cache" / "weights"


@pytest.fixture
def folder(tmp_path):
    publish("gpt2", tmp_path / "model")
    return tmp_path / "model"


@torch.no_grad()
def scores(checkpoint):
    network, tokens = checkpoint.network, Tokens.of(checkpoint.tokenizer.encode(ENGLISH))
    if network.config.decoder is None:
        return network(tokens).log_softmax(-1)
    return network.head(network(tokens, None if network.config.kind in ("decoder", "window") else tokens)).log_softmax(
        -1
    )


def is_int8(checkpoint):
    return hasattr(checkpoint.network, "packed")


@pytest.mark.parametrize("name", FAMILIES)
def test_a_warm_start_reads_no_float_weights_and_gives_the_same_bits(name, cache, tmp_path, monkeypatch):
    publish(name, tmp_path / "model")
    exact = open_checkpoint(tmp_path / "model")
    uncached, cold = prepare(exact, "int8"), load(tmp_path / "model", "int8")
    monkeypatch.delattr(Stored, "read")
    warm = load(tmp_path / "model", "int8")
    assert torch.equal(scores(warm), scores(cold)) and torch.equal(scores(warm), scores(uncached))
    assert (scores(warm).exp() - scores(exact).exp()).abs().sum(-1).mean() < 0.1


@pytest.mark.parametrize("chosen", ["auto", "int8", "bfloat16", "float32"])
def test_preparing_leaves_the_original_alone(chosen, folder):
    original = open_checkpoint(folder)
    before = scores(original)
    original.network.train()
    ready = prepare(original, chosen, "cpu")
    assert original.network.training and all(weights.requires_grad for weights in original.network.parameters())
    assert is_int8(ready) == (chosen in ("auto", "int8"))
    torch.testing.assert_close(scores(ready), before, atol=0.1, rtol=0)
    assert torch.equal(scores(replace(original, network=original.network.eval())), before)


def test_changed_weights_replace_their_entry(folder, cache):
    before = scores(load(folder, device="cpu"))
    tensors = {name: tensor * 0.9 for name, tensor in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "model.safetensors")
    after = scores(load(folder, device="cpu"))
    assert not torch.equal(after, before) and torch.equal(after, scores(prepare(open_checkpoint(folder), "int8")))
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize("damage", ["deleted", "cut", "zeroed"])
@pytest.mark.parametrize("name", ["matrices.bin", "floats.safetensors", "record.json"])
def test_a_damaged_entry_is_made_again(name, damage, folder, cache):
    expected = scores(load(folder, "int8"))
    [file] = cache.glob(f"*/{name}")
    content = file.read_bytes()
    file.unlink()
    if damage != "deleted":
        file.write_bytes(content[:-9] if damage == "cut" else bytes(len(content)))
    assert torch.equal(scores(load(folder, "int8")), expected)
    assert file.read_bytes() == content


@given(st.lists(st.lists(st.integers(0, 99), max_size=60), max_size=6))
def test_a_table_on_disk_gives_the_rows_of_the_table(tmp_path_factory, batches):
    path, table = tmp_path_factory.getbasetemp() / "table.bin", torch.arange(700.0).view(100, 7)
    table.numpy().tofile(path)
    on_disk = TableOnDisk(path, 100, 7)
    for ids in batches:
        assert torch.equal(on_disk(np.array(ids, np.int64)), table[ids])


def test_a_cut_table_is_made_again(folder, cache):
    expected = scores(load(folder, "int8"))
    next(cache.glob("*/inputs.table.bin")).write_bytes(bytes(96))
    assert torch.equal(scores(load(folder, "int8")), expected)


@pytest.mark.parametrize("name", CONFIGS)
def test_every_architecture_of_ours_comes_back_from_the_cache(name, folder, cache, tmp_path, monkeypatch):
    start = open_checkpoint(folder)
    labels = tuple("abcd")[: CONFIGS[name].labels]
    save(replace(start, network=random_network(CONFIGS[name]), labels=labels, origin={}), tmp_path / "ours")
    load(tmp_path / "ours", "int8")
    expected = scores(prepare(open_checkpoint(tmp_path / "ours"), "int8"))
    monkeypatch.delattr(Stored, "read")
    assert torch.equal(scores(load(tmp_path / "ours", "int8")), expected)


def test_a_cache_that_cannot_be_written_or_is_deleted_costs_only_time(folder, cache):
    running = load(folder, "int8")
    shutil.rmtree(cache.parent)
    cache.parent.write_text("a file where the folder should be")
    assert torch.equal(scores(load(folder, "int8")), scores(running))


@pytest.mark.parametrize("name", ["gpt2", "marian", "bert-tag"])
def test_a_model_that_fails_the_comparison_runs_in_float_with_a_note(name, cache, tmp_path, monkeypatch, capsys):
    publish(name, tmp_path / "model")
    monkeypatch.setattr(fidelity, "MOST_DIVERGENCE", 0)
    monkeypatch.setattr(fidelity, "MOST_SCORE_ERROR", 0)
    for _ in ("cold", "warm"):
        assert torch.equal(scores(load(tmp_path / "model", device="cpu")), scores(open_checkpoint(tmp_path / "model")))
        assert "runs in float32" in capsys.readouterr().err
    assert is_int8(load(tmp_path / "model", "int8"))


def test_the_comparison_sees_a_real_outlier(folder):
    """One huge hidden feature that the next matrix ignores does no harm in float, and drowns the others in int8."""
    checkpoint = open_checkpoint(folder)
    assert is_int8(prepare(checkpoint, device="cpu"))
    for layer in checkpoint.network.stack.layers:
        layer.mlp.up.weight.data[0] *= 1e7
        layer.mlp.down.weight.data[:, 0] = 0
    assert not is_int8(prepare(checkpoint, device="cpu"))


def test_a_classifier_with_one_score_passes_the_comparison(tmp_path):
    publish("bert-classify", tmp_path, {"id2label": {0: "spam"}, "problem_type": "multi_label_classification"})
    assert is_int8(load(tmp_path, device="cpu"))


def test_a_huge_feature_that_all_tokens_share_is_measured_and_taken_away(folder):
    checkpoint = open_checkpoint(folder)
    for layer in checkpoint.network.stack.layers:
        layer.mlp.up.bias.data[0], layer.mlp.down.weight.data[:, 0] = 1e5, 0
    assert fidelity.find_fault(checkpoint, int8_copy(checkpoint.network))
    assert is_int8(prepare(checkpoint, device="cpu"))


@pytest.mark.skipif("avx512-zen" not in supported(), reason="paired matrices need an AMD Zen 4 or later")
@pytest.mark.parametrize(
    ("name", "allowed", "paired"), [("gpt2", 1, True), ("gpt2", 0, False), ("marian", 1, False), ("bert-tag", 1, False)]
)
def test_only_a_model_with_precision_to_spare_is_paired(name, allowed, paired, cache, tmp_path, monkeypatch):
    publish(name, tmp_path / "model")
    monkeypatch.setenv("HEEDFUL_ISA", "avx512-zen")
    monkeypatch.setattr(choosing, "WORTH_PAIRING", 0)
    monkeypatch.setattr(fidelity, "PAIRED_DIVERGENCE", allowed)
    monkeypatch.setattr(fidelity, "PAIRED_ERROR_PER_BIT", allowed)
    uncached, _ = prepare(open_checkpoint(tmp_path / "model"), "int8"), load(tmp_path / "model", "int8")
    monkeypatch.delattr(Stored, "read")
    warm = load(tmp_path / "model", "int8")
    assert warm.network.paired == paired and torch.equal(scores(warm), scores(uncached))


@pytest.mark.skipif("avx512-zen" not in supported(), reason="paired matrices need an AMD Zen 4 or later")
def test_unlike_cpus_that_share_a_cache_both_start_warm(folder, cache, monkeypatch):
    for warm in (False, True):
        if warm:
            monkeypatch.delattr(Stored, "read")
        for isa in ("avx512-zen", "avx512-vnni"):
            monkeypatch.setenv("HEEDFUL_ISA", isa)
            assert is_int8(load(folder, "int8"))


@pytest.mark.parametrize(
    ("chosen", "device", "message"),
    [("int4", "cpu", "int4"), ("auto", "tpu", "tpu"), ("auto", "cuda:99", "not available"), ("int8", "cuda", "CPU")],
)
def test_a_wrong_precision_or_device_is_refused_before_any_reading(chosen, device, message):
    with pytest.raises(HeedfulError, match=message):
        load("no-such-model", chosen, device)
