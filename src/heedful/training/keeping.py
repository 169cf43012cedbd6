"""What a run writes to its folder while it goes on, so that a crash loses little."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.folder import save
from heedful.training import resuming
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
    last_snapshot: float = field(default_factory=clock)

    def keep(self, stopping: bool) -> None:
        if self.folder is None:
            return
        history, state, now = self.loop.history, self.loop.state(), clock()
        if stopping or sum(tensor.nbytes for tensor in state.values()) < _BYTES_PER_SECOND * (now - self.last_snapshot):
            if self.model is not None and history.best_step == history.steps:
                save(self.model(), self.folder, overwrite=True)
            Snapshot(self.terms, now - self.started, history, state).write(self.folder)
            self.last_snapshot = clock()


def keep_result(folder: Path, model: Checkpoint, finished: bool) -> None:
    save(model, folder, overwrite=True)
    if finished:
        (folder / resuming.FILE).unlink(missing_ok=True)
