"""Runs that are interrupted, or whose numbers go wrong."""

import errno
import itertools
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from corpora import TINY, examples

import heedful
from heedful import HeedfulError
from heedful.kernels.threads import set_threads
from heedful.training.ending import Ending
from heedful.training.loop import Loop

OPTIONS = {"steps": 20, "config": TINY, "quiet": True}


def at_steps(monkeypatch, steps, action):
    step = Loop._differentiate

    def with_action(loop, *arguments):
        if loop.history.steps + 1 in steps:
            action(loop)
        return step(loop, *arguments)

    monkeypatch.setattr(Loop, "_differentiate", with_action)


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


def test_a_run_with_noisy_inputs_resumes_exactly(tmp_path):
    options = OPTIONS | {"config": TINY | {"token_noise": 0.3}}
    stop_at_step_7("generate", tmp_path, **options)
    resumed = heedful.train("generate", examples("generate"), output=tmp_path, resume=True, **options)
    unbroken = heedful.train("generate", examples("generate"), **options)
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)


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


@pytest.mark.parametrize("task", ["classify", "translate"])
def test_a_run_on_an_encoder_resumes_exactly_and_only_from_that_encoder(task, tmp_path):
    base, other = (heedful.train("tag", examples("tag"), seed=seed, **OPTIONS) for seed in (0, 1))
    options = OPTIONS | {"base": base, "config": None}
    stop_at_step_7(task, tmp_path, **options)
    assert heedful.load(tmp_path).training["steps"] == 7
    with pytest.raises(HeedfulError, match="starting model changed"):
        heedful.train(task, examples(task), output=tmp_path, resume=True, **options | {"base": other})
    resumed = heedful.train(task, examples(task), output=tmp_path, resume=True, **options)
    unbroken = heedful.train(task, examples(task), **options)
    torch.testing.assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), rtol=0, atol=0)


def test_tuning_resumes_with_other_threads(tmp_path):
    base = heedful.train("tag", examples("tag"), **OPTIONS | {"steps": 2, "config": TINY | {"width": 256}})
    options, threads = {"base": base, "config": None, "steps": 8}, torch.get_num_threads()
    try:
        stop_at_step_7("classify", tmp_path, threads=1, **options)
        heedful.train("classify", examples("classify"), output=tmp_path, resume=True, threads=2, **OPTIONS | options)
    finally:
        set_threads(threads)
    assert heedful.load(tmp_path).training["steps"] == 8


def test_a_repeated_sigterm_still_leaves_a_run_to_resume(tmp_path, monkeypatch):
    usual = signal.signal(signal.SIGTERM, lambda *_: pytest.fail("the process would have ended"))
    at_steps(monkeypatch, {7}, lambda loop: [signal.raise_signal(signal.SIGTERM) for _ in range(2)])
    try:
        with pytest.raises(KeyboardInterrupt):
            heedful.train("tag", examples("tag"), output=tmp_path, **OPTIONS)
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert (tmp_path / "resume.safetensors").exists()


def test_an_interrupt_after_the_last_step_waits_for_the_save(tmp_path, monkeypatch):
    settle = Ending.settle
    monkeypatch.setattr(Ending, "settle", lambda *given: signal.raise_signal(signal.SIGINT) or settle(*given))
    with pytest.raises(KeyboardInterrupt):
        heedful.train("tag", examples("tag"), output=tmp_path, **OPTIONS)
    assert_same_as_unbroken("tag", tmp_path)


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


def log_without_times(folder):
    return [json.loads(line) | {"seconds": 0} for line in (folder / "training-log.jsonl").read_text().splitlines()]


def test_the_log_and_the_picture_of_a_resumed_run_are_those_of_an_unbroken_one(tmp_path):
    resumed, unbroken = tmp_path / "resumed", tmp_path / "unbroken"
    stop_at_step_7("translate", resumed)
    heedful.train("translate", examples("translate"), output=resumed, resume=True, **OPTIONS)
    heedful.train("translate", examples("translate"), output=unbroken, **OPTIONS)
    log = log_without_times(resumed)
    assert log == log_without_times(unbroken)
    assert [line["step"] for line in log if line["event"] == "training"] == list(range(1, 21))
    picture = (resumed / "training-curves.svg").read_text()
    assert picture == (unbroken / "training-curves.svg").read_text()
    assert "token accuracy" in ElementTree.fromstring(picture).itertext()


def test_a_full_disk_spares_the_earlier_state_and_the_run(tmp_path, monkeypatch, capsys):
    def half_written(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    stop_at_step_7("translate", tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr("heedful.training.resuming.save_file", half_written)
    monkeypatch.setattr("heedful.training.keeping._BYTES_PER_SECOND", float("inf"))
    at_steps(monkeypatch, {19}, lambda loop: seen.update({file: file.read_bytes() for file in tmp_path.iterdir()}))
    seen = {}
    heedful.train("translate", examples("translate"), output=tmp_path, resume=True, **OPTIONS | {"quiet": False})
    assert seen == before
    assert "No space left" in capsys.readouterr().err
    assert_same_as_unbroken("translate", tmp_path)


@pytest.mark.parametrize("moves", [0, 2, 4])
def test_a_kill_in_the_middle_of_a_save_loses_nothing(moves, tmp_path, monkeypatch):
    """The folder is copied as a kill would have left it, after so many files had been moved into place."""
    folder, killed, replace, count = tmp_path / "run", tmp_path / "killed", Path.replace, itertools.count()

    def copying(file, target):
        if folder in file.parents and next(count) == moves:
            shutil.copytree(folder, killed)
        return replace(file, target)

    monkeypatch.setattr(Path, "replace", copying)
    monkeypatch.setattr("heedful.training.keeping._BYTES_PER_SECOND", float("inf"))
    heedful.train("translate", examples("translate"), output=folder, **OPTIONS)
    heedful.train("translate", examples("translate"), output=killed, resume=True, **OPTIONS)
    assert (killed / "model.safetensors").read_bytes() == (folder / "model.safetensors").read_bytes()


def test_a_batch_with_nothing_to_learn_is_skipped_and_counted(monkeypatch):
    differentiate = Loop._differentiate
    mean_of_nothing = lambda loop, rows: differentiate(loop, rows) if loop.history.steps != 4 else float("nan")  # noqa: E731
    monkeypatch.setattr(Loop, "_differentiate", mean_of_nothing)
    assert heedful.train("classify", examples("classify"), **OPTIONS).training["skipped_steps"] == 1


@pytest.mark.parametrize("task", ["generate", "tag", "classify", "translate"])
def test_data_on_disk_gives_the_same_model(task, monkeypatch):
    in_memory = heedful.train(task, examples(task), **OPTIONS)
    for limit in ("data.spool.KEPT_BYTES", "data.spool._BLOCK_BYTES", "blocks.tokens.KEPT_TOKENS"):
        monkeypatch.setattr(f"heedful.{limit}", 500)
    on_disk = heedful.train(task, examples(task), **OPTIONS)
    torch.testing.assert_close(on_disk.network.state_dict(), in_memory.network.state_dict(), rtol=0, atol=0)
