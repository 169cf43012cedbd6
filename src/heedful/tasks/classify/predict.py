"""Classifying texts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import Network
from heedful.tasks.results import Classification
from heedful.tasks.windows import Windows, cut_windows, label_scores, log_probabilities


def classify(checkpoint: Checkpoint, texts: Sequence[str]) -> list[Classification]:
    """One result for each text; an empty one for a blank text."""
    results = [Classification() for _ in texts]
    if wanted := [index for index, text in enumerate(texts) if text.strip()]:
        labels = checkpoint.labels
        windows = read_texts(checkpoint, [texts[index] for index in wanted])
        chances = np.exp(text_log_probabilities(checkpoint.network, windows))
        for index, best, row in zip(wanted, chances.argmax(1).tolist(), chances.tolist(), strict=True):
            results[index] = Classification(labels[best], row[best], dict(zip(labels, row, strict=True)))
    return results


def read_texts(checkpoint: Checkpoint, texts: Sequence[str]) -> Windows:
    return cut_windows(Tokens.of(checkpoint.tokenizer.encode(texts)), checkpoint.network.config.input_limit)


def text_log_probabilities(network: Network, windows: Windows) -> NDArray[np.float64]:
    """`[texts, labels]`. A long text's scores are the mean of its windows'."""
    scores, counts = label_scores(network, windows.tokens), windows.counts
    if len(scores) > len(counts):
        scores = np.add.reduceat(scores, counts.cumsum() - counts)
        scores /= counts[:, None].astype(np.float32)
    return log_probabilities(scores)
