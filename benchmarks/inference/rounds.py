"""Times one work: every engine loads and warms up, and then they take turns."""

import hashlib
import json
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from .engines.encoding import load_tokenizer
from .environments import HOME, PEERS, checkpoint_of, model_for, python_of
from .limits import Network, measure_machine
from .quality import quality
from .worker import Run, Worker
from .workloads import PROMPT_TOKENS, TOKENS, WORDS, Inputs, Job, Work

CONTENDER = 0.6  # a peer below this share of the fastest peer's speed in the first round takes no further round
SETTLE_SECONDS = 0.1  # the last engine's threads spin for a moment before they sleep


@dataclass(frozen=True)
class Trial:
    """A work with everything installed and converted."""

    work: Work
    inputs: Inputs
    jobs: dict[str, Job]
    reference: list[Any]  # float32's results for the first round; none where sampling makes them differ anyway


def prepare(work: Work, inputs: Inputs, engines: list[str], data: Path, threads: int) -> Trial:
    if work.unit == WORDS:
        jobs = {"heedful": Job(work, Path(work.model), Path(work.model), threads)} if "heedful" in engines else {}
        return Trial(work, inputs, jobs, [])
    checkpoint = checkpoint_of(work.model)
    able = [engine for engine in engines if engine == "heedful" or work.model in PEERS[engine].models]
    for engine in able:
        python_of(engine)
    jobs = {engine: Job(work, model_for(engine, work.model, data), checkpoint, threads) for engine in able}
    reference = [] if work.sampled else _reference(Job(work, checkpoint, checkpoint, threads), inputs.of_round(work, 0))
    return Trial(work, inputs, jobs, reference)


def measure(trial: Trial, rounds: int) -> dict[str, Any]:
    work, runs = trial.work, _take_turns(trial, rounds)
    engines = {
        engine: {
            "speed": median(speeds := [_speed(trial, number, run) for number, run in enumerate(own)]),
            "rounds": [
                {"speed": speed, "seconds": run.seconds, "inputs": len(run.results)}
                for speed, run in zip(speeds, own, strict=True)
            ],
            "quality": quality(work, own[0].results, trial.inputs.gold, trial.reference),
            "idle_bytes": own[-1].idle_bytes,
            "peak_bytes": own[-1].peak_bytes,
        }
        for engine, own in runs.items()
    }
    record = {"title": work.title, "unit": work.unit, "target": work.target, "engines": engines}
    if trial.reference and trial.inputs.gold:
        record["float32"] = quality(work, trial.reference, trial.inputs.gold, [])
    if "heedful" in runs and work.unit != WORDS:
        network = Network(work, trial.jobs["heedful"].checkpoint)
        machine = measure_machine(trial.jobs["heedful"].threads)  # again, as a virtual machine's bandwidth drifts
        record["machine"] = asdict(machine)
        shares = [
            network.shares(trial.inputs.of_round(work, number), run, machine)
            for number, run in enumerate(runs["heedful"])
        ]
        record["shares"] = {limit: median(share[limit] for share in shares) for limit in shares[0]}
        record["allowed_bytes"] = network.allowed_bytes(trial.inputs.texts)
    return record


def contenders(speeds: dict[str, float]) -> list[str]:
    bar = CONTENDER * max((speed for engine, speed in speeds.items() if engine != "heedful"), default=0)
    return [engine for engine, speed in speeds.items() if engine == "heedful" or speed >= bar]


def _take_turns(trial: Trial, rounds: int) -> dict[str, list[Run]]:
    def start(engine: str) -> Worker:
        return Worker(python_of(engine), engine, trial.jobs[engine])

    with ExitStack() as stack:
        workers = {engine: stack.enter_context(start(engine)) for engine in trial.jobs if engine != "heedful"}
        if "heedful" in trial.jobs:
            with start("heedful") as first:  # fills the caches on disk, so that the next one's memory is a warm start's
                first.run(trial.inputs.warm_up)
            workers["heedful"] = stack.enter_context(start("heedful"))
        for worker in workers.values():
            worker.run(trial.inputs.warm_up)
        runs: dict[str, list[Run]] = {engine: [] for engine in trial.jobs}
        playing = list(trial.jobs)
        for number in range(rounds):
            for engine in reversed(playing) if number % 2 else playing:
                time.sleep(SETTLE_SECONDS)
                run = workers[engine].run(trial.inputs.of_round(trial.work, number), seed=100 * (number + 1))
                runs[engine].append(run)
                speed = _speed(trial, number, run)
                print(f"{trial.work.name}, round {number + 1}, {engine}: {speed:,.0f}", file=sys.stderr)
            playing = contenders({engine: _speed(trial, 0, own[0]) for engine, own in runs.items()})
    return runs


def _speed(trial: Trial, number: int, run: Run) -> float:
    work, texts = trial.work, trial.inputs.of_round(trial.work, number)
    if work.unit == TOKENS:
        return sum(tokens for _, tokens in run.results) / run.seconds
    if work.unit == PROMPT_TOKENS:
        return sum(map(len, load_tokenizer(checkpoint_of(work.model)).encode_batch(texts))) / run.seconds
    if work.unit == WORDS:
        return sum(len(text.split()) for text in texts) / run.seconds
    return len(texts) / run.seconds


def _reference(job: Job, texts: list[str]) -> list[Any]:
    work = job.work
    digest = hashlib.sha256(json.dumps([work.model, work.new_tokens, work.beam, texts]).encode()).hexdigest()[:12]
    path = HOME / "references" / f"{work.name}-{digest}.json"
    if not path.exists():
        print(f"Running {work.name} in float32, for reference", file=sys.stderr)
        with Worker(python_of("transformers"), "reference", job) as worker:
            results = worker.run(texts, whole=True).results
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(results))
    return json.loads(path.read_text())
