"""Training a classifier."""

import textwrap
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heedful.blocks.layout import Integers, Layout
from heedful.blocks.readouts import Mean
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Labelled
from heedful.networks.building import Network
from heedful.tasks.classify.metrics import chosen_labels, macro_f1
from heedful.tasks.classify.predict import classifications, classify, read_texts, text_scores
from heedful.tasks.labelling import Scored, label_loss
from heedful.tasks.objective import Score
from heedful.tasks.windows import BATCH_TOKENS, Floats


class ClassifyObjective:
    """A row is a text, whose windows' scores are averaged as in prediction: the evidence may lie in only one.

    A text too long for one batch becomes several rows. A label that the model lacks is a miss, and has no loss.
    """

    corpora: Integers | None = None

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Labelled], smoothing: float = 0.0) -> None:
        self.checkpoint, self.examples, self.smoothing = checkpoint, examples, smoothing
        self.windows = read_texts(checkpoint, (example.text for example in self._usable()))
        blank = len(examples) - len(self.windows.counts)
        self.left_out = {"the text is blank": blank} if blank else {}
        numbers = {label: number for number, label in enumerate(checkpoint.labels)}
        ids, lengths = array("q"), array("q")
        for example in self._usable():
            ids.extend(known := [numbers[label] for label in example.labels if label in numbers])
            lengths.append(len(known))
        self.labels = Tokens(np.array(ids), Layout.of(lengths))

        of_text = Layout.of(self.windows.counts)
        most_windows = max(BATCH_TOKENS // checkpoint.network.config.input_limit, 1)
        firsts = np.flatnonzero(of_text.positions % most_windows == 0)
        numbered = np.arange(len(of_text.rows))
        self.row_windows = Tokens(numbered, Layout.of(np.diff(firsts, append=len(numbered))))
        self.row_texts = of_text.rows[firsts]
        self.sizes = np.add.reduceat(self.windows.tokens.layout.lengths, firsts)[:, None]
        self.counts = np.ones_like(firsts)

    def loss(self, network: Network, rows: Integers) -> Tensor:
        chosen = self.row_windows.select(rows)
        scores = Mean()(network(self.windows.tokens.select(chosen.ids)), chosen.layout)
        targets = torch.as_tensor(self._targets(self.row_texts[rows]), device=scores.device)
        return label_loss(scores, targets, self.smoothing)

    def outputs(self, network: Network) -> Floats:
        return text_scores(network, self.windows)

    def known(self, outputs: Floats) -> Scored:
        targets = self._targets(np.arange(len(outputs)))
        return Scored(outputs, targets) if targets.ndim == 2 else Scored(outputs[targets >= 0], targets[targets >= 0])

    def judge(self, checkpoint: Checkpoint, scores: Floats) -> Score:
        predicted = [*map(chosen_labels, classifications(checkpoint, scores))]
        gold = [example.labels for example in self._usable()]
        return Score("macro_f1", macro_f1(gold, predicted), self.known(scores).loss)

    def score(self, network: Network) -> Score:
        return self.judge(self.checkpoint, self.outputs(network))

    def sample(self, network: Network) -> str:
        text = textwrap.shorten(next(self._usable()).text[:200], 80, placeholder="…")
        [result] = classify(replace(self.checkpoint, network=network), [text])
        return f"{text} → {', '.join(chosen_labels(result)) or 'no labels'}"

    def _usable(self) -> Iterator[Labelled]:
        return (example for example in self.examples if example.text.strip())

    def _targets(self, texts: Integers) -> NDArray[Any]:
        given = self.labels.select(texts)
        truths = np.zeros((len(texts), len(self.checkpoint.labels)), np.bool_)
        truths[given.layout.rows, given.ids] = True
        return truths if self.checkpoint.thresholds else np.where(given.layout.lengths == 1, truths.argmax(1), -1)


def label_names(examples: Sequence[Labelled]) -> list[str]:
    return sorted(set(chain.from_iterable(example.labels for example in examples)))
