"""How much the answer depends on each head and each word, found by running the model without it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from heedful.blocks.probe import Site
from heedful.explore.anatomy import Pattern
from heedful.explore.edits import Block, Change, Editor, after_removing, changes, is_by_token
from heedful.explore.labelling import Tagging
from heedful.explore.passages import Word
from heedful.explore.runs import Floats

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

TOKENS_AT_ONCE = 1024


def rows_at_once(trace: "Trace") -> int:
    """How many removals share a pass. An edit of particular tokens needs a pass for each."""
    if any(isinstance(edit, Block) or is_by_token(edit) for edit in trace.edits):
        return 1
    return max(TOKENS_AT_ONCE // sum(map(len, trace.tokens.values())), 1)


def without_heads(trace: "Trace", pattern: Pattern, layer: int, first: int) -> Floats:
    """`[heads, answer's steps]`: the probability of what was chosen, with each head off in turn, from the `first`."""
    run, site, edits = trace.run, Site(pattern.stack, layer, pattern.kind, "messages"), trace.changes()
    heads = range(pattern.heads)[first : first + rows_at_once(trace)]
    edits[site] = partial(_one_off_in_each_row, heads, edits.get(site))
    return trace.chances_in(run.forward([run.everything] * len(heads), Editor(edits)))


def head_passes(trace: "Trace") -> list[tuple[int, int, int]]:
    """The pattern's number, the layer and the first head of each pass that it takes to try all heads."""
    return [
        (number, layer, first)
        for number, pattern in enumerate(trace.patterns)
        for layer in range(pattern.layers)
        for first in range(0, pattern.heads, rows_at_once(trace))
    ]


def word_passes(trace: "Trace") -> range:
    """The first word of each pass."""
    return range(0, len(input_words(trace)), rows_at_once(trace))


def input_words(trace: "Trace") -> list[Word]:
    """The words that can be left out. One word alone cannot be."""
    run = trace.run
    words = [word for word in run.passages[run.side].words if word.start in run.input and not word.special]
    return words if len(words) > 1 else []


def without_words(trace: "Trace", first: int) -> Floats:
    """`[words, answer's steps]`, with each word left out in turn, from the `first`. A word's own tag is then NaN."""
    run, words = trace.run, input_words(trace)[first : first + rows_at_once(trace)]
    gone = [range(word.start, min(word.stop, run.input.stop)) for word in words]
    kept = [np.flatnonzero(~np.isin(run.input, places)) for places in gone]
    edits = after_removing(gone[0], trace.edits, trace.patterns)
    chances = trace.chances_in(run.forward(kept, Editor(changes(edits, trace.patterns))))
    if isinstance(run, Tagging):
        chances[np.array([[step.position in places for step in trace.steps] for places in gone])] = np.nan
    return chances


def _one_off_in_each_row(heads: range, earlier: Change | None, messages: Tensor) -> Tensor:
    rows = (earlier(messages) if earlier else messages).unflatten(0, (len(heads), -1)).clone()
    rows[torch.arange(len(heads)), :, list(heads)] = 0
    return rows.flatten(0, 1)
