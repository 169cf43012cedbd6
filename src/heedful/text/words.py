"""Where a text's words are."""

import re

import regex

# Chinese is written without spaces, so each ideograph is a word.
_LETTER = r"[[\p{L}\p{N}]--\p{Ideographic}]"
_ATTACHED = r"[[\p{M}\p{Cf}]--\u200b]"  # vowel signs, accents, joiners, soft hyphens; not the zero-width space
_WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}{_ATTACHED}]*|\p{{RI}}\p{{RI}}|(?![\s\x1c-\x1f])(?:\p{{Cf}}|\X)")
_ASCII_WORD = re.compile(r"[0-9A-Za-z]+|\S")


def word_spans(text: str) -> list[tuple[int, int]]:
    """Start and end, in code points, of each run of letters, marks and digits, and of every other visible grapheme."""
    pattern = _ASCII_WORD if text.isascii() else _WORD  # the same words, found faster
    return [match.span() for match in pattern.finditer(text)]
