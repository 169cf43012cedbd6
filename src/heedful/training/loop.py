"""The training loop. It knows an objective and a network, and nothing of the task or the architecture."""

import copy
import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from heedful.blocks.fused.swapping import fuse
from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError
from heedful.tasks.objective import Objective
from heedful.training.batches import Batches
from heedful.training.history import History
from heedful.training.machine import clock, reused_memory, stop_requests
from heedful.training.optimiser import Optimiser
from heedful.training.progress import Progress
from heedful.training.start import Start

_DECAYING_SHARE = 0.7  # the rate falls to zero over this last part of the run
_MOST_SKIPS_IN_A_ROW = 10
_PAUSED_SHARE = 0.06  # of a time budget, at most, goes to validating and saving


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
        self.working = fuse(copy.deepcopy(self.master).to(dtype))
        for name, parameter in self.working.named_parameters():
            parameter.requires_grad_(name in start.rates)
        self.optimiser = Optimiser(self.master, self.working, start.recipe, start.rates)
        self.history = History()
        self.best_weights = {name: weights.clone() for name, weights in self.optimiser.masters.items()}
        self._skips_in_a_row = 0

    def run(self, steps: int, deadline: float | None, keep: Callable[[bool], None]) -> None:
        """Train for `steps`, or until `deadline` or an interrupt, and leave the best weights in the network.

        `keep(stopping)` is called wherever the run could be resumed from: after validations, and at an interrupt.
        """
        history = self.history
        with reused_memory(), stop_requests() as stop, self.progress:
            began, done_at_first = clock(), history.done
            if self.start.pretrained and not history.validations:
                self._validate(may_keep=self.start.able)  # a new head is right only by chance
            pause = paused = clock() - began
            for rows in self.batches.after(history.steps):
                before = history.done
                self._step(rows, self._schedule(steps))
                now = clock()
                time_used = 0 if deadline is None else (now - began) / max(deadline - pause - began, 1e-3)
                history.done = min(
                    max(history.steps / steps, done_at_first + (1 - done_at_first) * time_used, before), 1
                )
                if history.done == 1:
                    break
                self.progress.advance(history, (now - began) * (1 - history.done) / (history.done - done_at_first))
                if self._validation_due(before) and (deadline is None or paused < _PAUSED_SHARE * (now - began)):
                    self._validate()
                    keep(False)
                    pause = clock() - now
                    paused += pause
                if stop:
                    keep(True)
                    break
            self._validate()
        _copy_into(self.optimiser.masters, self.best_weights)
        self.master.cpu().eval()

    def state(self) -> dict[str, Tensor]:
        """With the history, all that the rest of the run depends on."""
        parts = {"weights": self.optimiser.masters, "best": self.best_weights, "optimiser": self.optimiser.state}
        tensors = {f"{part}.{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        return tensors | {"random": torch.get_rng_state()}

    def restore(self, history: History, state: Mapping[str, Tensor]) -> None:
        self.history = history
        _copy_into(self.state(), state)
        torch.set_rng_state(state["random"].clone())
        self.optimiser.refresh()

    def _schedule(self, steps: int) -> float:
        warmup = max(min(self.start.recipe.warmup_steps, steps / 10), 1)
        return min((self.history.steps + 1) / warmup, 1, (1 - self.history.done) / _DECAYING_SHARE)

    def _validation_due(self, done_before: float) -> bool:
        validations = self.start.recipe.validations
        return int(self.history.done * validations) > int(done_before * validations)

    def _step(self, rows: Integers, schedule: float) -> None:
        history, began = self.history, clock()
        loss = self.train.loss(self.working if self.working.training else self.working.train(), rows)
        loss.backward()
        if self.optimiser.step(schedule) and math.isfinite(value := loss.item()):
            history.add_loss(value)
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
        history.seconds += clock() - began

    @torch.no_grad()
    def _validate(self, may_keep: bool = True) -> None:
        """Score the network, and keep its weights if they are the best so far."""
        with torch.random.fork_rng(devices=[]):  # validating more or less often must not change what is learnt
            score = self.valid.score(self.working.eval())
            if not math.isfinite(score.loss):
                raise HeedfulError(f"Training diverged by step {self.history.steps}. Try a lower learning_rate.")
            if self.history.add_validation(score, may_keep):
                _copy_into(self.best_weights, self.optimiser.masters)
            self.progress.validated(self.history, score, lambda: self.valid.sample(self.working))


def _copy_into(tensors: Mapping[str, Tensor], values: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(values[name])
