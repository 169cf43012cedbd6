"""Terms whose translation is given."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import regex

from heedful.data.examples import Columns
from heedful.data.files import format_suffix, read_text
from heedful.data.reading import read
from heedful.errors import HeedfulError
from heedful.tasks.translate.literals import literal_spans
from heedful.text.words import word_spans

_SPACED_LETTER = r"[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_IN_WORD = regex.compile(rf"(?V1){_SPACED_LETTER}")

Words = tuple[str, ...]


class Term(NamedTuple):
    start: int
    end: int
    target: str


class Glossary:
    """A term matches whole words. Its small letters match capitals too: `apple` fits `Apple`, but not the reverse."""

    def __init__(self, pairs: Iterable[tuple[str, str]], name: str = "The glossary") -> None:
        self._entries: dict[Words, dict[Words, str]] = {}  # by words in small letters, then as written
        self._lengths: dict[str, set[int]] = {}  # of the terms that begin with a word
        for source, target in pairs:
            if not (isinstance(source, str) and isinstance(target, str) and source.strip() and target.strip()):
                raise HeedfulError(f"{name} has {source!r:.60} for {target!r:.60}; both must be text, and not empty.")
            words, target = _words(source, word_spans(source)), " ".join(_plain(target).split())
            key = tuple(word.casefold() for word in words)
            if (earlier := self._entries.setdefault(key, {}).setdefault(words, target)) != target:
                raise HeedfulError(f"{name} translates {source!r} both as {earlier!r} and as {target!r}.")
            self._lengths.setdefault(key[0], set()).add(len(key))

    @classmethod
    def of(cls, given: "Terms", languages: tuple[str, str] | None = None) -> "Glossary":
        """From a mapping, a JSON object, or any file of pairs that training reads."""
        if isinstance(given, Glossary):
            return given
        if isinstance(given, Mapping):
            return cls(given.items())
        if not isinstance(given, str | PathLike):
            raise HeedfulError(f"The glossary is {given!r:.60}, which is neither a file's name nor a mapping.")
        if pairs := _json_object(Path(given).expanduser()):
            return cls(pairs, str(given))
        dataset = read("translate", [given], Columns(), languages)
        if dataset.problems:
            raise HeedfulError(f"The glossary has a row that cannot be used. {dataset.problems[0]}")
        return cls(((pair.source, pair.target) for pair in dataset.examples), str(given))

    def find(self, sentence: str) -> list[Term]:
        """From left to right, the longest first. Addresses, placeholders and numbers are not searched inside."""
        spans = word_spans(sentence)
        words = _words(sentence, spans)
        keys = tuple(word.casefold() for word in words)
        if self._lengths.keys().isdisjoint(keys):
            return []
        inside = {at for start, end in literal_spans(sentence) for at in range(start + 1, end)}
        terms: list[Term] = []
        for first, (start, _) in enumerate(spans):
            if start in inside or (terms and start < terms[-1].end):
                continue
            for after in sorted((first + length for length in self._lengths.get(keys[first], ())), reverse=True):
                entries = self._entries.get(keys[first:after]) if after <= len(spans) else None
                if entries and spans[after - 1][1] not in inside and (target := _best(entries, words[first:after])):
                    terms.append(Term(start, spans[after - 1][1], target))
                    break
        return terms


Terms = Glossary | Mapping[str, str] | str | PathLike[str]


def occurrences(target: str, output: str) -> int:
    """As whole words and as given, but for a capital at the start."""
    output = _plain(output)
    return sum(
        not any(_IN_WORD.match(output, at - 1) and _IN_WORD.match(output, at) for at in found.span() if at)
        for found in re.finditer(f"{re.escape(target)}|^{re.escape(capitalised(target))}", output)
    )


def capitalised(target: str) -> str:
    """As it begins a sentence. A name such as iPhone stays."""
    return target[0].upper() + target[1:] if target.split()[0].islower() else target


def _json_object(path: Path) -> list[tuple[str, str]]:
    """The pairs of a file that is one object of texts, and not a table."""
    try:
        found = json.loads(read_text(path, [])) if format_suffix(path) == ".json" else None
    except (ValueError, RecursionError):  # JSON Lines, or a fault that the reader will name
        return []
    return list(found.items()) if isinstance(found, dict) and all(type(x) is str for x in found.values()) else []


def _best(entries: Mapping[Words, str], words: Words) -> str | None:
    """Of the entries whose capitals the text has too, the one with the most."""
    text = "".join(words)
    fitting = [
        (sum(map(str.isupper, written)), target)
        for entry, target in entries.items()
        for written in ["".join(entry)]
        if text.isupper() or all(own == other for own, other in zip(written, text, strict=False) if own.isupper())
    ]
    return entries.get(words) or (max(fitting)[1] if fitting else None)


def _words(text: str, spans: list[tuple[int, int]]) -> Words:
    return tuple(_plain(text[start:end]).replace("’", "'") for start, end in spans)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text)
