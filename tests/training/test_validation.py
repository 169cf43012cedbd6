"""Validation examples that are too many, too long, or unlike the training examples."""

import re

import pytest
from corpora import TINY, examples

import heedful
from heedful import HeedfulError

LONG_PAIR = ("red " * 900, "लाल")


def train(task, valid, **options):
    return heedful.train(task, examples(task), valid=valid, **{"steps": 16, "config": TINY} | options)


def test_a_label_that_training_lacks_is_named(capsys):
    train("classify", [*examples("classify", 9, seed=1), ("blue bird", "bird")])
    assert "count as misses: 'bird'." in capsys.readouterr().err


def test_another_name_for_outside_is_not_an_unknown_label(capsys):
    model = train("tag", [(["Asha", "red"], ["B-PER", "OTHER"])])
    assert "misses" not in capsys.readouterr().err
    assert len(model.training["validations"]) > 1


def test_without_entities_to_find_the_last_model_is_kept(capsys):
    assert train("tag", [(["red", "cat"], ["O", "O"])]).training["best_step"] == 16
    assert "no entities to find" in capsys.readouterr().err


def test_overlong_pairs_stop_a_run_only_if_no_other_is_left(capsys):
    train("translate", [LONG_PAIR, ("red", "लाल")])
    assert "Left out of validation: 1" in capsys.readouterr().err
    with pytest.raises(HeedfulError, match="raise `context`"):
        train("translate", [LONG_PAIR])


@pytest.mark.parametrize("task", ["generate", "classify"])
def test_a_time_budget_limits_how_much_is_validated(task, monkeypatch, capsys):
    monkeypatch.setattr("heedful.training.run.nominal_speed", lambda dtype, device: 1e6)
    train(task, examples(task, 3000, seed=1), steps=None, time=1)
    kept = re.search(r"([\d,]+) of [\d,]+ characters", capsys.readouterr().err)[1]
    assert 20_000 <= int(kept.replace(",", "")) < 20_050
