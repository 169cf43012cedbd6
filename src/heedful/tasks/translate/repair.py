"""Translating a sentence again when its numbers, addresses, placeholders or given terms did not reach the output."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from heedful.tasks.results import Translation
from heedful.tasks.rounds import Rounds, together
from heedful.tasks.translate.attempts import Translator
from heedful.tasks.translate.glossary import Glossary, Term, capitalised, occurrences
from heedful.tasks.translate.literals import ATOM, has_words, literal_spans, may_be_in_words, missing_literals
from heedful.tasks.translate.stand_ins import Fixed, masked

IN_PIECES = "translated in pieces"
_STOPS = ".।。"

Translate = Callable[[list[str]], Rounds[list[Translation]]]


@dataclass
class _Broken:
    sentence: str
    terms: list[Term]
    fixed: list[Fixed]
    lost: list[str]

    @classmethod
    def of(cls, sentence: str, terms: list[Term], lost: list[str]) -> Self:
        fixed = [Fixed(*term, is_term=True) for term in terms]
        fixed += [
            Fixed(start, end, sentence[start:end])
            for start, end in literal_spans(sentence)
            if not any(term.start <= start < term.end for term in terms)
        ]
        return cls(sentence, terms, sorted(fixed), lost)

    def hidden(self) -> list[Fixed]:
        """A short number that got through stays, for its grammar."""
        return [
            fixed
            for fixed in self.fixed
            if fixed.is_term or fixed.target in self.lost or not re.fullmatch(r"\d\d?", fixed.target)
        ]

    def words(self) -> list[str]:
        """What lies before, between and after the fixed parts."""
        edges = [0, *(edge for fixed in self.fixed for edge in fixed[:2]), len(self.sentence)]
        return [self.sentence[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def repaired(
    translator: Translator, translations: Mapping[str, Translation], glossary: Glossary | None, translate: Translate
) -> Rounds[dict[str, Translation]]:
    """A better translation for each sentence that lost something. What still cannot be vouched for is flagged."""
    best, broken = {}, []
    for sentence, result in translations.items():
        terms = glossary.find(sentence) if glossary else []
        lost = _missing(sentence, terms, result.text) + ATOM.findall(sentence)
        if lost and may_be_in_words(lost, sentence, result.text):
            best[sentence] = Translation(result.text, result.flags + [f"missing {each}" for each in lost])
        elif lost or (terms and result.flags):
            broken.append(_Broken.of(sentence, terms, lost))
    best |= yield from _with_stand_ins(translator, broken, surest=False)
    # The last two remedies share a round, since one of few sentences takes nearly as long as one of many.
    broken = [each for each in broken if each.sentence not in best]
    whole, pieces = yield from together(
        [_with_stand_ins(translator, broken, surest=True), _in_pieces(broken, translate)]
    )
    return best | pieces | whole


def _with_stand_ins(translator: Translator, broken: list[_Broken], surest: bool) -> Rounds[dict[str, Translation]]:
    masks = [
        (each, masked(each.sentence, each.hidden(), surest)) for each in broken if any(map(has_words, each.words()))
    ]
    results = yield from translator.once(list(dict.fromkeys(mask.text for _, mask in masks)), strict=surest)
    mended = {}
    for each, mask in masks:
        result = results.get(mask.text)
        text = mask.restored(result.text) if result and not result.flags else None
        if text and not _missing(each.sentence, each.terms, text):
            misfits = ATOM.sub("markup", ", ".join(mask.misfits))
            mended[each.sentence] = Translation(text, [f"grammar may not fit {misfits}"] if misfits else [])
    return mended


def _missing(sentence: str, terms: list[Term], output: str) -> list[str]:
    for start, end, _ in reversed(terms):
        sentence = f"{sentence[:start]} {sentence[end:]}"
    missing = missing_literals(sentence, output)
    if terms:
        wanted = Counter(term.target for term in terms)
        missing += [target for target, count in wanted.items() if occurrences(target, output) < count]
    return missing


def _in_pieces(broken: list[_Broken], translate: Translate) -> Rounds[dict[str, Translation]]:
    """The last resort keeps everything, at the price of the target language's word order."""
    results = iter((yield from translate([words for each in broken for words in each.words()])))
    mended = {}
    for each in broken:
        text, flags = "", [IN_PIECES] * any(map(has_words, each.words()))
        for words, fixed in zip(each.words(), [*each.fixed, None], strict=True):
            result = next(results)
            flags += result.flags
            if fixed is None:
                text += result.text
            elif fixed.is_term and fixed.start == 0 and each.sentence[0].isupper():
                text += capitalised(fixed.target)
            else:
                text += _unfinished(result.text, words) + fixed.target
        mended[each.sentence] = Translation(text, list(dict.fromkeys(flags)))
    return mended


def _unfinished(translation: str, source: str) -> str:
    """Without the full stop that a model puts after any fragment."""
    if source.rstrip().endswith(tuple(_STOPS)):
        return translation
    words = translation.rstrip()
    return words.rstrip(_STOPS) + translation[len(words) :]
