"""The examples that every run of a comparison shares: a user's, or a built-in task's."""

import hashlib
import os
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from heedful.api.train import reported
from heedful.data.examples import Columns, Pair, is_multi_label
from heedful.data.objects import are_paths
from heedful.data.reading import Data, read
from heedful.data.split import input_key, split
from heedful.errors import HeedfulError
from heedful.training.progress import Progress

BUILT_IN = {"copy": 1, "reverse": -1}  # the direction in which the target runs through the source
DEFAULT_LENGTHS = (5, 10, 15, 20, 30)

_SHORTEST, _LONGEST, _MOST_LENGTHS = 3, 200, 12
_TRAINING_SEQUENCES, _VALIDATION_SEQUENCES, _TESTED_PER_LENGTH = 30_000, 200, 200


@dataclass(frozen=True)
class Material:
    task: str
    name: str
    train: Sequence[Any]
    valid: Sequence[Any]
    test: Sequence[Any]
    languages: tuple[str, str] | None = None

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in (self.train, self.valid, self.test):
            for example in chain([len(part)], part):
                digest.update(ascii(example).encode())
        return digest.hexdigest()

    def leaked(self) -> int:
        """How many test inputs are also training inputs."""
        known = set(map(input_key, self.test)).intersection(map(input_key, self.train))
        return sum(input_key(example) in known for example in self.test)


def read_material(
    task: str,
    data: Data,
    valid: Data | None,
    test: Data | None,
    columns: Columns,
    languages: tuple[str, str] | None,
    progress: Progress,
) -> Material:
    """What is not given is held out of the training data, in the same way for every seed."""
    found = reported(read(task, data, columns, languages), "training", progress)
    train: Sequence[Any]
    train, languages = found.examples, languages or found.languages
    held: dict[str, Sequence[Any]] = {}
    for use, given in (("test", test), ("validation", valid)):
        if given is None:
            train, held[use] = split(train, seed=0)
            progress.note(f"Held out part of the training data as the {use} set.")
        else:
            held[use] = reported(read(task, given, columns, languages), use, progress).examples
    if task == "classify" and is_multi_label(chain(train, *held.values())):
        raise HeedfulError("A comparison scores one label for each text, but some of these texts have several.")
    return Material(task, _name(task, data), train, held["validation"], held["test"], languages)


def _name(task: str, data: Data) -> str:
    items: Any = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(items, list | tuple) or not are_paths(task, list(items)):
        return "a list of examples"
    return ", ".join(Path(item).name for item in items[:3]) + (f" and {len(items) - 3} more" if items[3:] else "")


def built_in_material(task: str, lengths: str | Sequence[int] | None) -> Material:
    """Random letters to copy or reverse. Training has every length up to the longest; the test has those chosen."""
    chosen, generator = _checked_lengths(lengths), random.Random(0)

    def pair(length: int) -> Pair:
        letters = generator.choices(ascii_lowercase, k=length)
        return Pair(" ".join(letters), " ".join(letters[:: BUILT_IN[task]]))

    def of_any_length(count: int) -> list[Pair]:
        return [pair(generator.randint(_SHORTEST, chosen[-1])) for _ in range(count)]

    test = [pair(length) for length in chosen for _ in range(_TESTED_PER_LENGTH)]
    valid = of_any_length(_VALIDATION_SEQUENCES)
    held = {*test, *valid}
    train = [example for example in of_any_length(_TRAINING_SEQUENCES) if example not in held]
    return Material("translate", f"random sequences of {_SHORTEST} to {chosen[-1]} letters", train, valid, test)


def _checked_lengths(lengths: str | Sequence[int] | None) -> list[int]:
    if lengths is None:
        lengths = DEFAULT_LENGTHS
    parts = [str(part).strip() for part in (lengths.split(",") if isinstance(lengths, str) else lengths)]
    allowed = {str(length) for length in range(_SHORTEST, _LONGEST + 1)}
    if not (1 <= len(parts) <= _MOST_LENGTHS and allowed.issuperset(parts)):
        raise HeedfulError(
            f"--lengths takes up to {_MOST_LENGTHS} whole numbers from {_SHORTEST} to {_LONGEST}, such as 5,10,20; "
            f"not {lengths!r}."
        )
    return sorted(set(map(int, parts)))
