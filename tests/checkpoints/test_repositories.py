"""What real repositories hold, and what is refused."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import torch
from published import edit_json, publish
from safetensors.torch import load_file, save_file

from heedful.checkpoints.checkpoint import Decoding
from heedful.checkpoints.export import export
from heedful.checkpoints.opening import open_checkpoint
from heedful.errors import HeedfulError

COMMIT = "c0ffee".ljust(40, "0")


def assert_same_weights(first, second):
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict(), rtol=0, atol=0)


def edit_weights(folder, edit):
    tensors = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    edit(tensors)
    save_file(tensors, folder / "model.safetensors")


def test_shards_are_read_and_a_missing_one_is_named(tmp_path):
    publish("llama", tmp_path / "whole")
    publish("llama", tmp_path / "shards", max_shard_size="20KB")
    assert_same_weights(open_checkpoint(tmp_path / "shards"), open_checkpoint(tmp_path / "whole"))
    next((tmp_path / "shards").glob("model-00002-*")).unlink()
    with pytest.raises(HeedfulError, match=r"model-00002-.* is missing"):
        open_checkpoint(tmp_path / "shards")


@pytest.mark.parametrize("name", ["bert-masked", "t5", "marian"])
@pytest.mark.parametrize("zipped", [True, False])
def test_a_bin_of_tensors_is_read_with_its_copies_and_old_names(name, zipped, tmp_path):
    tensors = publish(name, tmp_path).state_dict()
    expected = open_checkpoint(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    tensors = {key.replace("LayerNorm.weight", "LayerNorm.gamma"): tensor for key, tensor in tensors.items()}
    torch.save(tensors, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=zipped)
    assert_same_weights(open_checkpoint(tmp_path), expected)


def test_a_bin_that_holds_code_is_refused_without_running_it(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    publish("gpt2", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save({"wte.weight": Touch()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(HeedfulError, match="more than tensors"):
        open_checkpoint(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_half_precision_weights_become_float32(tmp_path):
    publish("llama", tmp_path)
    edit_weights(tmp_path, lambda tensors: tensors.update({name: part.bfloat16() for name, part in tensors.items()}))
    assert {parameter.dtype for parameter in open_checkpoint(tmp_path).network.parameters()} == {torch.float32}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda tensors: tensors.pop("transformer.h.1.mlp.c_fc.bias"), r"lack the tensor h\.1\.mlp\.c_fc\.bias"),
        (lambda tensors: tensors.update(adapter=torch.ones(2)), "no place for: adapter"),
        (lambda tensors: tensors.update({"transformer.ln_f.bias": torch.ones(5)}), r"ln_f\.bias is \[5\]"),
        (lambda tensors: tensors.update({"transformer.ln_f.bias": torch.ones(24).char()}), "quantised"),
        (lambda tensors: tensors.update({"lm_head.weight": torch.ones(330, 24)}), "ties the tensor lm_head"),
    ],
)
def test_a_wrong_tensor_is_named(edit, message, tmp_path):
    publish("gpt2", tmp_path)
    edit_weights(tmp_path, edit)
    with pytest.raises(HeedfulError, match=message):
        open_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("name", "file", "changes", "message"),
    [
        ("gpt2", "config", {"model_type": "mamba"}, "mamba"),
        ("gpt2", "config", {"auto_map": {"AutoModel": "own.Model"}}, "auto_map"),
        ("gpt2", "config", {"scale_attn_by_inverse_layer_idx": True}, "scale_attn_by_inverse_layer_idx"),
        ("gpt2", "config", {"activation_function": "mish"}, "activation_function = 'mish'"),
        ("gpt2", "config", {"n_head": 0}, "damaged"),
        ("gpt2", "config", {"n_embd": -24}, "damaged"),
        ("gpt2", "config", {"vocab_size": 50}, "more tokens"),
        ("llama", "config", {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling"),
        ("llama", "config", {"rope_parameters": {"rope_type": "yarn"}}, "rope_type = 'yarn'"),
        ("llama", "config", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("bert-tag", "config", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("bert-tag", "config", {"architectures": ["BertForQuestionAnswering"]}, "BertForQuestionAnswering"),
        ("bert-tag", "tokenizer_config", {"tokenizer_class": "BertJapaneseTokenizer"}, "BertJapaneseTokenizer"),
        ("bert-classify", "config", {"problem_type": "regression"}, "problem_type"),
        ("bart", "config", {"architectures": ["BartForSequenceClassification"]}, "BartForSequenceClassification"),
        ("bart", "generation_config", {"num_beam_groups": 2}, "num_beam_groups"),
        ("bart", "generation_config", {"bad_words_ids": [[5, 6]]}, "bad_words_ids"),
        ("bart", "generation_config", {"early_stopping": "never"}, "early_stopping"),
        ("gpt2", "generation_config", {"guidance_scale": 2}, "guidance_scale"),
        ("llama", "config", {"rope_parameters": {"rope_theta": "high"}}, "damaged"),
        ("bart", "generation_config", {"max_length": "long"}, "damaged"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(name, file, changes, message, tmp_path):
    publish(name, tmp_path)
    edit_json(tmp_path / f"{file}.json", **changes)
    with pytest.raises(HeedfulError, match=message):
        open_checkpoint(tmp_path)


def test_generation_settings_are_read_from_either_file_and_exported(tmp_path):
    folder = tmp_path / "model"
    publish("bart", folder)
    settings = {"num_beams": 4, "max_length": 142, "min_length": 56, "forced_bos_token_id": 0, "forced_eos_token_id": 2}
    settings |= {"bad_words_ids": [[1], [2]], "suppress_tokens": [7], "length_penalty": 2.0, "early_stopping": True}
    expected = Decoding(4, max_tokens=141, min_tokens=55, forced_first=0, forced_last=2, banned=(1, 7))
    expected = Decoding(**vars(expected) | {"length_penalty": 2.0, "early_stopping": True})
    edit_json(folder / "generation_config.json", **settings)
    assert open_checkpoint(folder).decoding == expected
    (folder / "generation_config.json").unlink()
    edit_json(folder / "config.json", **settings)
    assert open_checkpoint(folder).decoding == expected
    export(open_checkpoint(folder), tmp_path / "exported")
    assert open_checkpoint(tmp_path / "exported").decoding == expected


def test_start_and_end_tokens_that_a_config_lacks_are_the_usual_ones(tmp_path):
    publish("gpt2", tmp_path / "gpt2", {"bos_token_id": 50256, "eos_token_id": 50256})
    gpt2 = open_checkpoint(tmp_path / "gpt2")
    assert gpt2.tokenizer.pieces([gpt2.network.config.start, *gpt2.network.config.ends]) == ["<|endoftext|>"] * 2
    publish("t5", tmp_path / "t5", {"decoder_start_token_id": None})
    assert open_checkpoint(tmp_path / "t5").network.config.start == 0


def test_a_config_in_berts_own_format_needs_no_model_type(tmp_path):
    publish("bert-masked", tmp_path)
    expected, settings = open_checkpoint(tmp_path), json.loads((tmp_path / "config.json").read_text())
    del settings["model_type"], settings["architectures"]
    (tmp_path / "config.json").write_text(json.dumps(settings))
    assert_same_weights(open_checkpoint(tmp_path), expected)


def test_a_prefix_that_tuning_dropped_is_not_exported(tmp_path):
    publish("t5", tmp_path / "model", {"prefix": "summarize: "})
    start = open_checkpoint(tmp_path / "model")
    export(replace(start, decoding=Decoding()), tmp_path / "exported")
    assert (start.decoding.prefix, open_checkpoint(tmp_path / "exported").decoding.prefix) == ("summarize: ", "")


def test_added_tokens_and_the_chat_template_are_kept(tmp_path):
    folder = tmp_path / "model"
    publish("llama", folder)
    added = {"301": {"content": "<|user|>", "special": True}, "300": {"content": "Heedful", "special": False}}
    templates = [{"name": "tools", "template": "no"}, {"name": "default", "template": "{{ eos_token }}"}]
    edit_json(folder / "tokenizer_config.json", added_tokens_decoder=added, chat_template=templates)
    export(open_checkpoint(folder), tmp_path / "exported")
    for checkpoint in map(open_checkpoint, (folder, tmp_path / "exported")):
        assert checkpoint.tokenizer.encode(["Heedful<|user|>"], special=True) == [[300, 301]]
        assert (checkpoint.chat_template, checkpoint.origin["special_tokens"]["eos_token"]) == (
            "{{ eos_token }}",
            "</s>",
        )


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub that serves one folder into an empty cache, and lists what it was asked for."""
    served, entry = tmp_path / "served", tmp_path / "cache" / "models--someone--tiny"
    snapshot, asked = entry / "snapshots" / COMMIT, []

    def model_info(name, revision, timeout):
        asked.append(revision)
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=file.name) for file in served.iterdir()])

    def download(name, file, revision):
        asked.append(file)
        for folder in (snapshot, entry / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        (entry / "refs" / (revision or "main")).write_text(COMMIT)
        return str(shutil.copy(served / file, snapshot))

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(entry.parent))
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    publish("gpt2", served, max_shard_size="30KB")
    return SimpleNamespace(served=served, snapshot=snapshot, asked=asked)


