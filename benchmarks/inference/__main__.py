"""Time Heedful beside the fastest CPU runtimes, from text to result."""

import argparse
import json
import time
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from pathlib import Path

import heedful
from heedful.kernels.threads import set_threads

from .environments import HOME, PEERS, TITLES
from .limits import measure_machine
from .report import markdown
from .rounds import measure, prepare
from .startup import measure_startup
from .workloads import WORDS, WORKS, Inputs, Work, read_inputs


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    try:
        chosen = _choose(arguments)
    except (OSError, heedful.HeedfulError) as error:
        parser.error(str(error))
    threads = set_threads()
    trials = [prepare(work, inputs, arguments.engines, arguments.data.resolve(), threads) for work, inputs in chosen]

    start, machine = time.perf_counter(), measure_machine(threads)
    packages = {engine: PEERS[engine].packages for engine in arguments.engines if engine in PEERS}
    figures = {"machine": asdict(machine), "packages": packages, "works": {}}

    def save() -> None:
        figures["seconds"] = time.perf_counter() - start
        arguments.output.mkdir(parents=True, exist_ok=True)
        (arguments.output / "inference.json").write_text(json.dumps(figures, indent=1))
        (arguments.output / "inference.md").write_text(markdown(figures), encoding="utf-8")

    for trial in trials:
        if trial.jobs:
            figures["works"][trial.work.name] = measure(trial, arguments.rounds)
            save()  # an interrupted run keeps what it has measured
    if "heedful" in arguments.engines and "startup" in (arguments.only or ["startup"]):
        figures["startup"] = measure_startup(arguments.rounds)
    save()
    print(markdown(figures), end="")


def _choose(arguments: argparse.Namespace) -> list[tuple[Work, Inputs]]:
    works = [work for name, work in WORKS.items() if name in (arguments.only or WORKS)]
    chosen = [(work, read_inputs(work, arguments.data)) for work in works if work.unit != WORDS]
    own = [work for work in works if work.unit == WORDS]
    if own and arguments.translator:
        folder = str(arguments.translator.resolve(strict=True))
        languages = tuple(heedful.load(folder, precision="float32").languages or ("en", "hi"))
        if languages not in (("en", "de"), ("en", "hi")):
            raise heedful.HeedfulError("--translator needs a model from English to German or Hindi")
        chosen += [(replace(work, model=folder), read_inputs(work, arguments.data, languages[1])) for work in own]
    elif own and arguments.only:
        raise heedful.HeedfulError(f"{own[0].name} needs --translator")
    return chosen


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inference", description=__doc__)
    works = [*WORKS, "startup"]
    parser.add_argument("--data", type=Path, required=True, help="the data sets, laid out as benchmarks/README.md says")
    parser.add_argument("--only", type=_some_of(works), metavar="WORK,...", help=", ".join(works))
    parser.add_argument("--engines", type=_some_of(TITLES), default=list(TITLES), help=", ".join(TITLES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--translator", type=Path, help="a translator trained by Heedful")
    parser.add_argument("--output", type=Path, default=HOME, help="the folder for inference.md and inference.json")
    return parser


def _some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def names(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return text.split(",")

    return names


if __name__ == "__main__":
    main()
