"""Translating a sentence again when its numbers, addresses or placeholders did not reach the output."""

from collections.abc import Callable, Mapping

from heedful.tasks.results import Translation
from heedful.tasks.translate.literals import (
    may_be_in_words,
    missing_literals,
    numbers_in,
    split_at_literals,
    substitute,
)
from heedful.tasks.translate.rounds import Rounds

IN_PIECES = "translated in pieces"
_STAND_INS = [str(number) for number in range(23, 100, 4) if number % 11]  # short, and unlike each other
_STOPS = ".।。"

Translate = Callable[[list[str]], Rounds[list[Translation]]]


def repaired(translations: Mapping[str, Translation], translate: Translate) -> Rounds[dict[str, Translation]]:
    """A better translation for each sentence that lost something. What still cannot be vouched for is flagged."""
    lost = {key: literals for key, result in translations.items() if (literals := missing_literals(key, result.text))}
    best = {sentence: translations[sentence] for sentence in lost}
    broken = {key: split_at_literals(key) for key in lost if not may_be_in_words(lost[key], key, best[key].text)}
    if broken:
        mended = yield from _with_stand_ins(broken, lost, translate)
        best |= mended | (
            yield from _around_literals({key: parts for key, parts in broken.items() if key not in mended}, translate)
        )
    return {
        key: Translation(result.text, result.flags + [f"missing {each}" for each in missing_literals(key, result.text)])
        for key, result in best.items()
    }


def _with_stand_ins(
    sentences: Mapping[str, list[str]], lost: Mapping[str, list[str]], translate: Translate
) -> Rounds[dict[str, Translation]]:
    """Models copy a two-digit number far more surely than a long one or a URL, and still put it where it belongs."""
    masked = {sentence: _masked(parts, lost[sentence]) for sentence, parts in sentences.items()}
    results = yield from translate([text for text, _ in masked.values()])
    mended = {}
    for (sentence, (text, meanings)), result in zip(masked.items(), results, strict=True):
        restored = substitute(result.text, meanings)
        if (
            not result.flags
            and numbers_in(result.text) == numbers_in(text)
            and not missing_literals(sentence, restored)
        ):
            mended[sentence] = Translation(restored)
    return mended


def _masked(parts: list[str], lost: list[str]) -> tuple[str, dict[str, str]]:
    """The sentence with stand-ins, and what each means. A short number that got through stays, for its grammar."""
    taken = numbers_in(" ".join(parts))
    free = (number for number in _STAND_INS if number not in taken)
    masked, meanings = list(parts), {}
    for index in range(1, len(parts), 2):
        literal = parts[index]
        if (literal in lost or len(literal) > 2 or not literal.isdecimal()) and (stand_in := next(free, None)):
            masked[index], meanings[stand_in] = stand_in, literal
    return "".join(masked), meanings


def _around_literals(sentences: Mapping[str, list[str]], translate: Translate) -> Rounds[dict[str, Translation]]:
    """The last resort keeps every literal, at the price of the target language's word order."""
    results = iter((yield from translate([words for parts in sentences.values() for words in parts[::2]])))
    mended = {}
    for sentence, parts in sentences.items():
        text, flags = "", [IN_PIECES]
        for words, literal in zip(parts[::2], [*parts[1::2], ""], strict=True):
            result = next(results)
            text += (_unfinished(result.text, words) if literal else result.text) + literal
            flags += result.flags
        mended[sentence] = Translation(text, list(dict.fromkeys(flags)))
    return mended


def _unfinished(translation: str, source: str) -> str:
    """Without the full stop that a model puts after any fragment."""
    if source.rstrip().endswith(tuple(_STOPS)):
        return translation
    words = translation.rstrip()
    return words.rstrip(_STOPS) + translation[len(words) :]
