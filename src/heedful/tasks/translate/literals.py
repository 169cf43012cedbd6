"""What a translation must carry over unchanged: addresses, placeholders, names in code, emoji and amounts."""

import re
from collections import Counter

FIRST_ATOM, ATOMS = 0x100000, 65_534  # private-use characters, each of which stands for a piece of markup
ATOM = re.compile("[\U00100000-\U0010fffd]")
EMOJI = "[\U0001f000-\U0001faff\u2600-\u27bf][\U0001f000-\U0001faff\u2600-\u27bf\ufe0f\u200d]*"
_ENDINGS = (
    "com|org|net|edu|gov|io|in|uk|de|txt|pdf|docx?|xlsx?|csv|json|ya?ml|toml|xml|html?|md|py|js|png|jpe?g|zip|exe"
)

_VERBATIM = re.compile(
    rf"""
    \b(?:https?://|ftp://|www\.)[^\s<>"]*[^\s<>"'.,;:!?)\]।॥’”]
    | (?<![\w.+-])[\w.+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{1,8}}
    | (?<![\w./-])(?:[\w-]{{1,63}}[./]){{0,8}}[\w-]{{1,63}}\.(?:{_ENDINGS})\b(?:/[\w/%=?&\#-]*[\w/])?  # sites and files
    | (?<![\w/.<])(?:~|\.\.?)?/[A-Za-z.][\w./-]*[\w/] | \b[A-Z]:\\[\w\\.-]*[\w\\]  # paths
    | \{{\{{[^{{}}]{{0,80}}\}}\}} | [$%]?\{{[\w.:,!<>^+-]{{0,80}}\}} | </?[A-Za-z][\w-]{{0,40}}\ ?/?> | \$[A-Z_]{{2,}}\b
    | (?<!\d)%(?:\(\w{{1,80}}\)|\d{{1,2}}\$)?[-+0\#]?\d{{0,3}}(?:\.\d{{1,2}})?l{{0,2}}[sdifux@](?![a-z])
    | (?<![\w&])[@\#][A-Za-z][A-Za-z0-9_]+ | (?<![\w-])--[a-z][a-z-]*[a-z]  # mentions, hashtags and options
    | (?<![\w.])[A-Za-z][A-Za-z0-9.]{{0,80}}+(?:_\w+(?:\(\))?|\(\))  # snake_case and calls()
    | \b(?:[A-Z]{{1,2}}\d[A-Z\d]?\ \d[A-Z]{{2}}|[A-Z]{{1,6}}-\d{{3,}}(?:-[A-Z\d]+)*)\b  # postcodes and order numbers
    | \b(?:[A-Z]{{1,6}}\d{{1,9}}){{2,9}}[A-Z]*\b
    | (?:(?<![\d.,])\d[\d.,]{{0,20}}|\b[A-Za-z]{{1,2}})?{ATOM.pattern}+ | {EMOJI}
    """,
    re.VERBOSE,
)
_SIGN_OF_VERBATIM = re.compile(  # one class of characters first, for which the search is fastest
    r"[-.(0-9@{%/\\<$#_\U0001F000-\U0010FFFD\u2600-\u27BF]"
    r"(?:(?<![-.(0-9])|(?<=-)[-\d]|(?<=\.)[a-z]|(?<=\()\)|(?<=\d)[A-Z])"
)
_PLAIN_START = re.compile("[A-Za-z]+ ")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DIGIT = re.compile(r"\d")
_MINUS = r"(?<![^\s(])[-−]"
_NEGATIVE = re.compile(rf"{_MINUS}(\d+(?:[.,]\d+)*)")
_CURRENCIES = {  # and how their names begin
    "$": "dol|dól|usd|डॉलर|डालर|долл",
    "€": "eur|यूरो|евро",
    "£": "pound|pfund|livre|libra|lire|gbp|पाउंड|पाउण्ड|पौंड|фунт",
    "₹": r"rs\b|rup|roup|inr|रु|रू",
    "¥": "yen|yuan|येन",
}
_CURRENCY = re.compile(f"[{''.join(_CURRENCIES)}]")
# A number takes along what is written in one piece with it: -$5, +91 98765 43210, 10:30, 2024-05-01, H1N1, AB-12-X.
_LITERAL = re.compile(
    rf"""({_VERBATIM.pattern} | \+\d{{1,3}}(?:[ -]\d{{2,5}}){{2,4}}\b
    | (?:{_MINUS})? (?:[A-Z]{{0,2}}{_CURRENCY.pattern}|\bRs\.?\ ?|\b[A-Za-z]{{1,12}}|\b[A-Z]{{1,6}}-)?
      \d+(?:(?:[.,:/-]|[A-Za-z]{{1,3}})\d+)* (?:-?[A-Z]{{1,3}}\b|\ ?{_CURRENCY.pattern}(?!\d))?)""",
    re.VERBOSE,
)
_LARGEST_IN_WORDS = 12
_GROUPING = re.compile(r"[.,](?=\d{3}(?!\d)|\d\d,\d\d)")  # 1,000,000 and 1.000.000 and 10,00,000
_GROUPING_SPACE = re.compile(r"(?<=\d)[ \xa0\u202f\u2009'’](?=\d{3}(?!\d))")


