"""How long a network's steps take on this machine, by their number of tokens."""

import numpy as np

from heedful.networks.config import NetworkConfig

LARGEST_STEP = 48  # tokens, drafts included
SIZES = np.arange(LARGEST_STEP + 1)
USUAL_COSTS = 0.95 + 0.05 * SIZES  # only the starting point
LONGEST_RUN = 32  # of steps with drafts
COMPARED_STEPS = 4  # after one without, while the machine's speed is likely to be the same
LEARNING = 0.1
FORGETTING = 0.0005  # so that drafts which were too slow long ago get another try


def weights_per_token(config: NetworkConfig) -> int:
    """About how many multiplications it takes to write a token."""
    stack = config.writer
    layer = 2 * stack.hidden + 4 * stack.heads * stack.head_width
    return stack.width * (stack.vocabulary + stack.layers * layer)


class Pace:
    """Learns costs relative to a step of one token, which hold while other programs slow the whole machine."""

    def __init__(self) -> None:
        self.costs = USUAL_COSTS.copy()
        self._plain = 0.0  # the time of one token's step, as the last step without drafts implies it
        self._drafted = 0  # steps since that one

    @property
    def needs_plain_step(self) -> bool:
        """Only a step without drafts shows what they cost."""
        return self._drafted >= LONGEST_RUN

    def note(self, tokens: int, seconds: float, drafted: bool) -> None:
        seconds /= float(self.costs[tokens])
        self._drafted = self._drafted + 1 if drafted else 0
        if not drafted:
            self._plain = seconds
            self.costs += FORGETTING * (USUAL_COSTS - self.costs)
        elif self._drafted <= COMPARED_STEPS and self._plain:
            surprise = min(max(seconds / self._plain, 2 / 3), 3 / 2)
            corrected = self.costs[tokens:] * surprise**LEARNING  # larger steps hold this one, so they change too
            self.costs[tokens:] = np.minimum(np.maximum(corrected, 1), 2 * SIZES[tokens:])
