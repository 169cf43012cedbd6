"""What follows the last step: calibrating the model, and making sure that it is better than the one it began as."""

from dataclasses import replace
from typing import cast

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.inference.precision import prepare
from heedful.tasks.calibration import Calibration
from heedful.tasks.catalogue import Examples, LabelObjective, Task
from heedful.tasks.objective import Objective
from heedful.training.history import History
from heedful.training.progress import Progress
from heedful.training.sizing import Workload
from heedful.training.start import Start


class Ending:
    """Made before the first step, while the starting model can still be measured."""

    def __init__(
        self, task: Task, start: Start, valid: Examples, objective: Objective, device: str, progress: Progress
    ) -> None:
        self.task, self.start, self.valid, self.device, self.progress = task, start, valid, device, progress
        self.judge = cast(LabelObjective, objective) if start.checkpoint.labels else None
        self.before = self._measure(start.checkpoint) if start.able else None

    def reserve(self, work: Workload, seconds_left: float) -> float:
        """The seconds that calibrating will take: one pass over the validation examples, a third of a step's work."""
        if self.judge is None:
            return 0
        if self.start.head is not None:
            return self.start.head.reserve(self.judge, seconds_left)
        return work.seconds_for(int(self.judge.sizes.sum()), self.start.cost) / 3

    def settle(self, model: Checkpoint, base: Checkpoint | None, history: History, held_out: bool) -> Checkpoint:
        if self.judge is not None and self.start.head is not None:
            return self.start.head.settle(model, history, self.judge, held_out, self.progress)
        if self.judge is not None:
            scores = self.judge.outputs(prepare(model, device=self.device).network)
            calibration = Calibration.of(model, self.judge.known(scores))
            model = self.task.balanced(calibration.apply(model), self.judge, calibration.adjust(scores))
        return model if base is None or self.before is None else self._better_of(base, self.before, model)

    def _better_of(self, base: Checkpoint, before: float, tuned: Checkpoint) -> Checkpoint:
        metric, after = self.task.headline, self._measure(tuned)
        self.progress.note(f"Validation {metric}: {before:.4f} before, {after:.4f} after.")
        if after >= before if self.task.higher_is_better else after <= before:
            return replace(tuned, training=tuned.training | {"metric": metric, "before": before, "after": after})
        self.progress.note("Training did not help, so the model is kept as it was.")
        decoding = replace(base.decoding, prefix=tuned.decoding.prefix)
        return replace(base, labels=tuned.labels, decoding=decoding, languages=tuned.languages)

    def _measure(self, checkpoint: Checkpoint) -> float:
        """The task's headline figure, as `heedful eval` would give it."""
        return self.task.evaluate(prepare(checkpoint, device=self.device), self.valid)[self.task.headline]
