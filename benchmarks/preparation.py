"""How the time and the memory of preparing data grow with its size: python -m benchmarks.preparation pairs|text

Each size is a synthetic corpus, on which a new process trains a tiny network for one step. Imports are not timed.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

_RUN = """
import json, resource, sys, time
from heedful.api.train import train

began = time.monotonic()
train(sys.argv[1], sys.argv[2], steps=1, config={"width": 32, "vocabulary": 4000}, quiet=True)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.monotonic() - began, peak]))
"""


def write_corpus(path: Path, megabytes: float, pairs: bool) -> int:
    """Lines of made-up words with Zipf's frequencies, hardly any two alike. Returns how many."""
    draw = random.Random(0)
    words = ["".join(draw.choices(ascii_lowercase, k=draw.randint(2, 8))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    phrases = [" ".join(draw.choices(words, cum_weights=weights, k=draw.randint(3, 9))) for _ in range(20_000)]
    line, lines, size = "{} {}\t{} {}\n" if pairs else "{} {} {} {}.\n", 0, 0
    with path.open("w", encoding="utf-8") as file:
        file.write("source\ttarget\n" * pairs)
        while size < megabytes * 1e6:
            size += file.write(line.format(*draw.choices(phrases, k=4)))
            lines += 1
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["pairs", "text"])
    parser.add_argument("--megabytes", type=float, nargs="+", default=[50, 500])
    options = parser.parse_args()
    task, name = ("translate", "pairs.tsv") if options.kind == "pairs" else ("generate", "text.txt")
    print("| MB | Lines | Seconds | Peak memory, MB |\n|---|---|---|---|")
    for megabytes in options.megabytes:
        with tempfile.TemporaryDirectory() as folder:
            lines = write_corpus(path := Path(folder, name), megabytes, options.kind == "pairs")
            seconds, peak = json.loads(subprocess.check_output([sys.executable, "-c", _RUN, task, path]))
        print(f"| {megabytes:g} | {lines:,} | {seconds:.1f} | {peak / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
