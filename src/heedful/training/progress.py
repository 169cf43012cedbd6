"""What a run shows on standard error: notes, a line and a sample per validation, and on a terminal a bar."""

from collections.abc import Callable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bars

from heedful.tasks.objective import Score
from heedful.training.budget import duration
from heedful.training.history import History

_SAMPLE_CHARACTERS = 160


class Progress:
    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        columns = BarColumn(24), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        shown = not quiet and (self.console.is_terminal or self.console.is_jupyter)
        self.bars = Bars(*columns, console=self.console, transient=True, refresh_per_second=2, disable=not shown)
        self.bar = self.bars.add_task("", total=1)
        self.status = ""

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def note(self, message: str) -> None:
        """Shown on one line, and without the control characters that data or an untrained model may hold."""
        line = message.replace("\n", "⏎")
        self.console.print("".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in line), soft_wrap=True)

    def advance(self, history: History, seconds_left: float) -> None:
        speed = history.tokens / history.seconds
        self.status = f"loss {history.loss or 0:.3f} · {speed:,.0f} tokens/s · {duration(seconds_left)} left"
        self.bars.update(self.bar, completed=history.done, description=self.status)

    def validated(self, history: History, score: Score, sample: Callable[[], str]) -> None:
        if self.console.quiet:
            return
        best = history.best is score
        parts = [f"step {history.steps:,}", f"valid {score.name} {score.value:.4f}{' (best)' * best}", self.status]
        self.note(" · ".join(filter(None, parts)))
        text = sample()
        self.note(f"    {text[:_SAMPLE_CHARACTERS]}{'…' * (len(text) > _SAMPLE_CHARACTERS)}")
