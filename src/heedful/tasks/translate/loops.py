"""Telling a translation that repeats itself from one that doubles a word, as many languages do."""

import re

import regex

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_STUTTER = re.compile(r"(\D{1,8}?)\1{5}")  # inside a word, or of punctuation
LONGEST_PHRASE = 32


def loops(source: str, output: str) -> bool:
    return _repeats(output) and not _repeats(source)


def _repeats(text: str) -> bool:
    """Whether a word or two come three times running, or a longer phrase twice."""
    if _STUTTER.search(text):
        return True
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
