"""Use fewer threads while other programs hold the cores.

OpenMP's threads spin while they wait for each other, so one that the system has paused wastes all the others' time.
Results do not depend on the number of threads, which leaves it free to change.
"""

import math
from time import process_time

WINDOW = 0.06  # seconds of parallel work between two looks at the processor time that it got
FAIR_SHARE = 0.75
SHORTEST_RETREAT, LONGEST_RETREAT = 0.1, 3.2  # seconds


class Crowding:
    def __init__(self) -> None:
        self._limit, self._until, self._retreat = 1, -math.inf, SHORTEST_RETREAT
        self._worked = self._wanted = 0.0
        self._used_before: float | None = None

    def allowed(self, threads: int, now: float) -> int:
        return min(threads, self._limit) if now < self._until else threads

    def record(self, threads: int, start: float, end: float) -> None:
        """Note a parallel run. Work between runs counts as time received, so a doubt is settled for more threads."""
        if self._used_before is None:  # this run only opens the window
            self._worked, self._wanted, self._used_before = 0.0, 0.0, process_time()
            return
        self._worked += end - start
        self._wanted += threads * (end - start)
        if self._worked < WINDOW:
            return
        used = process_time() - self._used_before
        if used < FAIR_SHARE * self._wanted:
            self._limit, self._until = max(1, int(used / self._worked)), end + self._retreat
            self._retreat = min(2 * self._retreat, LONGEST_RETREAT)
        else:
            self._retreat = SHORTEST_RETREAT
        self._used_before = None
