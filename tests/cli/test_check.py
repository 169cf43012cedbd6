import json
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("task", "examples", "labels"),
    [
        ("generate", 1, {}),
        ("tag", 40, {"LOC": 40, "PER": 40}),
        ("classify", 40, {"goes": 20, "walks": 20}),
        ("translate", 40, {}),
    ],
)
def test_check(run, data, task, examples, labels):
    report = json.loads(run("check", task, data[task], "--json").out)
    assert (report["examples"], report["labels"], report["problems"]) == (examples, labels, [])
    assert "No problems" in run("check", task, data[task], "--valid", data[task]).out


def test_problems_have_file_and_line_and_text_is_not_markup(run, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label\n[/bold] :smile:,[red]\nfine,a\nno label,\n")
    shown = run("check", "classify", path)
    assert shown.status == 0
    assert "'[/bold] :smile:' -> '[red]'" in shown.out
    problems = json.loads(run("check", "classify", path, "--json").out)["problems"]
    assert problems == [{"file": str(path), "line": 4, "message": "the label is empty"}]


def test_data_that_training_would_refuse_is_reported_in_full_and_fails(run, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label\nfine,a\n" + "no label,\n" * 70)
    result = run("check", "classify", path, "--json")
    assert (result.status, len(json.loads(result.out)["problems"])) == (2, 70)


def test_a_missing_file_gives_one_line(run):
    result = run("check", "tag", "[b]missing.conll")
    assert (result.status, result.out, result.err) == (2, "", "Error: [b]missing.conll: no such file.\n")


def test_help_and_check_import_nothing_heavy(data):
    for arguments in (["--help"], ["check", "tag", data["tag"]]):
        command = [sys.executable, "-X", "importtime", "-m", "heedful", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
        assert "typer" in loaded
        assert not loaded & {"torch", "numpy", "llvmlite", "tokenizers"}
