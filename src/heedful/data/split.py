"""Holding out validation examples when the user gave none."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import cast
from zlib import crc32

from heedful.data.examples import Document, E, Example, Labelled, Pair, Tagged
from heedful.data.spool import Spool
from heedful.errors import HeedfulError

_SHARE, _MOST_EXAMPLES = 0.1, 1000
_TEXT_SHARE, _MOST_BYTES, _LEAST_CHARACTERS = 0.03, 60_000, 40
_SHORTEST_PASSAGE, _MOST_PASSAGES = 2000, 8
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
    """A few long passages from all over the text. One stretch would keep a whole chapter from the model."""
    total = sum(len(document.text) for document in documents)
    if total < _LEAST_CHARACTERS:
        raise HeedfulError(f"{total} characters are too little text to train on and to validate with. Add more.")
    tail = documents[-1].text[-_MOST_BYTES:]
    wanted = int(min(max(total * _TEXT_SHARE, _LEAST_CHARACTERS / 4), _MOST_BYTES * len(tail) / len(tail.encode())))
    count = min(max(wanted // _SHORTEST_PASSAGE, 1), _MOST_PASSAGES)
    size, valid = wanted // count, list[Document]()
    starts = [(2 * number + 1) * total // (2 * count) - size // 2 for number in range(count)]

    def remainders() -> Iterator[Document]:
        offset = 0
        for document in documents:
            text, kept, reached = document.text, "", 0
            for start in (start - offset for start in starts if -size < start - offset < len(text)):
                first, last = _edge(text, start, size // 3), _edge(text, start + size, size // 3)
                if text[first:last].strip():
                    valid.append(Document(text[first:last]))
                    kept, reached = kept + text[reached:first], last
            offset += len(text)
            if rest := kept + text[reached:]:
                yield Document(rest)

    train = _stored_like(documents, remainders())
    if not valid:
        raise HeedfulError("The text has too much white space to hold some of it out. Give a file with --valid.")
    return train, valid


def _edge(text: str, ideal: int, reach: int) -> int:
    """The nearest place to cut within `reach`: an end or a line's start, else a word's start, else exactly there."""
    ideal = min(max(ideal, 0), len(text))
    ends = [end for end in (0, len(text)) if abs(end - ideal) <= reach]
    for mark in "\n ":
        found = text.rfind(mark, max(ideal - reach, 0), ideal), text.find(mark, ideal, ideal + reach)
        if places := ends + [place + 1 for place in found if place >= 0]:
            return min(places, key=lambda place: abs(place - ideal))
    return ideal
