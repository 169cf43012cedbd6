"""A classifier, a tagger or a bare encoder on one text.

The task's own functions choose the tokens and turn scores into probabilities, so a trace agrees with `classify` and
`tag`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.probe import Probe
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.explore.passages import Passage, visible
from heedful.explore.runs import Floats, Run, Step, check_length, with_methods
from heedful.tasks.classify.predict import classifications, read_texts
from heedful.tasks.labelling import chances
from heedful.tasks.tag.predict import Words, tag
from heedful.tasks.tag.reading import is_published

_NAMES = {"<start>": "[start]", "<end>": "[end]", "<cls>": "[CLS]"}


class Encoding(Run):
    """A pretrained encoder that has no head, and so no answer."""

    side, answers = "encoder", 0

    def __init__(self, checkpoint: Checkpoint, text: str) -> None:
        self.checkpoint, self.text = checkpoint, text
        config, tokenizer = checkpoint.network.config, checkpoint.tokenizer
        self.ids = self.read()
        if not len(self.ids):
            raise HeedfulError("The text has nothing that this model reads.")
        self.input = range(len(config.before), len(config.before) + len(self.ids))
        framing = config.before + config.after
        names = {token: _NAMES.get(name, name) for token, name in zip(framing, tokenizer.pieces(framing), strict=True)}
        self.passages = {"encoder": Passage.of(tokenizer, [*config.before, *self.ids.tolist(), *config.after], names)}

    def read(self) -> Integers:
        [ids] = self.checkpoint.tokenizer.encode([self.text])
        check_length("The text", len(ids), self.checkpoint.network.config.input_limit)
        return np.array(ids, np.int64)

    @torch.no_grad()
    def forward(self, kept: Sequence[Integers], probe: Probe | None) -> list[Tensor]:
        tokens = Tokens.of([self.ids[places].tolist() for places in kept])
        return self.by_row(self.checkpoint.network(tokens, probe), kept)

    def by_row(self, output: Tensor, kept: Sequence[Integers]) -> list[Tensor]:
        return [torch.empty(0)] * len(kept)

    def steps(self, output: Tensor) -> list[Step]:
        return []

    def probabilities(self, outputs: Sequence[Tensor], steps: slice) -> Floats:
        if not self.answers:
            return np.zeros((len(outputs), 0, 0), np.float32)
        return np.array([chances(self.checkpoint, self.scores(output, steps)) for output in outputs], np.float32)

    def result(self, output: Tensor) -> str:
        return ""

    def name(self, choice: int) -> str:
        return visible(self.checkpoint.labels[choice])


class Classifying(Encoding):
    answers = 1

    def read(self) -> Integers:
        super().read()
        return _one_row(read_texts(self.checkpoint, [self.text]).tokens)

    def by_row(self, output: Tensor, kept: Sequence[Integers]) -> list[Tensor]:
        return list(output.split(1))

    def steps(self, output: Tensor) -> list[Step]:
        last = self.checkpoint.network.config.readout == "last"
        best = int(self.probabilities([output], slice(None)).argmax())
        return [Step(len(self.passages["encoder"]) - 1 if last else 0, "the text", best)]

    def scores(self, output: Tensor, steps: slice) -> Floats:
        return output[steps].numpy()

    def result(self, output: Tensor) -> str:
        [result] = classifications(self.checkpoint, output.numpy())
        return (result.label or "") if result.labels is None else ", ".join(result.labels) or "no label"


class Tagging(Encoding):
    def read(self) -> Integers:
        super().read()
        self.words = Words(self.checkpoint, [self.text], is_published(self.checkpoint))
        self.answers = len(self.words.places)
        return _one_row(self.words.tokens)

    def by_row(self, output: Tensor, kept: Sequence[Integers]) -> list[Tensor]:
        """Tokens that were left out get scores of zero, so that every row has the text's words."""
        rows = output.new_zeros(len(kept), len(self.ids), output.shape[1])
        for row, places, scores in zip(rows, kept, output.split([len(places) for places in kept]), strict=True):
            row[torch.from_numpy(places)] = scores
        return list(rows)

    def steps(self, output: Tensor) -> list[Step]:
        tags, _ = self.words.choose(self.scores(output, slice(None)))
        found = zip(self.words.places.tolist(), self.words.readings[0].spans, tags.tolist(), strict=True)
        return [Step(self.input[place], visible(self.text[start:end]), tag) for place, (start, end), tag in found]

    def scores(self, output: Tensor, steps: slice) -> Floats:
        return output.numpy()[self.words.places[steps]]

    def result(self, output: Tensor) -> str:
        played_back = with_methods(self.checkpoint.network, forward=lambda tokens: output)
        [tagging] = tag(replace(self.checkpoint, network=played_back), [self.text])
        return ", ".join(f"{entity.text} ({entity.label})" for entity in tagging.entities) or "no entities"


def _one_row(tokens: Tokens) -> Integers:
    if len(tokens) > 1:
        raise HeedfulError(f"This model reads so long a text in {len(tokens)} separate passes. Give it a shorter one.")
    return tokens.ids
