"""Tagging texts."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers, Layout
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.networks.building import Network
from heedful.tasks.results import Span, Tagging
from heedful.tasks.tag.paths import best_valid_tags
from heedful.tasks.tag.reading import Reading, is_published, read_by_word, read_whole
from heedful.tasks.windows import Floats, cut_windows, label_scores, log_probabilities
from heedful.text.tags import OUTSIDE, entity_spans

_LONGEST_WINDOW = 128  # about as accurate as longer ones, and faster: the evidence for a name is near it


class Words:
    """The words of several texts, end to end, and the rows of tokens that a tagger reads them from."""

    def __init__(self, checkpoint: Checkpoint, texts: Sequence[str], as_published: bool) -> None:
        self.labels, self.as_published = checkpoint.labels, as_published
        self.outside_penalty = checkpoint.decoding.outside_penalty
        self.readings = (read_whole if as_published else read_by_word)(checkpoint, texts)
        pieces = Tokens.of([reading.ids for reading in self.readings])
        firsts = Tokens.of([reading.firsts for reading in self.readings])
        passages = Layout.of(list(chain.from_iterable(reading.passages for reading in self.readings)))
        windows = cut_windows(Tokens(pieces.ids, passages), checkpoint.network.config.input_limit, _LONGEST_WINDOW)
        self.layout = firsts.layout  # which text each word is in
        self.tokens = windows.tokens
        self.places = windows.central[pieces.layout.starts[self.layout.rows] + firsts.ids]  # of first pieces

    def predict(self, network: Network) -> tuple[Integers, NDArray[np.float64]]:
        return self.choose(self.scores(network))

    def scores(self, network: Network) -> Floats:
        if len(self.places) == 0:
            return np.zeros((0, len(self.labels)), np.float32)
        return label_scores(network, self.tokens)[self.places]

    def choose(self, scores: Floats, outside_penalty: float | None = None) -> tuple[Integers, NDArray[np.float64]]:
        """Each word's tag, and the `[words, labels]` log-probabilities. A published model's tags stay its own."""
        logs = log_probabilities(scores)
        if self.as_published:
            return logs.argmax(1), logs
        penalty = self.outside_penalty if outside_penalty is None else outside_penalty
        return best_valid_tags(logs - penalty * np.isin(self.labels, OUTSIDE), self.layout, self.labels), logs


def tag(checkpoint: Checkpoint, texts: Sequence[str]) -> list[Tagging]:
    words = Words(checkpoint, texts, is_published(checkpoint))
    tags, logs = words.predict(checkpoint.network)
    names = iter([checkpoint.labels[number] for number in tags.tolist()])
    scores = iter(np.exp(logs[np.arange(len(tags)), tags]).tolist())
    outside = "OTHER" if "OTHER" in checkpoint.labels else "O"
    return [
        _tagging(text, reading, list(islice(names, count)), list(islice(scores, count)), outside)
        for text, reading, count in zip(texts, words.readings, words.layout.lengths.tolist(), strict=True)
    ]


def _tagging(text: str, reading: Reading, tags: list[str], scores: list[float], outside: str) -> Tagging:
    spans = reading.spans
    entities = []
    for label, first, after in entity_spans(tags):
        start, end = spans[first][0], spans[after - 1][1]
        entities.append(Span(text[start:end], label, start, end, sum(scores[first:after]) / (after - first)))
    words = [
        Span(text[start:end], label, start, end, score)
        for (start, end), label, score in zip(spans, tags, scores, strict=True)
    ]
    if reading.unseen:
        words += [Span(text[start:end], outside, start, end, 0.0) for start, end in reading.unseen]
        words.sort(key=lambda word: word.start)
    return Tagging(entities, words)
