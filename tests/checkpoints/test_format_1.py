"""Folders that an earlier Heedful wrote, trained on `corpora.py`, with the results that it gave. Never remake them."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest
from safetensors.numpy import load_file

import heedful

FOLDERS = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FOLDERS / "expected.json").read_text(encoding="utf-8"))


def assert_holds(given, stored, tolerance=0.0):
    """All that was stored is there. A later version may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(given[key], value, tolerance)
    elif isinstance(stored, list):
        for own, value in zip(given, stored, strict=True):
            assert_holds(own, value, tolerance)
    else:
        assert given == (pytest.approx(stored, rel=0, abs=tolerance) if isinstance(stored, float) else stored)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("int8", 0.03)])
@pytest.mark.parametrize("task", EXPECTED)
def test_it_gives_the_same_results(task, precision, tolerance):
    model, case = heedful.load(FOLDERS / task, precision=precision), EXPECTED[task]
    results = getattr(model, task)(case["inputs"], **case["options"])
    assert_holds([asdict(result) for result in results], case["results"], tolerance)


@pytest.mark.parametrize("task", EXPECTED)
def test_saving_it_again_loses_nothing(task, tmp_path):
    heedful.load(FOLDERS / task).save(tmp_path)
    for file in (FOLDERS / task).glob("*.json"):
        assert_holds(json.loads((tmp_path / file.name).read_bytes()), json.loads(file.read_bytes()))
    saved, stored = (load_file(folder / "model.safetensors") for folder in (tmp_path, FOLDERS / task))
    assert {name: x.tobytes() for name, x in saved.items()} == {name: x.tobytes() for name, x in stored.items()}
