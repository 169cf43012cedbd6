"""Running a tagger or a classifier over inputs of any number and length."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from heedful.blocks.layout import Integers, Layout
from heedful.blocks.tokens import Tokens
from heedful.networks.building import Network
from heedful.networks.encoders import Tagger

Floats = NDArray[np.float32]

BATCH_TOKENS = 2000
INT8_BATCH_TOKENS = 500  # the kernels work on about this many at once, so more would only take memory


@dataclass(frozen=True)
class Windows:
    """Rows that fit a network. An input that fits is one window; a longer one is several, which overlap."""

    tokens: Tokens
    counts: Integers  # for each input, how many windows it has
    central: Integers  # for each token of the inputs, its place in the window where it is farthest from an edge


def cut_windows(inputs: Tokens, limit: int, longest_window: int | None = None) -> Windows:
    """An input of up to `limit` tokens stays whole. A longer one's windows may be kept shorter than that."""
    layout, size = inputs.layout, min(limit, longest_window or limit)
    if layout.longest <= limit:
        return Windows(inputs, np.ones(len(inputs), np.int64), np.arange(len(inputs.ids)))

    # Full windows, evenly spaced, each sharing at least a quarter with the next.
    beyond = np.where(layout.lengths > limit, layout.lengths - size, 0)
    steps = -(-beyond // (size - size // 4))
    of_input = Layout.of(steps + 1)
    owner = of_input.rows
    starts = layout.starts[owner] + of_input.positions * beyond[owner] // np.maximum(steps[owner], 1)
    windows = Layout.of((layout.lengths - beyond)[owner])
    sources = starts[windows.rows] + windows.positions

    # A window takes over from the one before it in the middle of their overlap.
    takes_over = np.where(of_input.positions > 0, (starts + np.roll(starts, 1) + size) // 2, starts)
    places = np.arange(len(inputs.ids))
    chosen = takes_over.searchsorted(places, side="right") - 1
    central = windows.starts[chosen] + places - starts[chosen]
    return Windows(Tokens(inputs.ids[sources], windows), of_input.lengths, central)


@torch.no_grad()
def label_scores(network: Network, tokens: Tokens) -> Floats:
    """A tagger's scores for each token, or a classifier's for each row, computed in batches of like length."""
    size = INT8_BATCH_TOKENS if hasattr(network, "packed") else BATCH_TOKENS
    if len(tokens.ids) <= size:
        return network(tokens).cpu().numpy()
    order = tokens.layout.lengths.argsort(kind="stable")
    lengths = tokens.layout.lengths[order]
    batches = np.split(order, np.flatnonzero(np.diff(lengths.cumsum() // size)) + 1)
    layout = tokens.layout if isinstance(network, Tagger) else Layout.of(np.ones_like(order))
    places = Tokens(np.arange(len(layout.rows)), layout)  # of each row's scores
    scores = None
    for rows in batches:  # small results, if kept, would fragment the heap between the large buffers
        part = network(tokens.select(rows)).cpu().numpy()
        scores = np.empty((len(places.ids), part.shape[1]), np.float32) if scores is None else scores
        scores[places.select(rows).ids] = part
    assert scores is not None
    return scores


def log_probabilities(scores: Floats) -> NDArray[np.float64]:
    """Each row's log-softmax. NumPy's arithmetic, unlike torch's, does not depend on the rows beside it."""
    shifted = (scores - scores.max(1, keepdims=True)).astype(np.float64)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
