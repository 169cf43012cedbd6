import json
from pathlib import Path

import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful import HeedfulError

FLOORS = {"tag": ("f1", 0.95), "classify": ("accuracy", 0.95), "translate": ("chrf++", 60)}


def train(task, data=None, **options):
    return heedful.train(task, data or examples(task), **{"steps": 12, "config": TINY, "quiet": True} | options)


def weights(model):
    return dict(model.network.named_parameters())


@pytest.mark.parametrize("task", FLOORS)
def test_a_task_is_learnt_and_the_saved_model_scores_the_same(task, tmp_path):
    model = train(task, steps=200 if task == "translate" else 80, output=tmp_path / "model")
    unseen, (metric, floor) = examples(task, 40, seed=1), FLOORS[task]
    assert model.evaluate(unseen)[metric] > floor
    assert heedful.load(tmp_path / "model").evaluate(unseen) == model.evaluate(unseen)


def test_generating_is_learnt():
    model = train("generate", steps=100)
    assert model.generate("Asha lives in Pune.\nRavi", max_tokens=2, temperature=0).text == " lives in"
    assert model.evaluate(examples("generate", 30, seed=1))["bits_per_byte"] < 0.5


def test_a_seed_fixes_the_model_and_leaves_the_callers_randomness_alone():
    state = torch.get_rng_state()
    first, again, other = (
        train("translate", seed=seed, quiet=quiet) for seed, quiet in ((1, True), (1, False), (2, True))
    )
    torch.testing.assert_close(weights(first), weights(again), rtol=0, atol=0)
    assert not torch.equal(next(iter(weights(first).values())), next(iter(weights(other).values())))
    assert torch.equal(state, torch.get_rng_state())


def test_the_best_model_is_kept_not_the_last():
    data = examples("classify")
    opposite = [(text, "cat" if label != "cat" else "no cat") for text, label in examples("classify", 60, seed=1)]
    model = train("classify", data, valid=opposite, steps=80, precision="float32")
    values = [entry["value"] for entry in model.training["validations"]]
    assert model.evaluate(opposite)["macro_f1"] == pytest.approx(max(values))
    assert max(values) > values[-1]


def test_epochs_pass_over_every_example():
    once, thrice = (train("classify", steps=None, epochs=epochs).training for epochs in (1, 3))
    assert (thrice["steps"], thrice["tokens"]) == (3 * once["steps"], 3 * once["tokens"])


def test_a_time_budget_is_used_up():
    record = train("generate", steps=None, time="3s").training
    assert (record["done"], record["budget"]["seconds"]) == (1, 3)


def test_a_toml_file_sets_the_network(tmp_path):
    (tmp_path / "c.toml").write_text('width = 24\nheads = 3\npositions = "learned"\nlearning_rate = 0.02\n')
    train("tag", config=tmp_path / "c.toml", output=tmp_path / "m")
    encoder = json.loads((tmp_path / "m/config.json").read_text())["network"]["encoder"]
    assert (encoder["width"], encoder["heads"], encoder["positions"]) == (24, 3, "learned")


def test_overlong_pairs_are_counted(capsys):
    train("translate", [*examples("translate"), ("red " * 900, "लाल")], valid=examples("translate", 9), quiet=False)
    assert "Left out of training: 1 (longer than" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"widht": 8}}, "unknown setting 'widht'. Similar: width"),
        ({"config": {"width": "wide"}}, "width must be a whole number"),
        ({"config": {"dropout": 1}}, "dropout must be less than 1"),
        ({"config": {"learning_rate": float("inf")}}, "must be a finite number"),
        ({"config": {"context": 1}, "arch": "cls"}, "context must be 4 or more"),
        ({"config": {"prefix": "go: "}}, "for translation only"),
        ({"valid": []}, "No data"),
        ({"valid": [("red cat", "CAT")]}, "None of the validation examples' labels .* 'CAT'"),
        ({"config": {"norm": "batch"}}, "norm is one of"),
        ({"config": {"width": 30, "heads": 4}}, "cannot be divided among 4 heads"),
        ({"config": {"width": 1 << 16}}, "the limit is"),
        ({"config": "missing.toml"}, "missing.toml"),
        ({"arch": "rnn"}, "Choose from mean, cls, decoder"),
        ({"preset": "huge"}, "no preset"),
        ({"time": "5m"}, "one budget, not time and steps"),
        ({"steps": None, "time": "soon"}, "90s, 5m or 2h"),
        ({"steps": 0}, "more than 0"),
        ({"precision": "int4"}, "int4"),
        ({"resume": True}, "no unfinished run"),
    ],
)
def test_mistakes_are_named_and_write_nothing(options, message, tmp_path):
    with pytest.raises(HeedfulError, match=message):
        train("classify", output=tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(HeedfulError, match="not empty"):
        train("classify", output=tmp_path)
    train("classify", output=tmp_path, overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_model_knows_its_task():
    model = train("classify")
    with pytest.raises(HeedfulError, match="a model to classify, not to translate"):
        model.translate("red cat")
    with pytest.raises(HeedfulError, match="Input 2 is None"):
        model.classify(["red cat", None])
    with pytest.raises(HeedfulError, match="The input is nan"):
        model.classify(float("nan"))
    with pytest.raises(HeedfulError, match="whole table"):
        model.classify({"text": ["red cat"]})
    with pytest.raises(HeedfulError, match="beam can be given only to translate"):
        model.evaluate(examples("classify"), beam=2)
    assert model.classify([]) == []


def test_scores_say_how_their_file_was_read(tmp_path):
    (tmp_path / "test.csv").write_text("text,label\nred cat,cat\nbig dog,no cat\nblue cat,\n")
    scores = train("classify").evaluate(tmp_path / "test.csv")
    assert "label" in " ".join(scores["notes"])
    assert "line 4" in scores["problems"][0]


def test_tags_without_any_entity_are_refused():
    with pytest.raises(HeedfulError, match="only the label 'O'"):
        train("tag", [(words, ["O"] * len(words)) for words, _ in examples("tag")])


def test_a_long_context_is_trained_in_full():
    config = TINY | {"context": 600, "batch_tokens": 600}
    assert train("generate", steps=1, config=config).training["tokens"] == 600


def test_paths_may_begin_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.toml").write_text("width = 32")
    train("classify", output="~/first", config="~/c.toml")
    heedful.load("~/first", precision="float32").save("~/second")
    assert {"first", "second"} <= {path.name for path in tmp_path.iterdir()}


def test_a_path_is_not_looked_for_on_the_hub():
    with pytest.raises(HeedfulError, match="no model folder"):
        heedful.load(Path("models/missing"))


def test_changes_to_a_loaded_network_are_saved(tmp_path):
    train("classify", output=tmp_path / "first")
    model = heedful.load(tmp_path / "first")
    model.network.head.out.bias.data.fill_(7)
    model.save(tmp_path / "second")
    assert heedful.load(tmp_path / "second").network.head.out.bias.tolist() == [7, 7]
    assert heedful.load(tmp_path / "first").network.head.out.bias.tolist() != [7, 7]