def test_a_model_is_downloaded_once_at_its_revision_and_a_broken_download_is_finished(hub):
    for unwanted in ("pytorch_model.bin", "modeling_tiny.py"):
        (hub.served / unwanted).touch()
    assert_same_weights(open_checkpoint("someone/tiny@v2"), open_checkpoint(hub.served))
    assert hub.asked[0] == "v2" and not {"pytorch_model.bin", "modeling_tiny.py"} & set(hub.asked)
    hub.asked.clear()
    open_checkpoint("someone/tiny", revision="v2")
    assert hub.asked == []
    next(hub.snapshot.glob("model-00002-*")).unlink()
    assert_same_weights(open_checkpoint("someone/tiny@v2"), open_checkpoint(hub.served))


def test_an_unknown_family_is_refused_before_its_weights_are_downloaded(hub):
    (hub.served / "config.json").write_text(json.dumps({"model_type": "mamba"}))
    with pytest.raises(HeedfulError, match=r"someone/tiny.*mamba"):
        open_checkpoint("someone/tiny")
    assert hub.asked == [None, "config.json"]


def test_a_failed_download_names_the_model_and_the_cause(hub, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("Name or service not known")

    monkeypatch.setattr(huggingface_hub, "model_info", unreachable)
    with pytest.raises(HeedfulError, match=r"someone/tiny.*Name or service not known"):
        open_checkpoint("someone/tiny")


@pytest.mark.parametrize("name", ["", "en-hi", "./models/mine", "~/mine", "a/b/c", Path("models/mine"), "x" * 5000])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(name, hub):
    with pytest.raises(HeedfulError, match=r"no model folder|too long"):
        open_checkpoint(name)
    assert hub.asked == []
