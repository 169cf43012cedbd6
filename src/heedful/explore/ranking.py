"""How much the answer depends on each head and each word, found by running the model without it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.probe import Site
from heedful.explore.anatomy import Pattern
from heedful.explore.edits import Change, Editor
from heedful.explore.labelling import Tagging
from heedful.explore.passages import Word
from heedful.explore.runs import Floats

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

TOKENS_AT_ONCE = 1024


def without_heads(trace: "Trace", pattern: Pattern, layer: int) -> Floats:
    """`[heads, answer's steps]`: the probability of what was chosen, with each head of one layer off in turn."""
    site, parts = Site(pattern.stack, layer, pattern.kind, "messages"), []
    for heads in _batches(trace, pattern.heads):
        edits = trace.changes()
        edits[site] = partial(_one_off_in_each_row, heads, edits.get(site))
        parts.append(_chances(trace, [trace.run.everything] * len(heads), Editor(edits)))
    return np.concatenate(parts)


def input_words(trace: "Trace") -> list[Word]:
    """The words that can be left out. One word alone cannot be."""
    run = trace.run
    words = [word for word in run.passages[run.side].words if word.start in run.input and not word.special]
    return words if len(words) > 1 else []


def without_words(trace: "Trace", words: Sequence[Word]) -> Floats:
    """`[words, answer's steps]`, with each word left out of the input in turn. A word's own tag is then NaN."""
    run, places = trace.run, np.array(trace.run.input)
    kept = [np.flatnonzero((places < word.start) | (places >= word.stop)) for word in words]
    batches = _batches(trace, len(words))
    chances = np.concatenate(
        [_chances(trace, [kept[row] for row in rows], Editor(trace.changes())) for rows in batches]
    )
    if isinstance(run, Tagging):
        chances[np.array([[word.start <= step.position < word.stop for step in trace.steps] for word in words])] = (
            np.nan
        )
    return chances


def _batches(trace: "Trace", rows: int) -> list[range]:
    tokens = sum(map(len, trace.run.passages.values()))
    size = 1 if trace.one_row_only else max(TOKENS_AT_ONCE // tokens, 1)
    return [range(start, min(start + size, rows)) for start in range(0, rows, size)]


def _chances(trace: "Trace", kept: list[Integers], editor: Editor) -> Floats:
    run = trace.run
    probabilities = run.probabilities(run.forward(kept, editor), slice(-run.answers, None))
    return probabilities[:, np.arange(run.answers), [step.chosen for step in trace.answer]]


def _one_off_in_each_row(heads: range, earlier: Change | None, messages: Tensor) -> Tensor:
    rows = (earlier(messages) if earlier else messages).unflatten(0, (len(heads), -1)).clone()
    rows[torch.arange(len(heads)), :, list(heads)] = 0
    return rows.flatten(0, 1)
