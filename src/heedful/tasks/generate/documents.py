"""Turning texts of any length into tokens."""

import re
from collections.abc import Sequence

import numpy as np

from heedful.blocks.layout import Layout, Tokens
from heedful.text.tokenizer import Tokenizer

_PASSAGE = re.compile(r".{1,1000}.*?(?:(?<=\S)(?=[ \r\n])|\Z)", re.DOTALL)  # ends with a word, where a token ends too
_LEAD = "a"  # goes before a later passage and comes off again, since tokenisers treat a text's beginning specially


def encode_documents(tokenizer: Tokenizer, texts: Sequence[str]) -> Tokens:
    """The tokens of each whole text, found in passages: a tokeniser takes over a hundred times a text's memory."""
    cut = [_PASSAGE.findall(text) or [""] for text in texts]
    passages = Tokens.encoded(tokenizer.encode, [_LEAD * (i > 0) + p for parts in cut for i, p in enumerate(parts)])
    of_text, lead = Layout.of([len(parts) for parts in cut]), len(tokenizer.encode([_LEAD])[0])
    later = of_text.positions > 0
    ids = np.delete(passages.ids, passages.layout.starts[later, None] + np.arange(lead))
    return Tokens(ids, Layout.of(np.add.reduceat(passages.layout.lengths - lead * later, of_text.starts)))
