from dataclasses import replace

import numpy as np
import pytest
from tiny import TRANSLATORS, random_network

import heedful
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.demo import run
from heedful.demo.attention import attention_table
from heedful.demo.grammar import RUNNING_EXAMPLE
from heedful.text.vocabulary import train_tokenizer

HINDI = "राघव दिल्ली में स्कूल जाता है"
TASKS = ["generate", "tag", "classify", "translate"]


@pytest.fixture
def tiny_budgets(monkeypatch):
    monkeypatch.setattr(run, "CORPUS_SIZES", (100, 5, 5))
    monkeypatch.setattr(run, "LESSONS", [replace(lesson, steps=2) for lesson in run.LESSONS])


def test_the_table_has_a_row_for_each_word_written():
    tokenizer = train_tokenizer([RUNNING_EXAMPLE, HINDI], 0)
    checkpoint = Checkpoint("translate", random_network(TRANSLATORS["transformer"]), tokenizer, tokenizer)
    header, *rows = attention_table(heedful.Model.of(checkpoint).trace(RUNNING_EXAMPLE, output=HINDI)).splitlines()
    assert header.split()[:7] == [*RUNNING_EXAMPLE.split(), "[end]"]
    assert [row.split()[-1] for row in rows] == [*HINDI.split(), "[समाप्त]"]
    np.testing.assert_allclose([sum(map(float, row.split()[:7])) for row in rows], 1, atol=0.04)
    assert rows[0].endswith("[शुरू] → राघव")


def test_a_second_run_replaces_only_the_demos_models(tiny_budgets, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    run.run_demo(tmp_path)
    first = capsys.readouterr().out
    run.run_demo(tmp_path)
    assert capsys.readouterr().out == first
    assert all(word in first for word in ("synthetic", "Raghav/", "chrF++", "[समाप्त]"))
    assert [heedful.load(tmp_path / task).task for task in TASKS] == TASKS
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert first.split()[-1] == (tmp_path / "explorer.html").as_uri()
    assert RUNNING_EXAMPLE in (tmp_path / "explorer.html").read_text(encoding="utf-8")


def test_a_folder_of_the_users_stops_the_demo_before_it_writes(tiny_budgets, tmp_path):
    (tmp_path / "translate").mkdir()
    (tmp_path / "translate" / "training.json").write_text("{}")
    with pytest.raises(heedful.HeedfulError, match="did not write"):
        run.run_demo(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["translate"]


@pytest.mark.slow
def test_the_running_example_comes_out_right(capsys):
    run.run_demo(None)
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert "Raghav/PERSON  goes/OTHER  to/OTHER  school/OTHER  in/OTHER  Delhi/PLACE" in lines
    assert any(line.startswith("EDUCATION") for line in lines)
    assert HINDI in lines