def has_words(text: str) -> bool:
    """Whether there is anything to translate."""
    return bool(_PLAIN_START.match(text)) or any(map(str.isalpha, _split(text)[1]))


def missing_literals(source: str, output: str) -> list[str]:
    """Those of the source that the output lacks. A number may change its digits' script and its separators."""
    verbatim, rest = _split(source)
    missing = (
        [literal for literal, count in Counter(verbatim).items() if output.count(literal) < count] if verbatim else []
    )
    if not _DIGIT.search(rest):
        return missing
    if _CURRENCY.search(rest):
        names = output.lower()
        missing += [
            sign for sign, name in _CURRENCIES.items() if sign in rest and not re.search(f"[{sign}]|{name}", names)
        ]
    if negatives := _NEGATIVE.findall(rest):
        kept = set(map(number_value, re.findall(rf"[-−–] ?({_NUMBER.pattern})", output)))
        missing += [f"-{number}" for number in negatives if number_value(number) not in kept]
    found = numbers_in(output) | numbers_in(_GROUPING_SPACE.sub("", output))
    for written in (_NUMBER.findall(rest), _NUMBER.findall(_GROUPING_SPACE.sub("", rest))):
        lacking = Counter(map(number_value, written)) - found
        if not lacking:
            return missing
    return missing + list(dict.fromkeys(number for number in written if number_value(number) in lacking))


def may_be_in_words(missing: list[str], source: str, output: str) -> bool:
    """Small numbers are often written out, which is no loss, unless other numbers have taken their place."""
    small = all(len(literal) <= 2 and literal.isdecimal() and int(literal) <= _LARGEST_IN_WORDS for literal in missing)
    return small and not numbers_in(output) - numbers_in(source)


def split_at_literals(text: str) -> list[str]:
    """Words and literals in turn, beginning and ending with words, which may be empty."""
    return _LITERAL.split(text)


def literal_spans(text: str) -> list[tuple[int, int]]:
    return [literal.span() for literal in _LITERAL.finditer(text)]


def is_verbatim(literal: str) -> bool:
    return _VERBATIM.fullmatch(literal) is not None


def numbers_in(text: str) -> Counter[str]:
    return Counter(map(number_value, _NUMBER.findall(text)))


def number_value(number: str) -> str:
    """In ASCII digits, without grouping."""
    if not number.isascii():
        number = "".join(str(int(sign)) if sign.isdecimal() else sign for sign in number)
    return number if number.isdecimal() else _GROUPING.sub("", number).replace(",", ".")


def _split(text: str) -> tuple[list[str], str]:
    """The addresses and placeholders, and the text without them."""
    return (_VERBATIM.findall(text), _VERBATIM.sub(" ", text)) if _SIGN_OF_VERBATIM.search(text) else ([], text)
