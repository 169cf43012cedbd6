"""Every feature through Python, the command line and HTTP. Run: python -m benchmarks.features"""

import argparse
import compileall
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter

import heedful
from benchmarks.features.cases import GROUPS
from benchmarks.features.material import Material
from benchmarks.serving.client import MODELS

_ENOUGH, _MOST_RUNS = 0.3, 5  # seconds of one cell, and repeats of it


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that benchmarks/README.md describes")
    parser.add_argument("--translator", required=True, help="the folder of a model that translates English into Hindi")
    parser.add_argument("--only", type=_groups, default=list(GROUPS), help="some of " + ",".join(GROUPS))
    arguments = parser.parse_args()
    compileall.compile_dir(Path(heedful.__file__).parent, quiet=1)  # as installing does

    print("| Feature | Input | Python, s | Command, s | HTTP, s |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        material = Material(arguments.data, MODELS | {"translate": arguments.translator}, scratch, stack)
        for group in arguments.only:
            for case in GROUPS[group](material):
                ways = (case.python, case.command, case.http)
                cells = [_seconds(way, 1 if case.once else _MOST_RUNS) if way else "" for way in ways]
                print(f"| {case.feature} | {case.size} | {' | '.join(cells)} |", flush=True)


def _groups(names: str) -> list[str]:
    if unknown := set(names.split(",")) - set(GROUPS):
        raise argparse.ArgumentTypeError(f"there is no {min(unknown)!r}")
    return names.split(",")


def _seconds(way: Callable[[], object], most_runs: int) -> str:
    """What is quick is repeated, and the median taken."""
    times: list[float] = []
    while sum(times) < _ENOUGH and len(times) < most_runs:
        start = perf_counter()
        way()
        times.append(perf_counter() - start)
    return f"{median(times):.{3 if median(times) < 0.1 else 2}f}"


if __name__ == "__main__":
    main()
