"""Train with Heedful's default settings and with its peers, and set time, score and memory beside the targets."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from .engines import Result, run_heedful, run_peer
from .report import markdown
from .rows import ROWS, files


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the data sets, laid out as the README here says")
    parser.add_argument("--only", default=",".join(ROWS), metavar="ROW,...", help=", ".join(ROWS))
    parser.add_argument("--no-peers", action="store_true", help="except where a peer sets the target")
    parser.add_argument("--steps", type=int, help="train so many steps only, to check that everything runs")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / ".peers" / "training")
    arguments = parser.parse_args()
    names = arguments.only.split(",")
    try:
        for corpus in (ROWS[name].corpus for name in names):
            files(arguments.data, corpus.train + corpus.valid + corpus.test)
    except KeyError as error:
        parser.error(f"{error} is not one of {', '.join(ROWS)}")
    except FileNotFoundError as error:
        parser.error(str(error))

    arguments.output.mkdir(parents=True, exist_ok=True)
    results = {}
    for name in names:
        results[name] = _measure(name, arguments)
        # After each row, so that an interrupted run keeps what it has measured.
        (arguments.output / "training.json").write_text(json.dumps(results, indent=1, default=asdict))
        (arguments.output / "training.md").write_text(markdown(results))
    print(markdown(results), end="")


def _measure(name: str, arguments: argparse.Namespace) -> dict[str, Result]:
    row, data, steps = ROWS[name], arguments.data, arguments.steps
    peers = {"trainer": row.trainer, "frozen": row.frozen_peer}
    wanted = [peer for peer, present in peers.items() if present and not (arguments.no_peers and row.target)]
    results = {peer: run_peer(peer, name, data, steps) for peer in wanted}
    seconds = row.budget(results["trainer"].seconds if "trainer" in results else None)
    budget = ["--steps", str(steps)] if steps else ["--time", f"{seconds:.1f}s"]
    return {"heedful": run_heedful(name, data, budget, arguments.output / name)} | results


if __name__ == "__main__":
    main()
