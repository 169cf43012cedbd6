import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful import HeedfulError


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


def test_a_tagger_is_calibrated_on_its_words(trained):
    record = trained["tag"].training["calibration"]
    assert record["error_after"] < record["error_before"]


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
