"""A translation's cross-attention as a table for a terminal."""

from heedful.explore.tracing import Trace


def attention_table(trace: Trace) -> str:
    """From word to word. The Hindi comes last on each line, because terminals disagree about its width."""
    weights = trace.attention(trace.checkpoint.network.config.writer.layers - 1, kind="cross").values
    source, target = trace.run.passages["encoder"].words, trace.run.passages["decoder"].words
    widths = [max(len(word.text), 4) for word in source]
    lines = [
        "  ".join(word.text.rjust(width) for word, width in zip(source, widths, strict=True)) + "   after → writes"
    ]
    # A word is written by the steps that begin one token before it, and the last step writes the end token.
    written = [(word.text, word.start - 1, word.stop - 1) for word in target[1:]]
    written.append((trace.run.name(trace.steps[-1].chosen), len(weights) - 1, len(weights)))
    for before, (text, first, after) in zip(target, written, strict=True):
        row = weights[first:after].mean(0)
        cells = (f"{row[word.start : word.stop].sum():{width}.2f}" for word, width in zip(source, widths, strict=True))
        lines.append(f"{'  '.join(cells)}   {before.text} → {text}")
    return "\n".join(lines)
