"""The time from starting a process to its answer."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .environments import checkpoint_of, python_of, variables
from .workloads import SST2

SENTENCE = "A fine film"
SCRIPT = "import sys, transformers; print(transformers.pipeline('text-classification', sys.argv[1])(sys.argv[2]))"


def measure_startup(rounds: int) -> dict[str, list[float]]:
    """Both read the model from the same folder, so that the network plays no part."""
    heedful, model = Path(sys.executable).with_name("heedful"), checkpoint_of(SST2)
    commands = {
        "help": (heedful, "--help"),
        "warm": (heedful, "classify", model, SENTENCE),
        "transformers": (python_of("transformers"), "-c", SCRIPT, model, SENTENCE),
    }
    with tempfile.TemporaryDirectory() as empty_cache:

        def seconds(name: str) -> float:
            start = time.perf_counter()
            environment = variables() | {"HEEDFUL_CACHE": empty_cache}
            subprocess.run(commands[name], env=environment, capture_output=True, check=True)
            return time.perf_counter() - start

        times = {"first": [seconds("warm")]} | {name: [] for name in commands}
        seconds("transformers")  # leaves its bytecode and files in the caches
        for _ in range(rounds):
            for name in commands:
                times[name].append(seconds(name))
    return times
