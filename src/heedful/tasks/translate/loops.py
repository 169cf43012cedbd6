"""Telling a translation that repeats itself from one that doubles a word, as many languages do."""

import re
from itertools import pairwise

import regex

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_STUTTER = re.compile(r"(\D{1,8}?)\1{5}")  # inside a word, or of punctuation
LONGEST_PHRASE = 32
_RAMBLING = 0.2  # of the pairs of words have come before


def loops(source: str, output: str) -> bool:
    """A source that repeats itself excuses its translation, but a row of dots or spaces excuses no words."""
    if _repeats_words(output):
        return not (_repeats_words(source) or any(map(_WORD.search, _STUTTER.findall(source))))
    return _stutters(output) and not (_STUTTER.search(" ".join(source.split())) or _repeats_words(source))


def rambles(source: str, output: str) -> bool:
    """Whether it keeps returning to the same words, though never in an exact loop."""
    return _repeated_share(output) > _repeated_share(source) + _RAMBLING


def _repeated_share(text: str) -> float:
    pairs = list(pairwise(_WORD.findall(text.lower())))
    return 1 - len(set(pairs)) / len(pairs) if pairs else 0.0


def _stutters(text: str) -> bool:
    """The pattern is slow. It can match only where the text, moved along by one repeat, equals itself for five."""
    letters = text.encode("utf-32-le", "replace")[::4]
    number, size = int.from_bytes(letters), len(letters)
    likely = any(bytes(5 * step) in (number ^ number >> 8 * step).to_bytes(size) for step in range(1, 9))
    return likely and _STUTTER.search(text) is not None


def _repeats_words(text: str) -> bool:
    """Whether a word or two come three times running, or a longer phrase twice."""
    words = _WORD.findall(text.lower())
    if len(words) - len(set(words)) < 2:
        return False
    places: dict[str, list[int]] = {}
    for place, word in enumerate(words):
        for earlier in places.setdefault(word, [])[-LONGEST_PHRASE:]:
            size = place - earlier
            run = size if size > 2 else 2 * size
            if size <= LONGEST_PHRASE and words[earlier : earlier + run] == words[place : place + run]:
                return True
        places[word].append(place)
    return False
