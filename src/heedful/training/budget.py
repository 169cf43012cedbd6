"""How long a run may go on: a time, a number of steps or a number of passes over the data."""

import re
from dataclasses import dataclass
from typing import Self

from heedful.errors import HeedfulError

_UNITS = {"s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(sec|min|s|m|h)\s*")


@dataclass(frozen=True)
class Budget:
    seconds: float | None = None
    steps: int | None = None
    epochs: float | None = None

    @classmethod
    def of(cls, time: str | float | None, steps: int | None, epochs: float | None) -> Self:
        given = {
            name: value for name, value in {"time": time, "steps": steps, "epochs": epochs}.items() if value is not None
        }
        if len(given) > 1:
            raise HeedfulError(f"Give one budget, not {' and '.join(given)}.")
        budget = cls(_seconds(time) if isinstance(time, str) else time, steps, epochs)
        for name, value in zip(("time", "steps", "epochs"), (budget.seconds, steps, epochs), strict=True):
            if value is not None and not 0 < value < float("inf"):
                raise HeedfulError(f"The budget's {name} must be more than 0, not {given[name]}.")
        return budget


def _seconds(time: str) -> float:
    text = time.strip().lower()
    if not text or _PART.sub("", text):
        raise HeedfulError(f"Cannot read the time {time!r}. Write it with a unit, such as 90s, 5m or 2h.")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
