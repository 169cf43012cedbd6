"""Running one engine on one row, in a process of its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from .rows import ROWS, Corpus, files

# glibc then reuses freed tensors' pages. Heedful asks for that itself.
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(4 << 30), "MALLOC_TRIM_THRESHOLD_": str(4 << 30)}
_HEEDFUL = (sys.executable, "-m", "heedful")


@dataclass(frozen=True)
class Result:
    seconds: float
    score: float
    peak_bytes: int


def run_peer(engine: str, name: str, data: Path, steps: int | None) -> Result:
    """A peer's time is that of training alone."""
    command = [sys.executable, "-m", f"{__package__}.peer", engine, name, data, *(["--steps", steps] if steps else [])]
    printed, _, peak = _run(command, _MALLOC)
    return Result(**json.loads(printed.splitlines()[-1]), peak_bytes=peak)


def run_heedful(name: str, data: Path, budget: list[str], folder: Path) -> Result:
    """Heedful's time is that of the whole command. The model stays in `folder`."""
    row, corpus = ROWS[name], ROWS[name].corpus
    train, valid, test = _files(corpus, data, folder.parent)
    languages = ["--languages", corpus.languages] if corpus.languages else []
    options = [*languages, *(["--from", row.base] if row.base else []), *(x for v in valid for x in ("--valid", v))]
    _, seconds, peak = _run([*_HEEDFUL, "train", corpus.task, *train, *options, *budget, "-o", folder, "--overwrite"])
    printed, _, _ = _run([*_HEEDFUL, "eval", folder, *test, "--json"])
    return Result(seconds, json.loads(printed)[corpus.metric], peak)


def _files(corpus: Corpus, data: Path, scratch: Path) -> tuple[list[Path], ...]:
    if corpus.test:
        return tuple(files(data, part) for part in (corpus.train, corpus.valid, corpus.test))
    text = "".join(file.read_text(encoding="utf-8") for file in files(data, corpus.train))
    train, test, cut = scratch / "train.txt", scratch / "test.txt", len(text) * 9 // 10
    train.write_text(text[:cut], encoding="utf-8")
    test.write_text(text[cut:], encoding="utf-8")
    return [train], [], [test]


def _run(command: list[object], environment: dict[str, str] | None = None) -> tuple[str, float, int]:
    """What the command prints, its seconds, and its peak resident size."""
    began, words = time.perf_counter(), list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=os.environ | (environment or {}), text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), words)
    return printed, time.perf_counter() - began, usage.ru_maxrss * 1024
