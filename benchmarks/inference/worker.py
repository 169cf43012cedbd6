"""An engine in a process of its own, which runs what it is sent and otherwise sleeps. Messages are lines of JSON."""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from .environments import PROJECT, variables
from .workloads import Job, Predict, Work

GENERATION_SECONDS = 4  # an engine starts no further prompt after this long


@dataclass(frozen=True)
class Run:
    results: list[Any]
    seconds: float
    idle_bytes: int  # resident once the engine is imported
    peak_bytes: int


class Worker:
    """Starts loading at once, without waiting."""

    def __init__(self, python: Path, module: str, job: Job) -> None:
        self.title = f"{module} on {job.work.name}"
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed on exit)
        self.process = subprocess.Popen(
            [python, "-m", __name__, module, json.dumps(asdict(job), default=str)],
            cwd=PROJECT,
            env=variables(module),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            self.log.close()

    def run(self, texts: list[str], seed: int = 0, whole: bool = False) -> Run:
        """`whole` lifts the limit on time."""
        try:
            print(json.dumps([texts, seed, whole]), file=self.process.stdin, flush=True)
            return Run(**json.loads(self.process.stdout.readline()))
        except (BrokenPipeError, json.JSONDecodeError):
            status = self.process.wait()
            self.log.seek(0)
            raise RuntimeError(f"{self.title} ended with status {status}:\n{self.log.read()[-2000:]}") from None


def timed(predict: Predict, work: Work, texts: list[str], seed: int, whole: bool) -> tuple[list[Any], float]:
    start = time.perf_counter()
    results = []
    for call in [texts] if work.batched else [[text] for text in texts]:
        results += predict(call, seed + len(results))
        if work.new_tokens > 1 and not whole and time.perf_counter() - start > GENERATION_SECONDS:
            break
    return results, time.perf_counter() - start


def _memory(name: str) -> int:
    """From /proc, because `getrusage` carries the parent's peak over into a child."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[name].split()[0]) * 1024


def _serve(module: str, description: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # libraries print
    fields = json.loads(description)
    job = Job(Work(**fields["work"]), Path(fields["folder"]), Path(fields["checkpoint"]), fields["threads"])
    engine = importlib.import_module(f"{__package__}.engines.{module}")
    idle = _memory("VmRSS")
    predict = engine.load(job)
    for line in sys.stdin:
        run = Run(*timed(predict, job.work, *json.loads(line)), idle, _memory("VmHWM"))
        print(json.dumps(vars(run)), file=replies, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
