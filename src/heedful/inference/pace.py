"""How long a network's steps take on this machine, by their number of tokens."""

from collections import deque

import numpy as np

MOST_TOKENS = 48
SIZES = np.arange(MOST_TOKENS + 1)
USUAL_COSTS = 0.95 + 0.05 * SIZES  # only the starting point
LEARNING = 0.1
FORGETTING = 0.0005  # so that drafts which were too slow long ago get another try


class Pace:
    """Learns costs relative to a step of one token, which hold while other programs slow the whole machine."""

    def __init__(self) -> None:
        self.costs = USUAL_COSTS.copy()
        self._latest: deque[float] = deque(maxlen=5)  # the time of one token's step, as each recent step implies it

    def note(self, tokens: int, seconds: float, drafted: bool) -> None:
        seconds /= float(self.costs[tokens])
        if not drafted:
            self.costs += FORGETTING * (USUAL_COSTS - self.costs)
        elif len(self._latest) == self._latest.maxlen:
            surprise = min(max(seconds / sorted(self._latest)[2], 0.8), 1.25)
            corrected = self.costs[tokens:] * surprise**LEARNING  # larger steps hold this one, so they change too
            self.costs[tokens:] = np.minimum(np.maximum(corrected, 1), 2 * SIZES[tokens:])
        self._latest.append(seconds)
