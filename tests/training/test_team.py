"""Runs shared between processes by torchrun, on the loopback interface."""

import json
import os
import subprocess
import sys

import pytest
import torch
from corpora import TINY, examples

import heedful

CONFIG = TINY | {"dropout": 0.0, "optimiser": "adam", "learning_rate": 0.003, "batch_tokens": 64}
OPTIONS = {"steps": 20, "config": CONFIG, "precision": "float32"}
WORKER = """
import contextlib, json, os, pathlib, signal, sys
import heedful
from heedful.training import keeping, loop

keeping._BYTES_PER_SECOND = float("inf")
differentiate = loop.Loop._differentiate

def mortal(self, rows):
    first_try = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
    if first_try and fate == [self.team.rank, self.history.steps]:
        signal.raise_signal(signal.SIGKILL)
    if stop == [self.team.rank, self.history.steps]:
        signal.raise_signal(signal.SIGTERM)
    return differentiate(self, rows)

loop.Loop._differentiate = mortal
for run in json.loads(pathlib.Path(sys.argv[1]).read_text()):
    fate, stop = run.pop("fate", None), run.pop("stop", None)
    with contextlib.suppress(KeyboardInterrupt):
        heedful.train(**run)
"""


def torchrun(tmp_path, *runs, restarts=0):
    (tmp_path / "worker.py").write_text(WORKER)
    (tmp_path / "runs.json").write_text(json.dumps([OPTIONS | run for run in runs], default=str))
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--max-restarts={restarts}"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*launcher, *loopback, "worker.py", "runs.json"]
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr
    return ended.stderr


def weights(folder):
    return heedful.load(folder, precision="float32").network.state_dict()


def test_two_processes_match_one(tmp_path):
    data = examples("translate")
    timed = {"task": "generate", "data": examples("generate"), "steps": None, "time": "2s", "precision": "bfloat16"}
    printed = torchrun(tmp_path, {"task": "translate", "data": data, "output": "two"}, timed | {"output": "timed"})
    assert printed.count("Read 200 training examples") == 1
    assert heedful.load(tmp_path / "timed").training["done"] == 1
    one = heedful.train("translate", data, output=tmp_path / "one", quiet=True, **OPTIONS)
    assert heedful.load(tmp_path / "two").training["loss"] == pytest.approx(one.training["loss"], rel=1e-5)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-4)


def test_a_signal_to_one_process_stops_all_and_a_run_on_an_encoder_resumes(tmp_path):
    heedful.train("tag", examples("tag"), output=tmp_path / "base", quiet=True, **OPTIONS)
    runs = []
    for task in ("classify", "translate"):
        run = {"task": task, "data": examples(task), "base": "base", "config": None, "steps": 10, "output": task}
        runs += [run | {"stop": [1, 4]}, run | {"resume": True}, run | {"output": f"unbroken-{task}"}]
    assert torchrun(tmp_path, *runs).count("Resuming after step 5") == 2
    for task in ("classify", "translate"):
        torch.testing.assert_close(weights(tmp_path / task), weights(tmp_path / f"unbroken-{task}"), rtol=0, atol=0)


@pytest.mark.slow
def test_a_restart_after_a_kill_goes_on_exactly(tmp_path):
    run = {"task": "tag", "data": examples("tag"), "config": TINY}
    printed = torchrun(tmp_path, run | {"output": "killed", "fate": [1, 7]}, run | {"output": "unbroken"}, restarts=1)
    assert "Resuming after step 7" in printed
    torch.testing.assert_close(weights(tmp_path / "killed"), weights(tmp_path / "unbroken"), rtol=0, atol=0)
