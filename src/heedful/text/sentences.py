"""Where a text's sentences are."""

from collections.abc import Iterator

import regex
import sentencex

_LINE = regex.compile(r"[^\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_INNER_STOP = regex.compile(r"[\p{Sentence_Terminal}…;\u037e]\s*\S")  # Greek asks with a semicolon
_LETTER = regex.compile(r"\p{L}")

# Short forms, common in India, after which sentencex would end a sentence.
_SHORT_FORMS = {
    *("डॉ", "डा", "प्रो", "पं", "स्व", "कु", "मो", "श्री", "रु", "रू", "नं", "सं", "पृ", "क्र", "उदा", "प्रा", "लि", "कि", "मी"),
    *("smt", "shri", "sri", "rs", "pvt", "govt", "approx"),
}
_LONGEST_SHORT_FORM = max(map(len, _SHORT_FORMS))


def sentence_spans(text: str, language: str | None) -> list[tuple[int, int]]:
    """Start and end, in code points, of each sentence. Together they hold everything but white space."""
    spans = []
    for match in _LINE.finditer(text):
        line, start = match[0], 0
        for end in (*_inner_ends(line, language or "en"), len(line)):
            part = line[start:end]
            if sentence := part.strip():
                first = match.start() + end - len(part.lstrip())
                spans.append((first, first + len(sentence)))
            start = end
    return spans


def _inner_ends(line: str, language: str) -> Iterator[int]:
    if not _INNER_STOP.search(line):
        return
    start, has_letters = 0, False
    for boundary in sentencex.get_sentence_boundaries(language, line)[:-1]:
        end = boundary["end_index"]
        has_letters = has_letters or _LETTER.search(line, start, end) is not None  # "1." belongs to its item
        if has_letters and _ends_sentence(line[start:end]):
            yield end
            has_letters = False
        start = end


def _ends_sentence(part: str) -> bool:
    if part[-1:].isascii() and not part[-1:].isspace():  # inside an address or a file name; a danda needs no space
        return False
    last_word = "".join(part.rstrip()[-_LONGEST_SHORT_FORM - 3 :].split()[-1:]).lstrip("([\"'“‘")
    return not (last_word.endswith(".") and last_word[:-1].lower() in _SHORT_FORMS)
