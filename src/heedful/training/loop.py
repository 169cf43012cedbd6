"""The training loop. It knows an objective and a network, and nothing of the task or the architecture."""

import copy
import math
import time
from collections.abc import Callable

import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError
from heedful.tasks.objective import Objective, Score
from heedful.training.batches import Batches
from heedful.training.history import History
from heedful.training.machine import reused_memory, stop_requests
from heedful.training.optimiser import Optimiser
from heedful.training.progress import Progress
from heedful.training.start import Start

_DECAYING_SHARE = 0.7  # the rate falls to zero over this last part of the run
_MOST_SKIPS_IN_A_ROW = 10
_VALIDATING_SHARE = 0.06  # of a time budget, at most


class Loop:
    """Trains `start`'s network in place, through a working copy in the number format and on the device given."""

    def __init__(
        self,
        start: Start,
        objectives: tuple[Objective, Objective],
        batches: Batches,
        dtype: torch.dtype,
        device: torch.device,
        progress: Progress,
    ) -> None:
        self.start, self.batches, self.progress = start, batches, progress
        self.train, self.valid = objectives
        self.master = start.checkpoint.network.to(device)
        self.working = copy.deepcopy(self.master).to(dtype)
        for name, parameter in self.working.named_parameters():
            parameter.requires_grad_(name in start.rates)
        self.optimiser = Optimiser(self.master, self.working, start.recipe, start.rates)
        self.history = History()
        self.best: Score | None = None
        self.best_weights: dict[str, Tensor] = {}
        self._losses: list[float] = []
        self._skips_in_a_row = 0

    def run(self, steps: int, deadline: float | None, on_best: Callable[[], None]) -> bool:
        """Train for `steps` or until `deadline`, and leave the best weights in the network. False if interrupted."""
        history, validations = self.history, self.start.recipe.validations
        with reused_memory(), stop_requests() as stop, self.progress:
            began = time.monotonic()
            if self.start.able:
                self._validate()
            pause = paused = time.monotonic() - began
            for rows in self.batches.after(history.steps):
                before = history.done
                self._step(rows, min((history.steps + 1) / self._warmup(steps), 1, (1 - before) / _DECAYING_SHARE))
                now = time.monotonic()
                by_time = 0 if deadline is None else (now - began) / max(deadline - pause - began, 1e-3)
                history.done = min(max(history.steps / steps, by_time, before), 1)
                self.progress.advance(history, self._recent_loss(), (now - began) * (1 / history.done - 1))
                if history.done == 1 or stop:
                    break
                affordable = deadline is None or paused < _VALIDATING_SHARE * (now - began)
                if int(history.done * validations) > int(before * validations) and affordable:
                    if self._validate():
                        on_best()
                    pause = time.monotonic() - now
                    paused += pause
            self._validate()
        for name, weights in self.best_weights.items():
            self.optimiser.masters[name].copy_(weights)
        self.master.cpu().eval()
        return not stop

    def _warmup(self, steps: int) -> float:
        return max(min(self.start.recipe.warmup_steps, steps / 10), 1)

    def _step(self, rows: Integers, schedule: float) -> None:
        history, began = self.history, time.monotonic()
        loss = self.train.loss(self.working.train(), rows)
        loss.backward()
        if self.optimiser.step(schedule):
            self._losses.append(loss.item())
            self._skips_in_a_row = 0
        else:
            history.skipped_steps += 1
            self._skips_in_a_row += 1
            if self._skips_in_a_row == _MOST_SKIPS_IN_A_ROW:
                raise HeedfulError(
                    f"Training stopped at step {history.steps}: {_MOST_SKIPS_IN_A_ROW} gradients in a row were not "
                    "finite. Try a lower learning_rate, or --precision float32."
                )
        history.steps += 1
        history.tokens += int(self.train.sizes[rows].sum())
        history.seconds += time.monotonic() - began

    def _recent_loss(self) -> float | None:
        recent = self._losses[-50:]
        return sum(recent) / len(recent) if recent else None

    @torch.no_grad()
    def _validate(self) -> bool:
        """Score the network, and keep its weights if they are the best so far."""
        history = self.history
        with torch.random.fork_rng(devices=[]):  # validating more or less often must not change what is learnt
            score = self.valid.score(self.working.eval())
            if not math.isfinite(score.loss):
                raise HeedfulError(f"Training diverged by step {history.steps}. Try a lower learning_rate.")
            better = self.best is None or score.merit > self.best.merit
            self.progress.validated(history, score, better, lambda: self.valid.sample(self.working))
        entry = {"step": history.steps, "seconds": round(history.seconds, 2), "training_loss": self._recent_loss()}
        history.validations.append(entry | {"loss": score.loss, "metric": score.name, "value": score.value})
        if better:
            self.best, history.best_step = score, history.steps
            self.best_weights = {name: weights.clone() for name, weights in self.optimiser.masters.items()}
        return better
