"""Training a classifier."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from heedful.blocks.layout import Integers, Layout, Tokens
from heedful.blocks.readouts import Mean
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Labelled
from heedful.networks.building import Network
from heedful.tasks.classify.metrics import macro_f1
from heedful.tasks.classify.predict import classify, read_texts, text_log_probabilities
from heedful.tasks.objective import Score
from heedful.tasks.windows import BATCH_TOKENS


class ClassifyObjective:
    """A row is a text, whose windows' scores are averaged as in prediction: the evidence may lie in only one.

    A text too long for one batch becomes several rows. A label that the model lacks is a miss, and has no loss.
    """

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Labelled], smoothing: float = 0.0) -> None:
        self.checkpoint, self.smoothing = checkpoint, smoothing
        self.examples = [example for example in examples if example.text.strip()]
        blank = len(examples) - len(self.examples)
        self.left_out = {"the text is blank": blank} if blank else {}
        numbers = {label: number for number, label in enumerate(checkpoint.labels)}
        self.targets = np.array([numbers.get(example.label, -1) for example in self.examples], np.int64)
        self.windows = read_texts(checkpoint, [example.text for example in self.examples])

        of_text = Layout.of(self.windows.counts)
        most_windows = max(BATCH_TOKENS // checkpoint.network.config.input_limit, 1)
        firsts = np.flatnonzero(of_text.positions % most_windows == 0)
        numbered = np.arange(len(of_text.rows))
        self.row_windows = Tokens(numbered, Layout.of(np.diff(firsts, append=len(numbered))))
        self.row_targets = self.targets[of_text.rows[firsts]]
        self.sizes = np.add.reduceat(self.windows.tokens.layout.lengths, firsts)[:, None]

    def loss(self, network: Network, rows: Integers) -> Tensor:
        chosen = self.row_windows.select(rows)
        scores = Mean()(network(self.windows.tokens.select(chosen.ids)), chosen.layout)
        targets = torch.as_tensor(self.row_targets[rows], device=scores.device)
        return F.cross_entropy(scores, targets, ignore_index=-1, label_smoothing=self.smoothing)

    def score(self, network: Network) -> Score:
        logs = text_log_probabilities(network, self.windows)
        predicted = [self.checkpoint.labels[best] for best in logs.argmax(1)]
        known = np.flatnonzero(self.targets >= 0)
        loss = -logs[known, self.targets[known]].sum() / max(len(known), 1)
        return Score("macro_f1", macro_f1([example.label for example in self.examples], predicted), float(loss))

    def sample(self, network: Network) -> str:
        text = textwrap.shorten(self.examples[0].text[:200], 80, placeholder="…")
        [result] = classify(replace(self.checkpoint, network=network), [text])
        return f"{text} → {result.label}"
