"""What a translation must carry over unchanged: addresses, placeholders, emoji and numbers."""

import re
from collections import Counter
from collections.abc import Mapping

_VERBATIM = re.compile(
    r"""
    \b(?:https?://|ftp://|www\.)[^\s<>"]*[^\s<>"'.,;:!?)\]।॥’”]
    | (?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}
    | \{\{[^{}]{0,80}\}\} | \$?\{[\w.:,!<>^+-]{0,80}\}
    | (?<!\d)%(?:\(\w{1,80}\)|\d{1,2}\$)?[-+0#]?\d{0,3}(?:\.\d{1,2})?l{0,2}[sdifux@](?![a-z])
    | [\U0001F000-\U0001FAFF\u2600-\u27BF][\U0001F000-\U0001FAFF\u2600-\u27BF\ufe0f\u200d]*  # emoji
    """,
    re.VERBOSE,
)
_SIGN_OF_VERBATIM = re.compile(r"[@{%/\U0001F000-\U0001FAFF\u2600-\u27BF]|www\.")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# A number takes along what is written in one piece with it: 10:30, 2024-05-01, H1N1.
_LITERAL = re.compile(
    rf"({_VERBATIM.pattern} | (?:\b[A-Za-z]{{1,12}})?\d+(?:(?:[.,:/-]|[A-Za-z]{{1,3}})\d+)*)", re.VERBOSE
)
_LARGEST_IN_WORDS = 12
_GROUPING = re.compile(r"[.,](?=\d{3}(?!\d)|\d\d,\d\d)")  # 1,000,000 and 1.000.000 and 10,00,000
_GROUPING_SPACE = re.compile(r"(?<=\d)[ \xa0\u202f\u2009'’](?=\d{3}(?!\d))")


def has_words(text: str) -> bool:
    """Whether there is anything to translate."""
    return any(map(str.isalpha, _split(text)[1]))


def missing_literals(source: str, output: str) -> list[str]:
    """Those of the source that the output lacks. A number may change its digits' script and its separators."""
    verbatim, rest = _split(source)
    missing = [literal for literal, count in Counter(verbatim).items() if output.count(literal) < count]
    if numbers := _NUMBER.findall(rest):
        found = numbers_in(output) | numbers_in(_GROUPING_SPACE.sub("", output))
        for written in (numbers, _NUMBER.findall(_GROUPING_SPACE.sub("", rest))):
            lacking = Counter(map(_value, written)) - found
            if not lacking:
                return missing
        missing += dict.fromkeys(number for number in written if _value(number) in lacking)
    return missing


def may_be_in_words(missing: list[str], source: str, output: str) -> bool:
    """Small numbers are often written out, which is no loss, unless other numbers have taken their place."""
    small = all(len(literal) <= 2 and literal.isdecimal() and int(literal) <= _LARGEST_IN_WORDS for literal in missing)
    return small and not numbers_in(output) - numbers_in(source)


def split_at_literals(text: str) -> list[str]:
    """Words and literals in turn, beginning and ending with words, which may be empty."""
    return _LITERAL.split(text)


def numbers_in(text: str) -> Counter[str]:
    """In ASCII digits, without grouping."""
    return Counter(map(_value, _NUMBER.findall(text)))


def substitute(text: str, meanings: Mapping[str, str]) -> str:
    """Replace the numbers that stand for something."""
    return _NUMBER.sub(lambda number: meanings.get(_value(number[0]), number[0]), text)


def _split(text: str) -> tuple[list[str], str]:
    """The addresses and placeholders, and the text without them."""
    return (_VERBATIM.findall(text), _VERBATIM.sub(" ", text)) if _SIGN_OF_VERBATIM.search(text) else ([], text)


def _value(number: str) -> str:
    if not number.isascii():
        number = "".join(sign if sign in ".," else str(int(sign)) for sign in number)
    return _GROUPING.sub("", number).replace(",", ".")
