"""How long a network's steps take on this machine, by their number of tokens."""

from collections import deque

MOST_TOKENS = 48
TOKEN_COST = 0.05  # of one more token, against a step of one: only the starting point
LEARNING = 0.1


class Pace:
    """Learns costs relative to a step of one token, which hold while other programs slow the whole machine."""

    def __init__(self) -> None:
        self.costs = [1 + TOKEN_COST * (tokens - 1) for tokens in range(MOST_TOKENS + 1)]
        self.seconds = 0.0  # of a step of one token
        self._latest: deque[float] = deque(maxlen=5)

    def note(self, tokens: int, seconds: float) -> None:
        seconds /= self.costs[tokens]
        if len(self._latest) == self._latest.maxlen and tokens > 1:
            correction = min(max(seconds / self.seconds, 0.8), 1.25) ** LEARNING
            self.costs[tokens:] = [max(cost * correction, 1) for cost in self.costs[tokens:]]  # larger steps pay it too
        self._latest.append(seconds)
        self.seconds = sorted(self._latest)[len(self._latest) // 2]
