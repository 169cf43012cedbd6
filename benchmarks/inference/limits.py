"""What the machine can do, and what a plain int8 pass over a network's matrices asks of it."""

import json
import math
import timeit
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open

from .engines.encoding import load_tokenizer
from .worker import Run
from .workloads import T5_PREFIX, Work

MEMORY_FACTOR = 1.3
CACHE_NUMBER_BYTES = 4
NOT_MULTIPLIED = ("embed", "wte", "wpe", "shared", "relative_attention_bias", "lm_head")
ONCE_PER_SOURCE = ("encoder.block", "EncDecAttention.k", "EncDecAttention.v")


@dataclass(frozen=True)
class Machine:
    cpu: str
    threads: int
    bytes_per_second: float
    int8_operations_per_second: float


def measure_machine(threads: int) -> Machine:
    """The best of several tries at summing an array far larger than any cache, and at oneDNN's int8 product."""
    array = torch.ones(1 << 27)
    reading = min(timeit.repeat(array.sum, number=1, repeat=10))
    size = 2048
    left, right = torch.randint(-128, 128, (2, size, size), dtype=torch.int8)
    multiplying = min(timeit.repeat(lambda: torch._int_mm(left, right), number=1, repeat=10))
    return Machine(torch.cpu.get_capabilities()["cpu_name"], threads, array.nbytes / reading, 2 * size**3 / multiplying)


class Network:
    def __init__(self, work: Work, checkpoint: Path) -> None:
        self.work, self.tokenizer = work, load_tokenizer(checkpoint)
        self.config = json.loads((checkpoint / "config.json").read_text())
        with safe_open(checkpoint / "model.safetensors", "numpy") as file:
            sizes = {name: math.prod(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
        self.weights = sum(sizes.values())
        self.body = self.weights - _total(sizes, NOT_MULTIPLIED)
        self.source = _total(sizes, ONCE_PER_SOURCE) if work.task == "translate" else self.body
        self.head = max(sizes.values()) if work.task in ("generate", "translate") else 0  # the vocabulary's table

    def shares(self, texts: list[str], run: Run, machine: Machine) -> dict[str, float]:
        """Drafting and other ways to skip work can take a share past 1."""
        work = self.work
        texts = [T5_PREFIX * (work.task == "translate") + text for text in texts[: len(run.results)]]
        calls = 1 if work.batched else len(texts)
        if work.task == "translate":
            first, later = self.source, self.body - self.source + self.head
            steps = self._lengths(run.results)
        else:
            first, later = self.body + self.head, self.body + self.head
            steps = [max(0, work.new_tokens - 1)] * len(texts)
        products = sum(self._lengths(texts)) * self.source + len(texts) * (first - self.source)
        products += sum(steps) * work.beam * later
        read = calls * first + (max(steps) if work.batched else sum(steps)) * later
        return {
            "bandwidth": read / run.seconds / machine.bytes_per_second,
            "int8 peak": 2 * products / run.seconds / machine.int8_operations_per_second,
        }

    def allowed_bytes(self, texts: list[str]) -> float | None:
        """The target for memory. A file has none, since the engine chooses how much to have in flight."""
        if self.work.task != "generate":
            return None if self.work.batched else MEMORY_FACTOR * self.weights
        config = self.config
        if "n_embd" in config:
            per_token = 2 * config["n_layer"] * config["n_embd"]
        else:
            per_token = 2 * config["num_hidden_layers"] * config["num_key_value_heads"] * config["head_dim"]
        tokens = (max(self._lengths(texts)) + self.work.new_tokens) * (self.work.count if self.work.batched else 1)
        return MEMORY_FACTOR * self.weights + CACHE_NUMBER_BYTES * per_token * tokens

    def _lengths(self, texts: list[str]) -> list[int]:
        return [len(encoding) for encoding in self.tokenizer.encode_batch(texts)]


def _total(sizes: dict[str, int], parts: tuple[str, ...]) -> int:
    return sum(size for name, size in sizes.items() if any(part in name for part in parts))
