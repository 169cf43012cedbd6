"""Turning texts of any length into tokens."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from heedful.blocks.layout import Layout
from heedful.blocks.tokens import Tokens
from heedful.text.tokenizer import Tokenizer

_PASSAGE = re.compile(r".{1,1000}.*?(?:(?<=\S)(?=[ \r\n])|\Z)", re.DOTALL)  # ends with a word, where a token ends too
_LEAD = "a"  # goes before a later passage and comes off again, since tokenisers treat a text's beginning specially
_CHARACTERS_AT_ONCE = 2_000_000


def encode_documents(tokenizer: Tokenizer, texts: Iterable[str]) -> Tokens:
    return Tokens.joined(documents_in_parts(tokenizer, texts))


def documents_in_parts(tokenizer: Tokenizer, texts: Iterable[str]) -> Iterator[Tokens]:
    """The tokens of each whole text, for a few texts at a time."""
    waiting, characters = [], 0
    for text in texts:
        waiting.append(text)
        if (characters := characters + len(text)) > _CHARACTERS_AT_ONCE:
            yield _by_passages(tokenizer, waiting)
            waiting, characters = [], 0
    if waiting:
        yield _by_passages(tokenizer, waiting)


def _by_passages(tokenizer: Tokenizer, texts: list[str]) -> Tokens:
    """A tokeniser takes over a hundred times a text's memory, so it gets short passages."""
    cut = [_PASSAGE.findall(text) or [""] for text in texts]
    passages = Tokens.encoded(tokenizer.encode, [_LEAD * (i > 0) + p for parts in cut for i, p in enumerate(parts)])
    of_text, lead = Layout.of([len(parts) for parts in cut]), len(tokenizer.encode([_LEAD])[0])
    later = of_text.positions > 0
    ids = np.delete(passages.ids, passages.layout.starts[later, None] + np.arange(lead))
    return Tokens(ids, Layout.of(np.add.reduceat(passages.layout.lengths - lead * later, of_text.starts)))
