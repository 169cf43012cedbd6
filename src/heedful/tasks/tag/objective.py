"""Training a tagger."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.tokens import Tokens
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
_EXAMPLES_AT_ONCE = 2048
_WORDLESS = "it has no words that the model can read"


class TagObjective:
    """A row is a sentence, or a window of a long one. A word's first piece carries its label, in one row only."""

    corpora: Integers | None = None

    def __init__(self, checkpoint: Checkpoint, examples: Sequence[Tagged], smoothing: float = 0.0) -> None:
        self.checkpoint, self.examples, self.smoothing = checkpoint, examples, smoothing
        self.left_out: dict[str, int] = {}
        counts = array("q")
        parts = (examples[start : start + _EXAMPLES_AT_ONCE] for start in range(0, len(examples), _EXAMPLES_AT_ONCE))
        self.rows = Tokens.joined(self._rows(part, counts) for part in parts)
        self.sizes, self.counts = self.rows.layout.lengths[:, None], np.array(counts)

        openings = (example for example in examples if entity_spans(example.tags[:_SAMPLE_WORDS]))
        self.shown = " ".join(next(openings, examples[0]).words[:_SAMPLE_WORDS]) if examples else ""

    @cached_property
    def gold(self) -> Gold:
        """All words at once, which only a validation set is small enough for."""
        return Gold(self.checkpoint, self.examples, as_published=False)

    @cached_property
    def word_targets(self) -> Integers:
        return np.array(self.gold.targets(), np.int64)

    def batch(self, rows: Integers) -> tuple[Tokens, Integers]:
        """The tokens, and the label that each is to get, or -1."""
        chosen = self.rows.select(rows)
        ids, labels = np.divmod(chosen.ids, len(self.checkpoint.labels) + 1)
        return Tokens(ids, chosen.layout), labels - 1

    def loss(self, network: Network, rows: Integers) -> Tensor:
        tokens, targets = self.batch(rows)
        scores = network(tokens)
        return label_loss(scores, torch.as_tensor(targets, device=scores.device), self.smoothing)

    def outputs(self, network: Network) -> Floats:
        return self.gold.words.scores(network)

    def known(self, outputs: Floats) -> Scored:
        return Scored(outputs[self.word_targets >= 0], self.word_targets[self.word_targets >= 0])

    def judge(self, checkpoint: Checkpoint, scores: Floats) -> Score:
        tags, _ = self.gold.words.choose(scores, checkpoint.decoding.outside_penalty)
        outcomes = entity_outcomes(self.gold.tags, self.gold.as_given(tags))
        return Score("f1", overall(outcomes)["f1"], self.known(scores).loss)

    def score(self, network: Network) -> Score:
        return self.judge(self.checkpoint, self.outputs(network))

    def sample(self, network: Network) -> str:
        [result] = tag(replace(self.checkpoint, network=network), [self.shown])
        found = ", ".join(f"{entity.text} {entity.label}" for entity in result.entities)
        return f"{self.shown} → {found or 'no entities'}"

    def _rows(self, examples: Sequence[Tagged], counts: "array[int]") -> Tokens:
        """Each number holds a token and its label, so that one file can hold a corpus too large for memory."""
        gold = Gold(self.checkpoint, examples, as_published=False)
        tokens, places = gold.words.tokens, gold.words.places
        if wordless := int((gold.words.layout.lengths == 0).sum()):
            self.left_out[_WORDLESS] = self.left_out.get(_WORDLESS, 0) + wordless
        numbers = tokens.ids * (len(self.checkpoint.labels) + 1)
        numbers[places] += np.array(gold.targets(), np.int64) + 1
        rows, words = np.unique(tokens.layout.rows[places], return_counts=True)  # not windows inside an endless word
        counts.extend(words.tolist())
        return Tokens(numbers, tokens.layout).select(rows)
