"""Short stand-ins, which models copy far more surely than a long number, an address or a foreign term."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heedful.tasks.translate.glossary import capitalised
from heedful.tasks.translate.literals import is_verbatim, number_value, numbers_in

_NAMES = [f"X{number}" for number in range(1, 10)]
_NUMBERS = [str(number) for number in range(23, 100, 4) if number % 11]  # unlike each other
_YEARS = ["2010", "2012", "2005", "2015", "1990"]
_STAND_IN = re.compile(r"(?:(?<![A-Za-z])[Xx])?\d+(?:[.,]\d+)*")
_COUNT = re.compile(r"%[^a-z]*(?:\(\w+\))?l*[difu]|.?\{+ ?(?:n\b|num|\w*(?:count|total|amount)).*", re.IGNORECASE)
_YEAR = re.compile(r"(?:1[5-9]|20)\d\d")


class Fixed(NamedTuple):
    """A part of a sentence whose translation is known: a literal, or a glossary's term."""

    start: int
    end: int
    target: str
    is_term: bool = False


class Masked(NamedTuple):
    text: str
    meanings: dict[str, Fixed]  # of the stand-ins
    misfits: list[str]  # what has a stand-in that may call for other grammar than it does itself

    def restored(self, output: str) -> str | None:
        """None unless the output has each stand-in once, and no number of the model's own."""
        found = Counter(map(_spelling, _STAND_IN.findall(output)))
        if any(found[stand_in] != 1 for stand_in in self.meanings) or numbers_in(output) - numbers_in(self.text):
            return None

        def meaning(match: re.Match[str]) -> str:
            if not (fixed := self.meanings.get(_spelling(match[0]))):
                return match[0]
            return capitalised(fixed.target) if fixed.is_term and match.start() == 0 else fixed.target

        return _STAND_IN.sub(meaning, output)


def masked(sentence: str, hidden: Sequence[Fixed], surest: bool) -> Masked:
    """Each stand-in has the grammar of what it hides, if it can. The `surest` are all numbers of two digits."""
    taken = set(numbers_in(sentence))
    text, meanings, misfits, copied = "", {}, [], 0
    for fixed in hidden:
        alike = [each for each in _alike(fixed) if not surest or (len(each) == 2 and each.isdecimal())]
        if stand_in := next((each for each in alike + _NUMBERS if each.removeprefix("X") not in taken), None):
            taken.add(stand_in.removeprefix("X"))
            text, copied = text + sentence[copied : fixed.start] + stand_in, fixed.end
            meanings[stand_in] = fixed
            misfits += [] if stand_in in alike else [fixed.target]
    return Masked(text + sentence[copied:], meanings, misfits)


def _alike(fixed: Fixed) -> Iterator[str]:
    """Plurals and ordinals follow a number's last digit, except for 0, 1 and the teens."""
    literal = fixed.target
    if fixed.is_term or (literal[0].isalpha() and not literal[-1].isdecimal()):
        yield from _NAMES
    elif is_verbatim(literal):
        yield from _NUMBERS if _COUNT.fullmatch(literal) else _NAMES
    elif not (value := number_value(literal) if literal.replace(",", "").isdecimal() else "").isdecimal():
        yield from _NAMES * literal[0].isalpha() + _NUMBERS
    elif _YEAR.fullmatch(literal):
        yield from _YEARS
    elif value[-2:-1] == "1":
        yield from (teen for teen in ("15", "17", "14", "16", "18") if teen != value)
    elif value not in ("0", "1"):
        yield from (tens + value[-1] for tens in "23456789" if tens != value[-1])


def _spelling(stand_in: str) -> str:
    return "X" + number_value(stand_in[1:]) if stand_in[0] in "Xx" else number_value(stand_in)
