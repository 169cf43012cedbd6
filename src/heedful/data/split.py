"""Holding out validation examples when the user gave none."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import cast
from zlib import crc32

from heedful.data.examples import Document, E, Example, Labelled, Pair, Tagged
from heedful.data.spool import Spool
from heedful.errors import HeedfulError

_SHARE, _MOST_EXAMPLES = 0.1, 1000
_TEXT_SHARE, _MOST_BYTES, _LEAST_CHARACTERS = 0.05, 60_000, 40
_MOST_CANDIDATES = 50_000


def input_text(example: Example) -> str:
    """What a model is given of an example."""
    if isinstance(example, Tagged):
        return " ".join(example.words)
    return example.source if isinstance(example, Pair) else example.text


def input_key(example: Example) -> str:
    """Equal for inputs that differ only in case and spacing."""
    return " ".join(input_text(example).casefold().split())


def split(examples: Sequence[E], seed: int) -> tuple[Sequence[E], list[E]]:
    """Training and validation examples, each in their first order. Equal inputs stay on one side."""
    if examples and isinstance(examples[0], Document):
        return cast(tuple[Sequence[E], list[E]], _split_text(cast(Sequence[Document], examples)))
    share = _MOST_CANDIDATES / max(len(examples), 1)
    while not (held := _held_of_share(examples, share, seed)) and share < 1:
        share *= 8
    if not held:
        labelled = examples and isinstance(examples[0], Labelled)
        need = "two different texts with the same label" if labelled else "two different inputs"
        raise HeedfulError(
            f"Too little data to hold some out for validation: that takes at least {need}. "
            "Add examples, or give a validation file with --valid."
        )
    rest = (example for index, example in enumerate(examples) if index not in held)
    return _stored_like(examples, rest), [examples[index] for index in sorted(held)]


def _stored_like(examples: Sequence[E], chosen: Iterable[E]) -> Sequence[E]:
    return Spool(chosen) if isinstance(examples, Spool) and examples.spilled else list(chosen)


def _held_of_share(examples: Sequence[Example], share: float, seed: int) -> set[int]:
    """To spare memory, only a share of the inputs are candidates. A hash picks them, each with all its copies."""
    groups: dict[str, list[int]] = {}
    places: list[int] = []
    labels: list[tuple[str, ...]] = []
    for place, example in enumerate(examples):
        key = input_key(example)
        if share >= 1 or crc32(key.encode(errors="replace"), seed % 2**32) < share * 2**32:
            groups.setdefault(key, []).append(len(places))
            places.append(place)
            labels.append(example.labels if isinstance(example, Labelled) else ())
    shuffled = list(groups.values())
    random.Random(seed).shuffle(shuffled)
    counts = Counter(chain.from_iterable(labels))
    rarest = {own: min(own, key=counts.__getitem__, default="") for own in set(labels)}
    return {places[index] for index in _hold_out(shuffled, [rarest[own] for own in labels])}


def _hold_out(groups: list[list[int]], strata: list[str]) -> set[int]:
    left = Counter(strata)
    share = min(_SHARE, _MOST_EXAMPLES / max(len(strata), 1))
    room = {stratum: max(1, round(count * share)) for stratum, count in left.items()}
    held: set[int] = set()
    served: set[str] = set()
    # A group too large for its label's share is taken only if the label would otherwise have nothing.
    for must_fit in (True, False):
        for group in groups if must_fit else sorted(groups, key=len):
            stratum = strata[group[0]]
            if room[stratum] <= 0 or group[0] in held or (not must_fit and stratum in served):
                continue
            counts = Counter(strata[index] for index in group)
            if any(count >= left[name] or (must_fit and count > room[name]) for name, count in counts.items()):
                continue
            reserved = len(left) - len(served) if stratum in served else 0  # a place for each label yet to come
            if held and len(held) + len(group) + reserved > _MOST_EXAMPLES:
                continue
            held.update(group)
            served.update(counts)
            for name, count in counts.items():
                left[name] -= count
                room[name] -= count
        if len(served) == len(left):
            break
    return held


def _split_text(documents: Sequence[Document]) -> tuple[Sequence[Document], list[Document]]:
    """The end of the text is held out, since neighbouring passages give each other away."""
    total = sum(len(document.text) for document in documents)
    if total < _LEAST_CHARACTERS:
        raise HeedfulError(f"{total} characters are too little text to train on and to validate with. Add more.")
    tail = documents[-1].text[-_MOST_BYTES:]
    wanted = int(min(max(total * _TEXT_SHARE, _LEAST_CHARACTERS / 4), _MOST_BYTES * len(tail) / len(tail.encode())))
    whole = len(documents)
    while len(documents[whole - 1].text) <= wanted:
        whole -= 1
        wanted -= len(documents[whole].text)
    last, valid = documents[whole - 1], list(documents[whole:])
    cut = _cut(text := last.text, wanted, anywhere=not valid)
    if text[:cut].strip() and text[cut:].strip():
        last, valid[:0] = Document(text[:cut]), [Document(text[cut:])]
    if not valid:
        raise HeedfulError("The text ends in too much white space to hold its end out. Give a file with --valid.")
    return _stored_like(documents, chain(islice(documents, whole - 1), [last])), valid


def _cut(text: str, wanted: int, anywhere: bool) -> int:
    """Where to cut off about `wanted` characters: at a line break, else (if `anywhere`) a space, else exactly."""
    end = len(text.rstrip())
    ideal = max(end - wanted, 1)
    for mark in "\n " if anywhere else "\n":
        after, before = text.find(mark, ideal - 1, end - wanted // 2), text.rfind(mark, max(end - 2 * wanted, 0), ideal)
        if after >= 0 or before >= 0:
            return (after if after >= 0 else before) + 1
    return ideal if anywhere else len(text)
