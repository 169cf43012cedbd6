"""The steps around an encoder that the peers leave to their caller: tokenising, batching and reading the scores."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from ..workloads import join_entities

Batch = dict[str, np.ndarray]


def load_tokenizer(checkpoint: Path) -> Tokenizer:
    return Tokenizer.from_file(str(checkpoint / "tokenizer.json"))


def sorted_batches(lengths: list[int], tokens: int) -> list[list[int]]:
    """Indices in batches of like length, longest first, each of at most `tokens` once padded (or of one input)."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batches and (len(batches[-1]) + 1) * lengths[batches[-1][0]] <= tokens:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


class Encoder:
    def __init__(self, checkpoint: Path, task: str) -> None:
        self.encode = load_tokenizer(checkpoint).encode_batch
        labels = json.loads((checkpoint / "config.json").read_text())["id2label"]
        self.labels = [labels[str(index)] for index in range(len(labels))]
        self.task = task

    def predict(self, texts: list[str], tokens: int, score: Callable[[list[Batch]], Iterable[np.ndarray]]) -> list[Any]:
        """`score` gets every batch at once, so that it may run several side by side."""
        encodings = self.encode(texts)
        batches = sorted_batches([len(encoding) for encoding in encodings], tokens)
        padded = [self.pad([encodings[index] for index in batch]) for batch in batches]
        results: list[Any] = [None] * len(texts)
        for batch, scores in zip(batches, score(padded), strict=True):
            for index, best in zip(batch, scores.argmax(-1).tolist(), strict=True):
                results[index] = self.labels[best] if self.task == "classify" else self.entities(encodings[index], best)
        return results

    @staticmethod
    def pad(encodings: list[Encoding]) -> Batch:
        ids = np.zeros((len(encodings), max(map(len, encodings))), np.int64)
        mask = np.zeros_like(ids)
        for row, encoding in enumerate(encodings):
            ids[row, : len(encoding)] = encoding.ids
            mask[row, : len(encoding)] = 1
        return {"input_ids": ids, "attention_mask": mask}

    def entities(self, encoding: Encoding, best: list[int]) -> list[list[Any]]:
        """A word takes the tag of its first piece."""
        words: dict[int, tuple[int, int, str]] = {}
        for word, (start, end), label in zip(encoding.word_ids, encoding.offsets, best, strict=False):
            if word is not None:
                first, _, tag = words.get(word, (start, end, self.labels[label]))
                words[word] = (first, end, tag)
        return join_entities(list(words.values()))
