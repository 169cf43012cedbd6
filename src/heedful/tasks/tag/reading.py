"""From texts to words and their pieces."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.text.sentences import sentence_spans
from heedful.text.tokenizer import Tokenizer
from heedful.text.words import word_spans

# Taggers learn from sentences, and one trained here does badly on far longer rows than it has seen.
_LONGEST_WHOLE_TEXT = 96
_EMOJI = regex.compile(r"(?:\p{Emoji_Presentation}|\p{Extended_Pictographic}\ufe0f)[\p{So}\p{Sk}\u200d\ufe0f]*")


class Reading(NamedTuple):
    """One text as a tagger sees it."""

    ids: list[int]
    spans: list[tuple[int, int]]  # the words that have pieces
    firsts: list[int]  # where in `ids` each of those begins
    unseen: list[tuple[int, int]]  # the words that have none, such as a zero-width space for BERT
    passages: list[int]  # the lengths of the parts of `ids` that are read apart


def is_published(checkpoint: Checkpoint) -> bool:
    """Whether the model came from elsewhere and is as its authors left it."""
    return bool(checkpoint.origin) and not checkpoint.training


def read_by_word(checkpoint: Checkpoint, texts: Sequence[str]) -> list[Reading]:
    """Each word is encoded alone, so that raw text and a corpus's ready-split words give the same input."""
    all_spans = [word_spans(text) for text in texts]
    words = [text[start:end] for text, spans in zip(texts, all_spans, strict=True) for start, end in spans]
    encoded = iter(checkpoint.tokenizer.encode_words(words))
    longest = min(checkpoint.network.config.input_limit, _LONGEST_WHOLE_TEXT)
    readings = []
    for text, spans in zip(texts, all_spans, strict=True):
        reading = Reading([], [], [], [], [])
        for span, pieces in zip(spans, encoded, strict=False):
            if pieces:
                reading.spans.append(span)
                reading.firsts.append(len(reading.ids))
                reading.ids.extend(pieces)
            else:
                reading.unseen.append(span)
        readings.append(_in_passages(reading, text, longest))
    return readings


def read_whole(checkpoint: Checkpoint, texts: Sequence[str]) -> list[Reading]:
    """Each text is encoded as it stands, which is the input that Transformers gives a published model."""
    tokenizer, longest = checkpoint.tokenizer, checkpoint.network.config.input_limit
    inner_prefix = getattr(tokenizer.backend.model, "continuing_subword_prefix", None)
    encoded = tokenizer.encode_with_offsets([_blank_touching_emoji(text) for text in texts] if inner_prefix else texts)
    return [
        _in_passages(_align(text, ids, offsets, tokenizer, inner_prefix), text, longest)
        for text, (ids, offsets) in zip(texts, encoded, strict=True)
    ]


def _align(
    text: str, ids: list[int], offsets: list[tuple[int, int]], tokenizer: Tokenizer, inner_prefix: str | None
) -> Reading:
    """Find each word's first piece. Words that the tokeniser does not part, such as £ and 5 for BERT, become one."""
    reading = Reading(ids, [], [], [], [])
    spans, piece = reading.spans, 0
    for start, end in word_spans(text):
        while piece < len(ids) and offsets[piece][1] <= start:
            piece += 1
        if piece == len(ids) or offsets[piece][0] >= end:
            reading.unseen.append((start, end))
        elif spans and (
            offsets[piece][0] < spans[-1][1]
            or (inner_prefix and (tokenizer.backend.id_to_token(ids[piece]) or "").startswith(inner_prefix))
        ):
            spans[-1] = (spans[-1][0], end)
            while reading.unseen and reading.unseen[-1][0] > spans[-1][0]:
                reading.unseen.pop()
        else:
            spans.append((start, end))
            reading.firsts.append(piece)
    return reading


def _blank_touching_emoji(text: str) -> str:
    """WordPiece would make one unknown token of an emoji and the name that it touches."""

    def blank(emoji: regex.Match[str]) -> str:
        start, end = emoji.span()
        return " " * (end - start) if text[start - 1 : start].isalnum() or text[end : end + 1].isalnum() else emoji[0]

    return text if text.isascii() else _EMOJI.sub(blank, text)


def _in_passages(reading: Reading, text: str, longest: int) -> Reading:
    """A text of more than `longest` pieces is read sentence by sentence."""
    cuts = {0, len(reading.ids)}
    if len(reading.ids) > longest:
        firsts = [*reading.firsts, len(reading.ids)]
        cuts.update(firsts[bisect_left(reading.spans, (start, 0))] for start, _ in sentence_spans(text, None))
    reading.passages.extend(end - start for start, end in pairwise(sorted(cuts)))
    return reading
