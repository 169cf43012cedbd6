"""What a run writes to its folder while it goes on, so that a crash loses little."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heedful.checkpoints.atomic import replacing
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.folder import save
from heedful.errors import HeedfulError
from heedful.training import resuming
from heedful.training.curves import write_curves
from heedful.training.history import History
from heedful.training.loop import Loop
from heedful.training.machine import clock
from heedful.training.resuming import Snapshot

_BYTES_PER_SECOND = 10e6  # of the run's time: writing a large state too often would slow the run


@dataclass
class Keeper:
    folder: Path | None
    loop: Loop
    terms: dict[str, Any]
    started: float
    model: Callable[[], Checkpoint] | None  # None leaves the folder's model alone
    model_bytes: int
    last_snapshot: float = field(default_factory=clock)

    def keep(self, stopping: bool) -> None:
        size = self.model_bytes + sum(tensor.nbytes for tensor in self.loop.state().values())
        if self.folder is None or not (stopping or size < _BYTES_PER_SECOND * (clock() - self.last_snapshot)):
            return
        try:
            self._write(self.folder, self.loop.history)
        except HeedfulError as error:
            if stopping:
                raise
            self.loop.progress.note(f"Training goes on, but its state was not saved: {error}.")
        self.last_snapshot = clock()

    def _write(self, folder: Path, history: History) -> None:
        """The snapshot comes first, so that whatever a killed run has left can be resumed."""
        with replacing(folder) as staging:
            Snapshot(self.terms, clock() - self.started, history, self.loop.state()).write(staging)
            write_curves(history, staging)
        if self.model is not None and history.best_step == history.steps:
            save(self.model(), folder, overwrite=True)


def keep_result(folder: Path, model: Checkpoint, history: History) -> None:
    save(model, folder, overwrite=True)
    with replacing(folder) as staging:
        write_curves(history, staging)
    if history.done == 1:
        (folder / resuming.FILE).unlink(missing_ok=True)
