from dataclasses import replace

import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful import HeedfulError
from heedful.data.examples import Labelled
from heedful.data.split import split
from heedful.tasks.calibration import Calibration


@pytest.fixture(scope="module")
def trained():
    return {
        task: heedful.train(task, examples(task), steps=60, config=TINY, quiet=True) for task in ("tag", "generate")
    }


def test_other_labels_get_a_new_head_and_the_base_is_untouched(trained):
    before = {name: weights.clone() for name, weights in trained["tag"].network.state_dict().items()}
    config = {"learning_rate": 0.003}
    model = heedful.train("classify", examples("classify"), base=trained["tag"], steps=100, config=config, quiet=True)
    assert model.labels == ("cat", "no cat")
    assert model.evaluate(examples("classify", 40, seed=1))["accuracy"] > 0.9
    torch.testing.assert_close(trained["tag"].network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("names", [("0", "1"), ("CAT", "NO CAT")])
def test_labels_that_are_only_spelt_otherwise_keep_the_head(names):
    base = heedful.train("classify", examples("classify"), steps=80, config=TINY, quiet=True)
    data = [(text, names[label != "cat"]) for text, label in examples("classify", seed=1)]
    model = heedful.train("classify", data, base=base, steps=1, quiet=True)
    assert model.labels == names
    assert model.evaluate(data)["accuracy"] > 0.9


def test_a_new_head_is_fitted_first_and_kept_if_tuning_does_harm(trained):
    config = {"learning_rate": 300.0, "validations": 1}
    model = heedful.train("classify", examples("classify"), base=trained["tag"], steps=5, config=config, quiet=True)
    assert model.training["best_step"] == 0
    assert model.evaluate(examples("classify", 100, seed=1))["accuracy"] > 0.75
    torch.testing.assert_close(model.network.encoder.state_dict(), trained["tag"].network.encoder.state_dict())


def test_the_score_reported_is_from_before_the_held_out_examples_are_learnt(trained):
    data = [Labelled(*example) for example in examples("classify")]
    train, valid = ([(example.text, example.label) for example in part] for part in split(data, seed=0))
    options = {"base": trained["tag"], "steps": 5, "quiet": True}
    given = heedful.train("classify", train, valid=valid, **options)
    held = heedful.train("classify", examples("classify"), **options)
    assert held.training["best"] == given.training["best"]
    assert given.training["after"] == pytest.approx(given.evaluate(valid)["macro_f1"])
    assert held.training["validation_examples_learnt"] and "validation_examples_learnt" not in given.training


def test_ten_examples_and_a_label_with_only_one_are_enough(trained):
    data = [*examples("classify", 9), ("Asha Pune", "name")]
    model = heedful.train("classify", data, base=trained["tag"], steps=5, quiet=True)
    assert model.labels == ("cat", "name", "no cat")
    assert max(result.score for result in model.classify([text for text, _ in examples("classify", seed=1)])) < 0.999


def test_a_clearly_better_f1_outweighs_the_brier_score(trained, monkeypatch):
    """Where a label is rare, never giving it can have the lower squared error."""
    of, briers = Calibration.of, iter([1.0, 0.0])
    monkeypatch.setattr(Calibration, "of", lambda *given: replace(of(*given), brier=next(briers)))
    config = {"learning_rate": 300.0, "validations": 1}
    model = heedful.train("classify", examples("classify"), base=trained["tag"], steps=5, config=config, quiet=True)
    assert model.training["best_step"] == 0


def test_a_tagger_is_calibrated_on_its_words():
    """A third of the sentences have every tag wrong: one temperature can mend only a doubt that all words share."""
    wrong = {"B-PER": "O", "O": "B-LOC", "B-LOC": "B-PER"}
    mislabelled = [(words, [wrong[tag] for tag in tags]) for words, tags in examples("tag", 30, seed=2)]
    valid = examples("tag", 60, seed=1) + mislabelled
    model = heedful.train("tag", examples("tag"), valid=valid, steps=60, config=TINY | {"validations": 1}, quiet=True)
    record = model.training["calibration"]
    assert record["temperature"] > 1.2 and record["error_after"] < record["error_before"]


def test_scores_before_and_after_are_reported(trained, capsys):
    text = [examples("generate")[0].replace("lives", "Agra")]
    model = heedful.train("generate", text, base=trained["generate"], steps=30)
    assert model.training["after"] < model.training["before"]
    assert f"{model.training['before']:.4f} before" in capsys.readouterr().err


def test_a_model_never_comes_back_worse(trained):
    valid, wrong = examples("tag", 40, seed=1), [(words, tags[::-1]) for words, tags in examples("tag")]
    config = {"learning_rate": 0.02, "validations": 1}
    model = heedful.train("tag", wrong, valid=valid, base=trained["tag"], steps=30, config=config, quiet=True)
    assert model.evaluate(valid)["f1"] == trained["tag"].evaluate(valid)["f1"] > 0.9


@pytest.mark.parametrize(
    ("task", "base", "options", "message"),
    [
        ("translate", "generate", {}, "it is a model to generate"),
        ("classify", "generate", {}, "it is a model to generate"),
        ("tag", "tag", {"config": {"width": 8}}, "width cannot be set"),
        ("tag", "tag", {"config": {"prefix": "go: "}}, "for translation only"),
        ("tag", "tag", {"arch": "transformer"}, "its own architecture"),
    ],
)
def test_what_cannot_be_tuned_is_named(trained, task, base, options, message):
    with pytest.raises(HeedfulError, match=message):
        heedful.train(task, examples(task), base=trained[base], steps=2, quiet=True, **options)


@pytest.mark.parametrize(("order", "message"), [(1, "cannot write"), (-1, "cannot read")])
def test_a_vocabulary_that_lacks_the_script_stops_the_run(order, message):
    pairs = [pair[::order] for pair in examples("translate")]
    with pytest.raises(HeedfulError, match=message):
        heedful.train("translate", pairs, base="google-t5/t5-small", steps=1, quiet=True)


@pytest.mark.slow
def test_t5_is_tuned_with_the_prefix_that_it_knows():
    pairs = [(f"I have {count} dogs.", f"Ich habe {count} Hunde.") for count in range(2, 22)]
    model = heedful.train("translate", pairs, base="google-t5/t5-small", languages="en,de", steps=1, quiet=True)
    assert model.translate("The house is small.").text == "Das Haus ist klein."
