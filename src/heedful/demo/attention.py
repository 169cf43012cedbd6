"""A translation's cross-attention, from word to word."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.layout import Tokens
from heedful.blocks.probe import Probe, Site
from heedful.checkpoints.checkpoint import Checkpoint

HINDI_START, HINDI_END, SOURCE_END = "[शुरू]", "[समाप्त]", "[end]"


@dataclass(frozen=True)
class WordAttention:
    source: list[str]
    target: list[str]  # the words written, then the end token
    weights: NDArray[np.float64]  # `[target, source]`; each row sums to one

    def table(self) -> str:
        """The Hindi comes last on each line, because terminals disagree about its width."""
        widths = [max(len(word), 4) for word in self.source]
        lines = ["  ".join(word.rjust(width) for word, width in zip(self.source, widths, strict=True))]
        lines[0] += "   after → writes"
        for before, word, row in zip([HINDI_START, *self.target], self.target, self.weights, strict=False):
            cells = "  ".join(f"{weight:{width}.2f}" for weight, width in zip(row, widths, strict=True))
            lines.append(f"{cells}   {before} → {word}")
        return "\n".join(lines)


@torch.no_grad()
def word_attention(checkpoint: Checkpoint, source: str, translation: str) -> WordAttention:
    """The last layer's weights, averaged over its heads. The network must be the float one, which a probe can see."""
    config, probe = checkpoint.network.config, Probe()
    [source_ids], [target_ids] = (
        checkpoint.tokenizer.encode([source]),
        checkpoint.target_tokenizer.encode([translation]),
    )
    checkpoint.network(Tokens.of([[config.start, *target_ids]]), Tokens.of([source_ids]), probe)
    [weights] = probe.records[Site("decoder", config.writer.layers - 1, "cross", "weights")]

    source_words, in_source = _merge(checkpoint.tokenizer.pieces(source_ids) + [f" {SOURCE_END}"] * len(config.after))
    target_words, in_target = _merge([*checkpoint.target_tokenizer.pieces(target_ids), f" {HINDI_END}"])
    # A source word gets the sum over its pieces; a target word gives the mean over its own.
    merged = in_target @ weights[0].mean(0).cpu().numpy() @ in_source.T / in_target.sum(1, keepdims=True)
    return WordAttention(source_words, target_words, merged)


def _merge(pieces: list[str]) -> tuple[list[str], NDArray[np.float64]]:
    """The words that the pieces spell, and a `[words, pieces]` matrix that says which piece is in which."""
    words: list[str] = []
    owners = []
    for piece in pieces:
        if piece.startswith(" ") or not words:
            words.append("")
        words[-1] += piece.strip()
        owners.append(len(words) - 1)
    return words, np.eye(len(words))[:, owners]
