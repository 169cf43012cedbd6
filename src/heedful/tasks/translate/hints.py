"""What the marked words of a sentence look like once translated, and what the rest looks like."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds
from heedful.tasks.translate.glossary import Glossary
from heedful.tasks.translate.literals import ATOM, literal_spans, number_value
from heedful.tasks.translate.repair import Translate
from heedful.tasks.translate.segments import Span
from heedful.text.words import word_spans

_QUOTATION = re.compile(r'["“«„](.+?)["”»“]')

Grams = frozenset[str]
Phrase = tuple[str, int, int]  # a sentence, and where in it


class Hint(NamedTuple):
    inside: list[Grams]
    outside: list[Grams]


def find_hints(
    phrases: Sequence[Phrase], translations: Mapping[str, Translation], glossary: Glossary | None, translate: Translate
) -> Rounds[dict[Phrase, Hint]]:
    """Each phrase is translated alone. If that is unclear, so is its sentence, with it in quotes and without it."""
    alone = yield from translate([ATOM.sub("", text[start:end]) for text, start, end in phrases])
    hints: dict[Phrase, Hint] = {}
    unclear = []
    for (text, start, end), result in zip(phrases, alone, strict=True):
        own, words = text[start:end], result.text.strip(" .।。")
        terms = [term.target for term in glossary.find(own)] if glossary else []
        hints[text, start, end] = Hint(grams_of(" ".join([own, words, *terms])), [])
        if not any(translations[text].text.count(each) == 1 for each in (own, words) if each):
            unclear.append((text, start, end))
    variants = [
        ATOM.sub("X", text[:start] + middle + text[end:].lstrip(" " * (not middle)))
        for text, start, end in unclear
        for middle in (f'"{text[start:end]}"', "")
    ]
    results = yield from translate(variants)
    for key, quoted, rest in zip(unclear, results[::2], results[1::2], strict=True):
        if len(quotations := _QUOTATION.findall(quoted.text)) == 1:
            hints[key].inside.extend(grams_of(quotations[0]))
        hints[key].outside.extend(grams_of(rest.text))
    return hints


def whole_words(text: str) -> list[Span]:
    """Words and marks. An address or an amount is one word, so that no tag lands inside it."""
    literals = literal_spans(text)
    for start, end in literals:
        text = text[:start] + " " * (end - start) + text[end:]
    return sorted(literals + word_spans(text))


def grams_of(text: str) -> list[Grams]:
    """Each word's pairs of letters, by which its other forms are known too."""
    words = (text[start:end].casefold() for start, end in whole_words(text) or [(0, len(text))])
    padded = (f" {number_value(word) if word[:1].isdecimal() else word} " for word in words)
    return [frozenset(word[at : at + 2] for at in range(len(word) - 1)) for word in padded]


def likeness(word: Grams, others: list[Grams]) -> float:
    return max((2 * len(word & other) / (len(word) + len(other)) for other in others), default=0.0)
