"""Cutting texts into the pieces that are translated one at a time."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.tasks.translate.casing import in_usual_case
from heedful.tasks.translate.literals import EMOJI, has_words
from heedful.text.sentences import sentence_spans

LONGEST_SENTENCE = 256  # tokens; models that can read more have seldom learned to translate it
PIECE_TOKENS = 48  # a sentence that must be split is split this finely
_BOUNDARIES = [  # each is searched for from the end: a clause's, a word's, a character's
    regex.compile(pattern) for pattern in (r"(?r)[,;:)–—،؛](?=\s)|[，、；：]", r"(?r)\S(?=\s)", r"(?r)\X")
]
_VISIBLE = regex.compile(r"\S")
_CELL = re.compile(r"(?:[^\t|\\]|\\[^nrt]|(?<=[A-Z]:)\\\S*|\\$)+|\\.")  # tabs, bars and a spelt-out \n part cells
_MARKERS = re.compile(  # of list items, headings and quotations
    rf"(?:(?:[-+*•◦▪‣·–—>♪]+|#{{1,6}}|\[[ xX]\]|\(?(?:\d{{1,3}}|[a-z]|[ivx]{{2,4}})[.)]|\d\d?(?:\.\d\d?)+\.|\(?[A-Z]\))"
    rf"(?:\s+|$)|(?:[•♪]|{EMOJI})\s*|-(?=[A-Z][a-z'’ ]))++"
)

Span = tuple[int, int]


class Segments(NamedTuple):
    spans: list[list[Span]]  # of each text, in order; what lies between them is copied
    sources: dict[str, list[int]]  # the tokens of each different piece, after the prefix


def segment(checkpoint: Checkpoint, texts: Sequence[str], prefix: str) -> Segments:
    """The sentences that hold words. One that the network cannot read, or could hardly write, is split."""
    config, encode = checkpoint.network.config, checkpoint.tokenizer.encode
    language = checkpoint.languages[0] if checkpoint.languages else None
    overhead = len(encode([prefix])[0]) if prefix else 0
    limit = min(config.input_limit, overhead + min(config.output_limit * 2 // 3, LONGEST_SENTENCE))
    if overhead >= limit:
        raise HeedfulError(f"the prefix has {overhead:,} tokens, and this model reads at most {limit:,}")

    spans = [_sentences(text, language) for text in texts]
    sources: dict[str, list[int]] = {}
    unsettled: Sequence[int] = range(len(texts))
    while unsettled:
        pieces = dict.fromkeys(texts[index][start:end] for index in unsettled for start, end in spans[index])
        new = [piece for piece in pieces if piece not in sources and has_words(piece)]
        sources.update(zip(new, encode_sources(checkpoint, new, prefix), strict=True))
        room = min(limit - overhead, PIECE_TOKENS)
        cuts = {
            piece: _cut(piece, len(piece) * room // (len(sources.pop(piece)) - overhead))
            for piece in new
            if len(sources[piece]) > limit
        }
        unsettled = [index for index in unsettled if cuts and any(texts[index][a:b] in cuts for a, b in spans[index])]
        for index in unsettled:
            spans[index] = list(_refined(texts[index], spans[index], cuts))
    kept = [[(a, b) for a, b in found if text[a:b] in sources] for text, found in zip(texts, spans, strict=True)]
    return Segments(kept, sources)


def encode_sources(checkpoint: Checkpoint, sentences: Sequence[str], prefix: str) -> list[list[int]]:
    tokenizer = checkpoint.tokenizer
    return tokenizer.encode([prefix + in_usual_case(" ".join(sentence.split()), tokenizer) for sentence in sentences])


def _sentences(text: str, language: str | None) -> list[Span]:
    """Without the layout of lists and tables, which a model would drop or garble."""
    spans = sentence_spans(text, language)
    if "\t" in text or "|" in text or "\\" in text:
        spans = [
            (cell.start() + first, cell.start() + last)
            for start, end in spans
            for cell in _CELL.finditer(text, start, end)
            if not (len(cell[0]) == 2 and cell[0][0] == "\\")
            for first, last in sentence_spans(cell[0], language)
        ]
    return [(marked.end() if (marked := _MARKERS.match(text, start, end)) else start, end) for start, end in spans]


def _refined(text: str, spans: list[Span], cuts: dict[str, list[Span]]) -> Iterator[Span]:
    for start, end in spans:
        for first, last in cuts.get(text[start:end], [(0, end - start)]):
            yield start + first, start + last


def _cut(text: str, longest: int) -> list[Span]:
    """Pieces of about equal size and at most `longest` characters, each ending at the best boundary in reach."""
    if len(text) == 1:
        raise HeedfulError(f"this model's context is too short to hold {text!r} after the prefix")
    longest, spans, start = max(longest, 1), [], 0
    while (left := len(text) - start) > longest:
        reach = start + (longest if left > 2 * longest else min(longest, left * 2 // 3))
        earliest = start + (reach - start) // 4
        ends = (m.end() for pattern in _BOUNDARIES for m in pattern.finditer(text, earliest, reach + 1))
        end = next((end for end in ends if end <= reach), reach)
        spans.append((start, start + len(text[start:end].rstrip())))
        following = _VISIBLE.search(text, end)
        start = following.start() if following else len(text)
    return [*spans, (start, len(text))]
