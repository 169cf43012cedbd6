"""What a translation must carry over unchanged: addresses, placeholders and numbers."""

import re
from collections import Counter

_VERBATIM = re.compile(
    r"""
    \b(?:https?://|ftp://|www\.)[^\s<>"]*[^\s<>"'.,;:!?)\]।॥’”]
    | (?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}
    | \{\{[^{}]{0,80}\}\} | \$?\{[\w.:,!<>^+-]{0,80}\}
    | (?<!\d)%(?:\(\w{1,80}\)|\d{1,2}\$)?[-+0#]?\d{0,3}(?:\.\d{1,2})?l{0,2}[sdifux@](?![a-z])
    """,
    re.VERBOSE,
)
_SIGN_OF_VERBATIM = re.compile(r"[@{%/]|www\.")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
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
        found = _values(output) | _values(_GROUPING_SPACE.sub("", output))
        for written in (numbers, _NUMBER.findall(_GROUPING_SPACE.sub("", rest))):
            lacking = Counter(map(_value, written)) - found
            if not lacking:
                return missing
        missing += dict.fromkeys(number for number in written if _value(number) in lacking)
    return missing


def _split(text: str) -> tuple[list[str], str]:
    """The addresses and placeholders, and the text without them."""
    return (_VERBATIM.findall(text), _VERBATIM.sub(" ", text)) if _SIGN_OF_VERBATIM.search(text) else ([], text)


def _values(text: str) -> Counter[str]:
    return Counter(map(_value, _NUMBER.findall(text)))


def _value(number: str) -> str:
    if not number.isascii():
        number = "".join(sign if sign in ".," else str(int(sign)) for sign in number)
    return _GROUPING.sub("", number).replace(",", ".")
