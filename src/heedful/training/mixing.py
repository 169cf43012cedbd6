"""Weighting corpora of uneven size, so that the largest does not drown the others."""

import numpy as np
from numpy.typing import NDArray

from heedful.blocks.layout import Integers
from heedful.tasks.translate.name_swapping import MADE_UP

_MOST_VISITS = 3.0  # in one epoch
_MOST_PASSES = 16  # over a corpus in the whole run; by then it has been learnt, and more visits would only overfit


def visits(corpora: Integers | None, sizes: Integers, epochs: float) -> NDArray[np.float64] | None:
    """How often each row comes in an epoch, or None for once each. A corpus counts as the square root of its size."""
    if corpora is None:
        return None
    given = corpora != MADE_UP
    tokens = np.bincount(corpora[given], sizes[given].sum(1))
    most = min(_MOST_PASSES / epochs, _MOST_VISITS)
    if np.count_nonzero(tokens) < 2 or most <= 1:
        return None
    wanted = np.minimum(np.maximum(tokens, 1) ** -0.5 * tokens.sum() / np.sqrt(tokens).sum(), most)
    wanted = np.maximum(wanted, 1 / most)
    return np.where(given, (wanted * tokens.sum() / (wanted @ tokens))[corpora], 1.0)
