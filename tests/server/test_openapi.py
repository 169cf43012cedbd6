"""Schemathesis sends what our own OpenAPI document allows, and what it forbids."""

import subprocess
import sys
from dataclasses import replace

import pytest

from heedful import Model

# No schema can say that a prompt must fit the context, or that a model must speak a language. Those are 400s.
CONFIG = """
request-timeout = 300

[checks.positive_data_acceptance]
expected-statuses = ["2xx", "307", "400", "404"]
"""


@pytest.mark.parametrize("examples", [8, pytest.param(200, marks=pytest.mark.slow)])
def test_schemathesis_finds_nothing(serving, models, tmp_path, examples):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    phases = "fuzzing" if examples < 100 else "examples,coverage,fuzzing"
    options = ["--checks", "all", "--seed", "0", "--max-examples", str(examples), "--phases", phases]
    any_languages = Model.of(replace(models["en-hi"].original(), languages=None))
    with serving(
        {name: model for name, model in models.items() if name != "team/topics"} | {"any": any_languages}
    ) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
        run = subprocess.run([*command, "--url", server.url], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and "passed" in run.stdout, run.stdout + run.stderr
