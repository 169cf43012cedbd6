"""Token ids as a person reads them: a label for each token, and the words that the tokens spell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
import regex
from numpy.typing import NDArray

from heedful.text.tokenizer import Tokenizer
from heedful.text.words import word_spans

# Control characters become their pictures, and XML has no place for the last two.
_PICTURES = {code: chr(0x2400 + code) for code in range(32)} | {9: "⇥", 10: "↵", 127: "␡", 0xFFFE: "�", 0xFFFF: "�"}
_JOINT = regex.compile(r"(?<=[\p{L}\p{M}])['’](?=\p{L})|(?<=\d)[.,](?=\d)")  # doesn't, 3.14


class Word(NamedTuple):
    text: str
    start: int  # its tokens are those from `start` up to `stop`
    stop: int
    spaced: bool  # whether white space, or a special token, comes before it
    special: bool = False


@dataclass(frozen=True)
class Passage:
    """All the tokens that one stack reads, with those that the network puts around the text."""

    tokens: list[str]
    words: list[Word]

    @classmethod
    def of(cls, tokenizer: Tokenizer, ids: Sequence[int], names: Mapping[int, str]) -> Self:
        """`names` replaces the spelling of special tokens."""
        tokens = [label(tokenizer, token, names) for token in ids]
        spelt = [b"" if token in names else tokenizer.token_bytes(token) for token in ids]
        words: list[Word] = []
        for ordinary, run in groupby(range(len(ids)), lambda position: bool(spelt[position])):
            places = list(run)
            if ordinary:
                words += _words([spelt[place] for place in places], places[0])
            else:
                words += [Word(tokens[place], place, place + 1, True, True) for place in places]
        return cls(tokens, words)

    def __len__(self) -> int:
        return len(self.tokens)

    def labels(self, words: bool) -> list[str]:
        return [word.text for word in self.words] if words else self.tokens

    def rows(self, writing: bool) -> list[Word]:
        """The words. When `writing`, each has the steps that write the next word, which begin at its own last token."""
        if not writing:
            return self.words
        edges = pairwise([0, *(word.stop - 1 for word in self.words[1:]), len(self)])
        return [word._replace(start=start, stop=stop) for word, (start, stop) in zip(self.words, edges, strict=True)]


def label(tokenizer: Tokenizer, token: int, names: Mapping[int, str]) -> str:
    """A token's text, with its leading space."""
    return names[token] if token in names else visible(tokenizer.pieces([token])[0] or f"<{token}>")


def visible(text: str) -> str:
    return text.translate(_PICTURES)


def merge(weights: NDArray[np.float32], queries: Sequence[Word], keys: Sequence[Word]) -> NDArray[np.float32]:
    """`[..., queries, keys]` from word to word. A word gets the sum over its tokens, and gives their mean."""
    summed = np.add.reduceat(weights, [word.start for word in keys], axis=-1)
    sizes = np.array([[word.stop - word.start] for word in queries], np.float32)
    return np.divide(np.add.reduceat(summed, [word.start for word in queries], axis=-2), sizes, dtype=np.float32)


def _words(spelt: list[bytes], offset: int) -> Iterator[Word]:
    """No token is divided, so words that share one, such as ? and ! for GPT-2, become one word."""
    text = b"".join(spelt).decode(errors="surrogateescape")
    sizes = [len(character.encode(errors="surrogateescape")) for character in text]
    edges = np.cumsum([0, *sizes])
    cuttable = np.ones(edges[-1] + 1, np.bool_)
    for first, after in word_spans(text):
        cuttable[edges[first] + 1 : edges[after]] = False
    for joint in _JOINT.finditer(text):
        cuttable[edges[joint.start()] : edges[joint.end()] + 1] = False
    start, reached, spaced = 0, 0, True
    for stop, piece in enumerate(spelt, 1):
        reached += len(piece)
        if stop == len(spelt) or (cuttable[reached] and piece != b" "):  # a lone space belongs to the next word
            word = b"".join(spelt[start:stop]).decode(errors="replace")
            shown = visible(word.strip() or word.replace(" ", "␣"))
            yield Word(shown, offset + start, offset + stop, spaced or word[0].isspace())
            start, spaced = stop, word[-1].isspace()
