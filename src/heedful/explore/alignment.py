"""Which source word each word of a translation stands for, read from the attention."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from heedful.errors import HeedfulError
from heedful.explore.anatomy import Pattern
from heedful.explore.passages import Word

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace


class Alignment(NamedTuple):
    source: list[Word]
    target: list[Word]
    links: list[tuple[int, int]]  # a place in `source`, and one in `target`
    layer: int
    shift: int

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [(self.source[source].text, self.target[target].text) for source, target in self.links]


def aligning_pattern(trace: "Trace") -> Pattern | None:
    """The attention with which a translation reads its source, if it has any."""
    if trace.checkpoint.task != "translate":
        return None
    return next((p for p in trace.patterns if p.heads and p.stack == "decoder" and p.keys == trace.run.side), None)


def aligning_layer(pattern: Pattern) -> int:
    """Where a model looks at what it is about to write. Early layers look back in some models, and ahead in others."""
    return pattern.layers // 2


def align(trace: "Trace", layer: int | None = None, shift: int = 0) -> Alignment:
    """With a `shift` of 0 a word looks from the step that writes it, and with 1 from the step that reads it back."""
    run = trace.run
    if (pattern := aligning_pattern(trace)) is None:
        raise HeedfulError("Only a translator that attends to its source has alignments.")
    layer = aligning_layer(pattern) if layer is None else layer
    if shift not in (0, 1):
        raise HeedfulError(f"The shift is 0 or 1, not {shift!r}.")
    weights = trace.attention(layer, stack=pattern.stack, kind=pattern.kind).values
    written = run.passages["decoder"]
    text = run.input[run.prefixed :]
    source = [word for word in run.passages[run.side].words if word.stop - 1 in text and not word.special]
    target = [word for word in written.words if word.start > len(written) - run.answers and not word.special]
    links = []
    for place, word in enumerate(target if source else ()):
        looked = weights[word.start - 1 + shift : word.stop - 1 + shift].sum(0)
        links.append((int(np.argmax([looked[other.start : other.stop].sum() for other in source])), place))
    return Alignment(source, target, links, layer, shift)
