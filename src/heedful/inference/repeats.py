"""Finding where a text has been before, since it may go on as it did then."""

from collections.abc import Iterator, Sequence
from itertools import count, cycle

ORDERS = (8, 4, 2, 1)  # the lengths of the endings that are looked up
LONGEST_MATCH = 32
GAP = -1  # between a source and its output


class Repeats:
    def __init__(self, source: Sequence[int]) -> None:
        self.tokens: list[int] = []
        self.followed_at: dict[tuple[int, ...], int] = {}
        self.length = -len(source) - 1  # of the text, which starts after the gap
        self.extend([*source, GAP])

    def extend(self, tokens: Sequence[int]) -> None:
        known = self.tokens
        known += tokens
        self.length += len(tokens)
        for place in range(len(known) - len(tokens), len(known)):
            for order in ORDERS:
                if order <= place:
                    self.followed_at[tuple(known[place - order : place])] = place

    def continuation(self) -> Iterator[tuple[int, int]]:
        """What followed the longest ending last time, round and round: each token, and how many before it match."""
        known = self.tokens
        for matched in ORDERS:
            if (place := self.followed_at.get(tuple(known[-matched:]))) is not None:
                while matched < min(place, LONGEST_MATCH) and known[place - matched - 1] == known[-matched - 1]:
                    matched += 1
                return zip(cycle(known[place:]), count(matched))
        return iter(())
