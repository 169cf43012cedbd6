"""Training a tagger."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Integers, Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Tagged
from heedful.networks.building import Network
from heedful.tasks.agreement import overall
from heedful.tasks.labelling import Scored, label_loss
from heedful.tasks.objective import Score
from heedful.tasks.tag.gold import Gold
from heedful.tasks.tag.metrics import entity_outcomes
from heedful.tasks.tag.predict import tag
from heedful.tasks.windows import Floats
from heedful.text.tags import entity_spans

_SAMPLE_WORDS = 14


class TagObjective:
    """A row is a sentence, or a window of a long one. A word's first piece carries its label, in one row only."""

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Tagged], smoothing: float = 0.0) -> None:
        self.checkpoint, self.smoothing = checkpoint, smoothing
        self.gold = Gold(checkpoint, examples, as_published=False)
        words = self.gold.words
        wordless = int((words.layout.lengths == 0).sum())
        self.left_out = {"it has no words that the model can read": wordless} if wordless else {}

        self.word_targets = np.array(self.gold.targets(), np.int64)
        self.targets = Tokens(np.full(len(words.tokens.ids), -1), words.tokens.layout)
        self.targets.ids[words.places] = self.word_targets
        self.rows = np.unique(words.tokens.layout.rows[words.places])  # a window inside an endless word teaches nothing
        self.sizes = words.tokens.layout.lengths[self.rows, None]
        self.counts = np.add.reduceat(self.targets.ids >= 0, words.tokens.layout.starts[self.rows], dtype=np.int64)

        openings = (example for example in examples if entity_spans(example.tags[:_SAMPLE_WORDS]))
        self.shown = " ".join(next(openings, examples[0]).words[:_SAMPLE_WORDS]) if examples else ""

    def loss(self, network: Network, rows: Integers) -> Tensor:
        scores = network(self.gold.words.tokens.select(self.rows[rows]))
        targets = torch.as_tensor(self.targets.select(self.rows[rows]).ids, device=scores.device)
        return label_loss(scores, targets, self.smoothing)

    def outputs(self, network: Network) -> Floats:
        return self.gold.words.scores(network)

    def known(self, outputs: Floats) -> Scored:
        return Scored(outputs[self.word_targets >= 0], self.word_targets[self.word_targets >= 0])

    def judge(self, checkpoint: Checkpoint, scores: Floats) -> Score:
        outcomes = entity_outcomes(self.gold.tags, self.gold.as_given(self.gold.words.choose(scores)[0]))
        return Score("f1", overall(outcomes)["f1"], self.known(scores).loss)

    def score(self, network: Network) -> Score:
        return self.judge(self.checkpoint, self.outputs(network))

    def sample(self, network: Network) -> str:
        [result] = tag(replace(self.checkpoint, network=network), [self.shown])
        found = ", ".join(f"{entity.text} {entity.label}" for entity in result.entities)
        return f"{self.shown} → {found or 'no entities'}"
