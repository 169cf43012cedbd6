"""Classifying texts."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import Network
from heedful.tasks.labelling import chances
from heedful.tasks.results import Classification, MultiClassification
from heedful.tasks.windows import Floats, Windows, cut_windows, label_scores

_TEXTS_AT_ONCE = 2048


def classify(checkpoint: Checkpoint, texts: Sequence[str]) -> list[Classification]:
    """One result for each text; an empty one for a blank text."""
    results = [MultiClassification() if checkpoint.thresholds else Classification() for _ in texts]
    if wanted := [index for index, text in enumerate(texts) if text.strip()]:
        scores = text_scores(checkpoint.network, read_texts(checkpoint, [texts[index] for index in wanted]))
        for index, result in zip(wanted, classifications(checkpoint, scores), strict=True):
            results[index] = result
    return results


def classifications(checkpoint: Checkpoint, scores: Floats) -> list[Classification]:
    """`label` is always the likeliest. Where a text may have several, `labels` holds those past their thresholds."""
    labels, thresholds, given = checkpoint.labels, checkpoint.thresholds, chances(checkpoint, scores)
    results: list[Classification] = []
    for best, row in zip(given.argmax(1).tolist(), given.tolist(), strict=True):
        named = dict(zip(labels, row, strict=True))
        if thresholds:
            past = (label for label, chance, least in zip(labels, row, thresholds, strict=True) if chance >= least)
            chosen = sorted(past, key=named.__getitem__, reverse=True)
            results.append(MultiClassification(labels[best], row[best], named, chosen))
        else:
            results.append(Classification(labels[best], row[best], named))
    return results


def read_texts(checkpoint: Checkpoint, texts: Iterable[str]) -> Windows:
    """A part at a time, since a corpus may be too large for memory. No token's own place is kept."""
    rest, counts = iter(texts), [np.zeros(0, np.int64)]

    def windows(part: list[str]) -> Tokens:
        cut = cut_windows(Tokens.of(checkpoint.tokenizer.encode(part)), checkpoint.network.config.input_limit)
        counts.append(cut.counts)
        return cut.tokens

    tokens = Tokens.joined(map(windows, iter(lambda: list(islice(rest, _TEXTS_AT_ONCE)), [])))
    return Windows(tokens, np.concatenate(counts), central=counts[0])


def text_scores(network: Network, windows: Windows) -> Floats:
    """`[texts, labels]`. A long text's scores are the mean of its windows'."""
    scores, counts = label_scores(network, windows.tokens), windows.counts
    if len(scores) > len(counts):
        scores = np.add.reduceat(scores, counts.cumsum() - counts)
        scores /= counts[:, None].astype(np.float32)
    return scores
