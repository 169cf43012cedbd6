"""The training loop. It knows an objective and a network, and nothing of the task or the architecture."""

import copy
import math
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError
from heedful.tasks.objective import Objective
from heedful.training.batches import Batches
from heedful.training.fused.swapping import fuse
from heedful.training.history import History
from heedful.training.machine import Heap, clock, reused_memory
from heedful.training.noise import add_noise
from heedful.training.optimiser import Optimiser
from heedful.training.progress import Progress
from heedful.training.start import Start
from heedful.training.team import Team, TeamBrokenError

_DECAYING_SHARE = 0.7  # the rate falls to zero over this last part of the run
_CALMING_SHARE = 1 / 3  # and the noise in the inputs, over this
_MOST_SKIPS_IN_A_ROW = 10
_PAUSED_SHARE = 0.06  # of a time budget, at most, goes to validating and saving
_CURVE_POINTS = 200
_MOST_UNKEPT_SECONDS = 300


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
        team: Team,
    ) -> None:
        self.start, self.batches, self.progress, self.team = start, batches, progress, team
        self.device = device
        self.train, self.valid = objectives
        self.master = start.checkpoint.network.to(device)
        self.working = fuse(copy.deepcopy(self.master).to(dtype))
        self._noisy = add_noise(self.working)
        for name, parameter in self.working.named_parameters():
            parameter.requires_grad_(name in start.rates)
        self.optimiser = Optimiser(self.master, self.working, start.recipe, start.rates)
        self._differentiator = team.differentiator(self.train, self.working)
        self.history = History()
        self.best_weights = {name: weights.clone() for name, weights in self.optimiser.masters.items()}
        self._skips_in_a_row = 0

    def run(self, steps: int, deadline: float | None, keep: Callable[[bool], None], stop: list[int]) -> None:
        """Train for `steps`, or until `deadline` or a signal in `stop`, and leave the best weights in the network.

        `keep(stopping)` is called where the run could be resumed from: after validations, every few minutes, and
        when the run is cut short.
        """
        self.team.spread(self.state().values())
        self.optimiser.refresh()
        with reused_memory(), self.progress:
            try:
                self._train(steps, deadline, keep, stop)
            except TeamBrokenError:  # which happens only before a step has changed anything
                keep(True)
                raise
            self._validate()
        _copy_into(self.optimiser.masters, self.best_weights)
        self.master.cpu().eval()

    def state(self) -> dict[str, Tensor]:
        """With the history, all that the rest of the run depends on."""
        parts = {"weights": self.optimiser.masters, "best": self.best_weights, "optimiser": self.optimiser.state}
        return {f"{part}.{name}": tensor for part, named in parts.items() for name, tensor in named.items()}

    def restore(self, history: History, state: Mapping[str, Tensor]) -> None:
        """Only the leader has the state. The others get it when the run begins."""
        self.history = history
        if self.team.leads:
            _copy_into(self.state(), state)

    def _train(self, steps: int, deadline: float | None, keep: Callable[[bool], None], stop: list[int]) -> None:
        history, timed = self.history, deadline is not None and self.team.leads
        began, done_at_first = clock(), history.done
        if self.start.able and not history.validations:
            self._validate()
        kept, heap = clock(), Heap()
        pause = paused = kept - began
        for rows in self.batches.after(history.steps):
            before, stepping = history.done, clock()
            loss = self._differentiate(rows)
            spent = clock() - began
            # The leader's clock counts for all. The last validation will take as long as the latest did.
            time_used = spent / max(deadline - pause - began, 1e-3) if deadline and timed else 0
            hurried = timed and paused >= _PAUSED_SHARE * spent
            loss, time_used, in_haste, stopping = self.team.total(loss, time_used, hurried, len(stop))
            self._update(rows, loss, schedule := self._schedule(steps))
            heap.tidy()
            history.seconds += (now := clock()) - stepping
            history.done = min(max(history.steps / steps, done_at_first + (1 - done_at_first) * time_used, before), 1)
            if self._passed(_CURVE_POINTS, before) or history.steps == 1:
                history.add_point(history.steps / self.batches.per_epoch, self.start.recipe.learning_rate * schedule)
            if history.done == 1:
                return
            self.progress.advance(history, spent * (1 - history.done) / max(history.done - done_at_first, 1e-9))
            if due := self._passed(self.start.recipe.validations, before) and not in_haste:
                self._validate()
                pause = clock() - now
            if stopping or due or now - kept > _MOST_UNKEPT_SECONDS:
                keep(stopping > 0)
                paused += (kept := clock()) - now
            if stopping:
                return

    def _schedule(self, steps: int) -> float:
        warmup = max(min(self.start.recipe.warmup_steps, steps / 10), 1)
        return min((self.history.steps + 1) / warmup, 1, (1 - self.history.done) / _DECAYING_SHARE)

    def _passed(self, marks: int, done_before: float) -> bool:
        """Whether the last step passed one of so many marks, spread evenly over the budget."""
        return int(self.history.done * marks) > int(done_before * marks)

    def _differentiate(self, rows: Integers) -> float:
        """Each step of each process has its own seed, so neither validating nor resuming changes what is drawn."""
        seed = hash((self.batches.seed, self.history.steps, self.team.rank)) % 2**63
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[next(self.working.parameters()).device.index].manual_seed(seed)
        if not self.working.training:
            self.working.train()
        for inputs in self._noisy:
            inputs.share = self.start.recipe.token_noise * min((1 - self.history.done) / _CALMING_SHARE, 1)
        return self._differentiator(rows)

    def _update(self, rows: Integers, loss: float, schedule: float) -> None:
        history = self.history
        if math.isfinite(loss) and self.optimiser.step(schedule):
            history.add_loss(loss)
            self._skips_in_a_row = 0
        else:
            self.working.zero_grad()
            history.skipped_steps += 1
            self._skips_in_a_row += 1
            if self._skips_in_a_row == _MOST_SKIPS_IN_A_ROW:
                raise HeedfulError(
                    f"Training stopped at step {history.steps}: {_MOST_SKIPS_IN_A_ROW} gradients in a row were not "
                    "finite. Try a lower learning_rate, or --precision float32."
                )
        history.steps += 1
        history.tokens += int(self.train.sizes[rows].sum())

    @torch.no_grad()
    def _validate(self) -> None:
        """Score the network, and keep its weights if they are the best so far."""
        score = self.valid.score(self.working.eval())
        if not math.isfinite(score.loss):
            raise HeedfulError(f"Training diverged by step {self.history.steps}. Try a lower learning_rate.")
        if self.history.add_validation(score):
            _copy_into(self.best_weights, self.optimiser.masters)
        self.progress.validated(self.history, score, lambda: self.valid.sample(self.working))


def _copy_into(tensors: Mapping[str, Tensor], values: Mapping[str, Tensor]) -> None:
    for name, tensor in tensors.items():
        tensor.copy_(values[name])
