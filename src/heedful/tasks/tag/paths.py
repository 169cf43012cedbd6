"""Choosing a text's tags together, so that every I tag continues an entity of its own label."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers, Layout
from heedful.text.tags import split_tag


def best_valid_tags(logs: NDArray[np.float64], texts: Layout, labels: tuple[str, ...]) -> Integers:
    """For `[words, labels]` log-probabilities, each text's likeliest sequence of tags that is valid IOB2."""
    allowed = _allowed(labels)
    tags = logs.argmax(1)
    previous = np.where(texts.positions > 0, np.roll(tags, 1), len(labels))
    for text in np.unique(texts.rows[~allowed[previous, tags]]):  # elsewhere, word by word is already the best
        words = slice(texts.starts[text], texts.ends[text])
        tags[words] = _viterbi(logs[words], np.where(allowed, 0.0, -np.inf))
    return tags


@lru_cache(16)
def _allowed(labels: tuple[str, ...]) -> NDArray[np.bool_]:
    """`[previous tag, tag]`; the last row is for a text's first word."""
    allowed = np.ones((len(labels) + 1, len(labels)), np.bool_)
    for tag, (role, label) in enumerate(map(split_tag, labels)):
        if role == "I" and f"B-{label}" in labels:
            allowed[:, tag] = False
            allowed[[labels.index(f"B-{label}"), tag], tag] = True
    return allowed


def _viterbi(logs: NDArray[np.float64], moves: NDArray[np.float64]) -> list[int]:
    opening, moves = moves[-1], moves[:-1]
    totals = logs.copy()  # of the best path that ends at each word with each tag
    totals[0] += opening
    for word in range(1, len(logs)):
        totals[word] += (totals[word - 1, :, None] + moves).max(0)
    path = [int(totals[-1].argmax())]
    for total in totals[-2::-1]:
        path.append(int((total + moves[:, path[-1]]).argmax()))
    return path[::-1]
