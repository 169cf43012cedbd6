"""A translation's cross-attention as a table for a terminal."""

from heedful.explore.figure import written
from heedful.explore.tracing import Trace


def attention_table(trace: Trace) -> str:
    """From word to word. The Hindi comes last on each line, because terminals disagree about its width."""
    pattern = trace.patterns[-1]
    weights = trace.attention(pattern.layers - 1, kind="cross", words=True)
    source, target = weights.labels["keys"], weights.labels["queries"]
    widths = [max(len(word), 4) for word in source]
    lines = ["  ".join(word.rjust(width) for word, width in zip(source, widths, strict=True)) + "   after → writes"]
    for row, before, after in zip(weights.values, target, written(trace, pattern, words=True), strict=True):
        cells = (f"{weight:{width}.2f}" for weight, width in zip(row, widths, strict=True))
        lines.append(f"{'  '.join(cells)}   {before} → {after}")
    return "\n".join(lines)
