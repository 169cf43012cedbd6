import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from tiny import LABELLERS, WRITERS, random_network
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers

from heedful.checkpoints.atomic import check_destination
from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.checkpoints.folder import save
from heedful.checkpoints.opening import open_checkpoint
from heedful.errors import HeedfulError
from heedful.text.tokenizer import Tokenizer

CONFIGS = WRITERS | LABELLERS


def word_tokenizer(*words):
    backend = Backend(models.WordLevel({word: i for i, word in enumerate(["?", *words])}, unk_token="?"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return Tokenizer(backend)


def model(name="transformer", seed=0):
    tokenizer = word_tokenizer("a", f"seed{seed}")
    labels = ("1", "2", "10", "NA") if name in LABELLERS else ()
    network = random_network(CONFIGS[name], seed)
    return Checkpoint("translate", network, tokenizer, tokenizer, labels, training={"seed": seed})


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


def assert_same(loaded, saved):
    assert loaded.network.config == saved.network.config
    torch.testing.assert_close(loaded.network.state_dict(), saved.network.state_dict(), rtol=0, atol=0)
    assert len(list(loaded.network.parameters())) == len(list(saved.network.parameters()))
    for part in ("tokenizer", "target_tokenizer"):
        assert getattr(loaded, part).backend.to_str() == getattr(saved, part).backend.to_str()
    for part in ("task", "labels", "languages", "decoding", "chat_template", "origin", "training"):
        assert getattr(loaded, part) == getattr(saved, part)


@pytest.mark.parametrize("name", CONFIGS)
def test_loaded_equals_saved(name, tmp_path):
    save(model(name), tmp_path / "a" / "b")
    loaded = open_checkpoint(tmp_path / "a" / "b")
    assert_same(loaded, model(name))
    assert loaded.target_tokenizer is loaded.tokenizer
    assert names(tmp_path / "a" / "b") == [
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "training.json",
    ]


def test_every_setting_survives(tmp_path):
    saved = replace(
        model(),
        target_tokenizer=word_tokenizer("घर"),
        languages=("en", "hi"),
        decoding=Decoding(beam=4, banned=(3,), prefix="अनुवाद: "),
        chat_template="{{ messages }}",
        origin={"family": "t5"},
    )
    save(saved, tmp_path)
    assert_same(open_checkpoint(tmp_path), saved)


def test_nothing_is_overwritten_unasked_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(HeedfulError, match="not empty"):
        save(model(), tmp_path)
    for place in (tmp_path / "notes.txt", tmp_path / "notes.txt" / "model"):
        with pytest.raises(HeedfulError, match=r"notes\.txt"):
            check_destination(place, overwrite=True)
    save(model(), tmp_path, overwrite=True)
    first = open_checkpoint(tmp_path)
    save(model(seed=1), tmp_path, overwrite=True)
    assert_same(open_checkpoint(tmp_path), model(seed=1))
    assert_same(first, model())  # still mapped to the file that was replaced
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_kill_at_any_point_leaves_one_whole_model(tmp_path, monkeypatch):
    folder, snapshots = tmp_path / "model", []
    save(model(), folder)

    def photographed(action):
        def act(*arguments):
            snapshots.append(shutil.copytree(folder, tmp_path / str(len(snapshots))))
            return action(*arguments)

        return act

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(Path, name, photographed(getattr(Path, name)))
        patch.setattr(os, "fsync", photographed(os.fsync))
        save(model(seed=1), folder, overwrite=True)

    seeds = []
    for snapshot in snapshots:
        loaded = open_checkpoint(snapshot)
        seeds.append(loaded.training["seed"])
        assert_same(loaded, model(seed=seeds[-1]))
        save(model(seed=2), snapshot, overwrite=True)
        assert_same(open_checkpoint(snapshot), model(seed=2))
        assert len(names(snapshot)) == 4
    assert seeds == sorted(seeds) and set(seeds) == {0, 1}


def test_a_full_disk_keeps_the_old_model_and_leaves_no_new_folder(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    save(model(), tmp_path / "old")
    monkeypatch.setattr(Tokenizer, "save", full)
    for name in ("old", "new"):
        with pytest.raises(HeedfulError, match="No space left"):
            save(model(seed=1), tmp_path / name, overwrite=True)
    assert_same(open_checkpoint(tmp_path / "old"), model())
    assert names(tmp_path) == ["old"] and len(names(tmp_path / "old")) == 4


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_ruined_weights_are_never_saved(value, tmp_path):
    ruined = model()
    ruined.network.stack.layers[1].mlp.up.weight.data[3, 4] = value
    with pytest.raises(HeedfulError, match=r"layers\.1\.mlp\.up\.weight"):
        save(ruined, tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("kept", [None, 0, 0.9])
def test_a_missing_or_cut_file_is_named(name, kept, tmp_path):
    save(model(), tmp_path)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if kept is not None:
        (tmp_path / name).write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(HeedfulError, match=name):
        open_checkpoint(tmp_path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda config: config.update(heedful_format=2), "upgrade Heedful"),
        (lambda config: config.pop("task"), "lacks 'task'"),
        (lambda config: config["labels"].pop(), "3 labels for 4"),
        (lambda config: config["decoding"].update(outside_penalty=None), "outside_penalty must be"),
        (lambda config: config["decoding"].update(outside_penalty=float("nan")), "outside_penalty must be"),
        (lambda config: config["network"].update(colour=1), "colour"),
        (lambda config: config["network"]["encoder"].update(norm="batch"), "norm cannot be 'batch'"),
        (lambda config: config["network"].update(base=config["network"]["encoder"] | {"norm": 7}), "norm cannot be 7"),
        (lambda config: config["network"]["encoder"].update(layers=3), "lack the tensor"),
        (lambda config: config["network"]["encoder"].update(width=-1), "damaged"),
    ],
)
def test_a_changed_config_is_explained(edit, message, tmp_path):
    save(model("mean"), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    edit(config)
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(HeedfulError, match=message):
        open_checkpoint(tmp_path)
