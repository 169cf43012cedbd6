"""Sentences in CAPITALS or Title Case, of which models have seen few, and which they translate badly."""

import re
from collections.abc import Iterable

import regex

from heedful.tasks.translate.literals import split_at_literals
from heedful.text.tokenizer import Tokenizer

_ORDINARY = re.compile(r" [a-z]{4}")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}'’]*")
_LONGEST_SMALL_WORD = 3  # such as titles leave in lower case
_KNOWN_WORD = 2.5  # letters a token, at least


def is_shouted(sentence: str) -> bool:
    """A lone word of three letters or fewer is more likely an acronym."""
    if _ORDINARY.search(sentence):
        return False
    words = "".join(split_at_literals(sentence)[::2])
    return words.isupper() and sum(map(str.isupper, sentence)) > _LONGEST_SMALL_WORD


def in_usual_case(sentence: str, tokenizer: Tokenizer) -> str:
    """Each word in the case that the model knows best, which is the one that takes the fewest tokens."""
    if _ORDINARY.search(sentence) or not ((shouted := is_shouted(sentence)) or _is_title(sentence)):
        return sentence
    first = True

    def usual(match: regex.Match[str]) -> str:
        nonlocal first
        word = match[0]
        forms = [word.capitalize()] if first else [word.lower(), word.capitalize()]
        first = False
        if word == "I" or not (shouted or word.istitle()):
            return word
        forms.append(word)
        sizes = list(map(len, tokenizer.encode_words(forms)))
        if not shouted and min(sizes) > 1 and (min(sizes) == sizes[-1] or len(word) < _KNOWN_WORD * min(sizes)):
            return word  # probably a name
        return forms[sizes.index(min(sizes))]

    parts = split_at_literals(sentence)
    parts[::2] = [_WORD.sub(usual, words) for words in parts[::2]]
    return "".join(parts)


def shout(translation: str, kept: Iterable[str]) -> str:
    """In capitals, but for what must stay as it is."""
    parts = re.split(f"({'|'.join(map(re.escape, sorted(kept, key=len, reverse=True))) or '(?!)'})", translation)
    parts[::2] = map(str.upper, parts[::2])
    return "".join(parts)


def _is_title(sentence: str) -> bool:
    words = _WORD.findall("".join(split_at_literals(sentence)[::2]))
    others = [word for word in words if not word[0].isupper()]
    if len(words) < 2 or any(len(word) > _LONGEST_SMALL_WORD for word in others):
        return False
    return not others or (len(words) - len(others) > 2 and not sentence.endswith("."))
