"""What a model gave in an exam, with the counts behind every score."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

Counts = list[list[Any]]  # a row for each test example
Result = TypeVar("Result")

_LENGTH_GROUPS, _SMALLEST_GROUP, _WARMING_INPUTS = 6, 30, 32


@dataclass(frozen=True)
class Breakdown:
    """One metric on parts of the test set."""

    key: str
    title: str
    axis: str
    metric: str
    parts: dict[str, Counts]


@dataclass(frozen=True)
class Answers:
    inputs: list[str]
    references: list[str]
    outputs: list[str]
    per_second: float
    counts: dict[str, Counts]  # by metric
    breakdowns: list[Breakdown]


def timed(predict: Callable[[Sequence[Any]], list[Result]], inputs: Sequence[Any]) -> tuple[list[Result], float]:
    predict(inputs[:: max(len(inputs) // _WARMING_INPUTS, 1)])  # compiling the kernels is no part of the speed
    began = time.perf_counter()
    return predict(inputs), time.perf_counter() - began


def by_length(inputs: list[str], counts: dict[str, Counts], metric: str) -> Breakdown:
    """Groups of about equal size. Where a script has no spaces between words, characters are counted."""
    spaced = sum(map(len, inputs)) < 20 * sum(len(text.split()) for text in inputs)
    lengths = [len(text.split() if spaced else text) for text in inputs]
    size = max(len(inputs) // (_LENGTH_GROUPS + 1), _SMALLEST_GROUP)
    parts, first, held, left = {}, None, 0, len(inputs)
    for length, count in sorted(Counter(lengths).items()):
        first, held, left = length if first is None else first, held + count, left - count
        if left == 0 or (held >= size and left >= max(size // 3, _SMALLEST_GROUP)):
            rows = [row for row, own in zip(counts[metric], lengths, strict=True) if first <= own <= length]
            parts[span(first, length)], first, held = rows, None, 0
    return Breakdown(
        "length", "By source length", f"{'words' if spaced else 'characters'} in the source", metric, parts
    )


def span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"
