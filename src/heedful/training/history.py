"""The record of a run, which its model keeps."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from heedful.tasks.objective import Score


@dataclass
class History:
    """How far a run has come."""

    steps: int = 0
    tokens: int = 0
    skipped_steps: int = 0
    done: float = 0.0  # the share of the budget
    seconds: float = 0.0  # in steps alone
    loss: float | None = None  # a running mean over the latest steps
    best: Score | None = None
    best_step: int = 0
    validations: list[dict[str, Any]] = field(default_factory=list)
    curve: list[dict[str, Any]] = field(default_factory=list)  # of the training loss

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), best=Score(**values["best"]) if values["best"] else None)

    def add_loss(self, loss: float) -> None:
        self.loss = loss if self.loss is None else self.loss + (loss - self.loss) * max(0.03, 2 / (self.steps + 2))

    def add_point(self, epoch: float, learning_rate: float) -> None:
        if self.loss is not None:
            when = {"step": self.steps, "seconds": round(self.seconds, 2), "epoch": round(epoch, 3)}
            self.curve.append(when | {"tokens": self.tokens, "loss": self.loss, "learning_rate": learning_rate})

    def add_validation(self, score: Score) -> bool:
        """Whether the score is the best so far."""
        when = {"step": self.steps, "seconds": round(self.seconds, 2), "training_loss": self.loss}
        self.validations.append(when | {"loss": score.loss, "metric": score.name, "value": score.value})
        if self.best is not None and score.merit <= self.best.merit:
            return False
        self.best, self.best_step = score, self.steps
        return True
