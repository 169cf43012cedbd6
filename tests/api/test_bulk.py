import pickle
from dataclasses import asdict, replace

import numpy as np
import pytest
from tiny import LABELLERS, random_network

import heedful
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.text.vocabulary import train_tokenizer

TEXTS = ["", *(f"Raghav goes to school {n} in Delhi." for n in range(30)), "राघव"]


@pytest.fixture(scope="module")
def in_memory():
    tokenizer, config = train_tokenizer(TEXTS, 400), LABELLERS["tagger"]
    network = random_network(replace(config, encoder=replace(config.encoder, vocabulary=tokenizer.size)))
    return heedful.Model.of(Checkpoint("tag", network, tokenizer, tokenizer, ("O", "B-PER", "I-PER", "B-LOC")))


@pytest.fixture(scope="module")
def model(in_memory, tmp_path_factory):
    in_memory.save(folder := tmp_path_factory.mktemp("bulk") / "names")
    return heedful.load(folder)


def test_a_model_travels_by_name_and_is_loaded_once(model, in_memory):
    packed = pickle.dumps(model)
    assert len(packed) < 1000 and pickle.loads(packed) is pickle.loads(packed)
    assert pickle.loads(packed).tag(TEXTS) == model.tag(TEXTS)
    with pytest.raises(heedful.HeedfulError, match="save it"):
        pickle.dumps(in_memory)


def test_a_batch_keeps_its_own_columns(model):
    batch = {"note": np.array(TEXTS, object), "words": np.arange(len(TEXTS))}
    result = model(batch, column="note")
    assert list(result) == ["note", "words", "entities", "predicted_words"] and result["words"] is batch["words"]
    with pytest.raises(heedful.HeedfulError, match="no column 'text'"):
        model(batch)


@pytest.mark.slow
def test_ray_gives_what_one_process_does(model, monkeypatch, tmp_path):
    # Unless this file names a provider, Ray asks the clouds' metadata services, even with its statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this keeps Ray on loopback
    ray = pytest.importorskip("ray")  # it has no build for the newest Pythons

    assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER, "Ray read its environment before this test set it"
    ray.init("local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=100 << 20)
    try:
        rows = ray.data.from_items([{"id": n, "text": text} for n, text in enumerate(TEXTS)], override_num_blocks=4)
        found = sorted(rows.map_batches(model, batch_size=8).take_all(), key=lambda row: row["id"])
    finally:
        ray.shutdown()
    assert found == [{"id": n, "text": text} | asdict(model.tag(text)) for n, text in enumerate(TEXTS)]
