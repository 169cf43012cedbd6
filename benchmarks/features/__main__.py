"""Every feature through Python, the command line and HTTP. Run: python -m benchmarks.features"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.features.cases import GROUPS, Case, Material
from benchmarks.serving.client import HOST, MODELS, serving

_ENOUGH, _MOST_RUNS = 0.3, 5  # seconds of one cell, and repeats of it
_OPENER = build_opener(ProxyHandler({}))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that benchmarks/README.md describes")
    parser.add_argument("--translator", required=True, help="the folder of a model that translates English into Hindi")
    parser.add_argument("--only", type=_groups, default=list(GROUPS), help="some of " + ",".join(GROUPS))
    arguments = parser.parse_args()
    models = MODELS | {"translate": arguments.translator}

    print("| Feature | Input | Python, s | Command, s | HTTP, s |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        material = Material(arguments.data, models, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        port = cache(lambda: stack.enter_context(serving(models)).port)
        for group in arguments.only:
            for case in GROUPS[group](material):
                print(_row(case, port), flush=True)


def _groups(names: str) -> list[str]:
    if unknown := set(names.split(",")) - set(GROUPS):
        raise argparse.ArgumentTypeError(f"there is no {min(unknown)!r}")
    return names.split(",")


def _row(case: Case, port: Callable[[], int]) -> str:
    ways = [
        case.python,
        case.command and partial(_run, case.command),
        case.request and partial(_post, port(), *case.request),
    ]
    return f"| {case.feature} | {case.size} | {' | '.join(f'{_seconds(way):.3g}' if way else '' for way in ways)} |"


def _seconds(way: Callable[[], object]) -> float:
    """What is quick is repeated, and the median taken."""
    times: list[float] = []
    while sum(times) < _ENOUGH and len(times) < _MOST_RUNS:
        start = perf_counter()
        way()
        times.append(perf_counter() - start)
    return median(times)


def _run(arguments: list[object]) -> None:
    done = subprocess.run([sys.executable, "-m", "heedful", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"heedful {arguments[0]} failed: {done.stderr}")


def _post(port: int, path: str, body: Callable[[], object]) -> None:
    request = Request(f"http://{HOST}:{port}{path}", json.dumps(body()).encode(), {"Content-Type": "application/json"})
    with _OPENER.open(request) as answer:
        answer.read()


if __name__ == "__main__":
    main()
