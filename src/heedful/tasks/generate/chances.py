"""How likely each token of a text was, and what was likeliest in its place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from heedful.blocks.cache import Cache
from heedful.blocks.tokens import Tokens
from heedful.networks.writer import Writer
from heedful.tasks.results import Generation

MOST_ALTERNATIVES = 20
TOKENS_AT_ONCE = 128  # each has a score for the whole vocabulary


@dataclass(frozen=True, slots=True)
class Chance:
    token: int
    logprob: float | None  # None for a text's first token, which follows nothing
    likeliest: dict[int, float] = field(default_factory=dict)  # best first


@dataclass(frozen=True, slots=True)
class ScoredGeneration(Generation):
    logprobs: list[Chance] = field(default_factory=list)


def chances(network: Writer, ids: Sequence[int], first: int, count: int, ended: bool) -> Iterator[list[Chance]]:
    """Those of `ids[first:]`, a part at a time, before any temperature. If the text `ended`, its end token is last."""
    if first == 0:
        yield [Chance(ids[0], None)]
    read, cache = np.array(ids if ended else ids[:-1], np.int64), Cache()
    if first > len(read):
        return
    network.join(cache, Tokens.of([()]))
    for start in range(0, len(read), TOKENS_AT_ONCE):
        part = read[start : start + TOKENS_AT_ONCE]
        wanted = np.arange(max(first - 1 - start, 0), len(part))
        with torch.no_grad():
            states = network.step(cache, part, np.array([len(part)]), wanted)
            scores = network.head(states).float().log_softmax(-1) if len(wanted) else None
        yield [] if scores is None else _read_off(scores, ids[start + 1 + int(wanted[0]) :], count, network.config.ends)


def _read_off(scores: torch.Tensor, following: Sequence[int], count: int, ends: Sequence[int]) -> list[Chance]:
    tokens = list(following[: len(scores)])
    if len(tokens) < len(scores):
        tokens.append(max(ends, key=lambda end: scores[-1, end].item()))
    own = scores[range(len(tokens)), tokens].tolist()
    best = scores.topk(min(count, scores.shape[1]))
    likeliest = [dict(zip(*row, strict=True)) for row in zip(best.indices.tolist(), best.values.tolist(), strict=True)]
    return list(map(Chance, tokens, own, likeliest))
