"""Runs that are interrupted, or whose numbers go wrong."""

import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful import HeedfulError
from heedful.training.loop import Loop

OPTIONS = {"steps": 20, "config": TINY, "quiet": True}


def at_steps(monkeypatch, steps, action):
    step = Loop._step

    def with_action(loop, *arguments):
        if loop.history.steps + 1 in steps:
            action(loop)
        step(loop, *arguments)

    monkeypatch.setattr(Loop, "_step", with_action)


def stop_at_step_7(task, folder, number=signal.SIGINT, **options):
    with pytest.MonkeyPatch.context() as monkeypatch, pytest.raises(KeyboardInterrupt):
        at_steps(monkeypatch, {7}, lambda loop: signal.raise_signal(number))
        heedful.train(task, examples(task), output=folder, **OPTIONS | options)


def assert_same_as_unbroken(task, folder):
    unbroken = heedful.train(task, examples(task), **OPTIONS)
    torch.testing.assert_close(heedful.load(folder).network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)
    assert not (folder / "resume.safetensors").exists()


@pytest.mark.parametrize(("task", "number"), [("generate", signal.SIGINT), ("tag", signal.SIGTERM)])
def test_a_stopped_run_leaves_a_model_and_resumes_exactly(task, number, tmp_path):
    stop_at_step_7(task, tmp_path, number)
    assert heedful.load(tmp_path).training["steps"] == 7
    heedful.train(task, examples(task), output=tmp_path, resume=True, **OPTIONS)
    assert_same_as_unbroken(task, tmp_path)


def test_with_no_folder_an_interrupt_returns_the_model_so_far(monkeypatch):
    at_steps(monkeypatch, {7}, lambda loop: signal.raise_signal(signal.SIGINT))
    assert heedful.train("tag", examples("tag"), **OPTIONS).training["steps"] == 7


def test_resuming_in_a_new_process(tmp_path):
    stop_at_step_7("translate", tmp_path)
    program = "import heedful, json, sys; heedful.train('translate', **json.load(sys.stdin))"
    options = OPTIONS | {"data": examples("translate"), "output": str(tmp_path), "resume": True, "steps": None}
    subprocess.run([sys.executable, "-c", program], input=json.dumps(options), text=True, check=True)
    assert_same_as_unbroken("translate", tmp_path)


def test_changes_before_resuming_are_reported(tmp_path):
    stop_at_step_7("tag", tmp_path)
    with pytest.raises(HeedfulError, match="Go on with --resume"):
        heedful.train("tag", examples("tag"), output=tmp_path, **OPTIONS)
    with pytest.raises(HeedfulError, match="training data changed"):
        heedful.train("tag", examples("tag", seed=5), output=tmp_path, resume=True, **OPTIONS)
    with pytest.raises(HeedfulError, match="budget changed"):
        heedful.train("tag", examples("tag"), output=tmp_path, resume=True, **OPTIONS | {"steps": 30})


def test_a_model_tuned_in_its_own_folder_stays_until_the_run_ends(tmp_path):
    base = heedful.train("tag", examples("tag"), output=tmp_path, **OPTIONS)
    options = {"base": tmp_path, "config": None}
    stop_at_step_7("classify", tmp_path, overwrite=True, **options)
    assert heedful.load(tmp_path).task == "tag"
    heedful.train("classify", examples("classify"), output=tmp_path, resume=True, **OPTIONS | options)
    unbroken = heedful.train("classify", examples("classify"), **OPTIONS | options | {"base": base})
    torch.testing.assert_close(
        heedful.load(tmp_path).network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0
    )


def test_a_timed_run_resumes_on_a_slower_machine(tmp_path, monkeypatch):
    options = {"steps": None, "time": "10m"}
    stop_at_step_7("classify", tmp_path, **options)
    monkeypatch.setattr("heedful.training.run.nominal_speed", lambda dtype, device: 1e6)
    model = heedful.train("classify", examples("classify"), output=tmp_path, resume=True, **OPTIONS | options)
    assert model.training["done"] == 1


def test_compiling_costs_none_of_a_time_budget(monkeypatch):
    compiling, monotonic = [], time.monotonic
    monkeypatch.setattr("heedful.training.machine.compile_seconds", compiling)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(compiling))
    at_steps(monkeypatch, {1}, lambda loop: compiling.append(7200))
    record = heedful.train("classify", examples("classify"), **OPTIONS | {"steps": None, "time": "1h"}).training
    assert record["steps"] == 300


def spoil_gradient(loop):
    parameter = next(loop.working.parameters())
    parameter.grad = torch.full_like(parameter, float("inf"))


def test_an_infinite_gradient_is_skipped_and_counted(monkeypatch):
    at_steps(monkeypatch, {3, 9}, spoil_gradient)
    model = heedful.train("classify", examples("classify"), **OPTIONS)
    assert model.training["skipped_steps"] == 2
    assert all(parameter.isfinite().all() for parameter in model.network.parameters())


def test_repeated_infinite_gradients_stop_the_run(monkeypatch):
    at_steps(monkeypatch, range(3, 20), spoil_gradient)
    with pytest.raises(HeedfulError, match="10 gradients in a row"):
        heedful.train("classify", examples("classify"), **OPTIONS)
