"""One run from examples to a saved model: set up, train, record."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.split import input_text
from heedful.data.spool import Spool
from heedful.errors import HeedfulError
from heedful.kernels.memory import release_freed_memory
from heedful.networks.building import count_parameters
from heedful.tasks.catalogue import Examples, Task
from heedful.tasks.classify.metrics import separated
from heedful.tasks.objective import Objective
from heedful.training.batches import Batches
from heedful.training.beginning import begin
from heedful.training.budget import Budget, duration
from heedful.training.ending import Ending
from heedful.training.history import History
from heedful.training.keeping import Keeper, keep_result
from heedful.training.loop import Loop
from heedful.training.machine import clock, nominal_speed, stop_requests
from heedful.training.mixing import visits
from heedful.training.progress import Progress
from heedful.training.resuming import FILE, Snapshot, fingerprint, first_difference, weights_fingerprint
from heedful.training.sizing import Workload
from heedful.training.start import Start
from heedful.training.team import Team
from heedful.training.validation import affordable, can_rank_models

_MOST_LEFT_OUT = 0.2
_CLOSING_SECONDS, _SPARE_SHARE = 0.7, 0.004  # for Python to exit; of the budget, for a last validation that runs long
_SAVED_BYTES_PER_SECOND = 4e8
_LEAST_SECONDS = 1.0


@dataclass
class Run:
    task: Task
    train: Examples
    valid: Examples
    held_out: bool  # whether `valid` was taken out of the training data
    budget: Budget
    started: float  # by `clock`; a time budget counts from here
    seed: int
    chosen: Mapping[str, Any]
    arch: str | None
    base_name: str
    base: Checkpoint | None  # let go of as soon as the run can do without it
    languages: tuple[str, str] | None
    dtype: torch.dtype
    device: torch.device
    output: Path | None
    progress: Progress
    resumed: Snapshot | None
    team: Team

    def execute(self) -> Checkpoint:
        """The best model. An interrupt is raised again once that is saved; with no output, the model is returned."""
        with torch.random.fork_rng(devices=[self.device] if self.device.type == "cuda" else []):
            torch.default_generator.manual_seed(self.seed)
            return self._execute()

    def _execute(self) -> Checkpoint:
        work = self._workload()
        start = begin(
            self.task, self.train, self.arch, self.base, self.base_name, self.languages, work, self.chosen, self.device
        )
        valid = affordable(self.valid, start, work, self.seed, self.progress)
        if start.checkpoint.thresholds:
            valid = [separated(example, start.checkpoint.labels) for example in valid]
        if not can_rank_models(self.task, valid, start.checkpoint.labels, self.progress):
            start = replace(start, recipe=replace(start.recipe, validations=1))
        objectives = (
            self._objective(start, self._enriched(start), "training", int(_MOST_LEFT_OUT * len(self.train))),
            self._objective(start, valid, "validation", len(valid) - 1),
        )
        batches = self._batches(start, objectives[0], work)
        steps = work.step_limit(start.cost, start.recipe.batch_tokens, batches.per_epoch, start.most_epochs)
        self._announce(start, steps, batches, work)

        terms = self._terms(start, work)
        if self.resumed is not None:
            self.resumed.check_same(terms)
        if what := first_difference(self.team.leaders(lambda: terms), terms):
            raise HeedfulError(f"The processes of a run must be alike, but this one's {what} differs from the first's.")

        if not start.able:
            self.base = None
            release_freed_memory()

        measuring = clock()
        ending = Ending(self.task, start, valid, objectives[1], str(self.device), self.progress)
        model_bytes = sum(parameter.nbytes for parameter in start.finish(start.checkpoint.network).parameters())
        reserve = clock() - measuring + model_bytes / _SAVED_BYTES_PER_SECOND  # both are done again at the end
        deadline = self._deadline(reserve, ending, work)
        with stop_requests() as stop:  # also while the model is settled and saved
            history = self._train(start, objectives, batches, terms, steps, deadline, model_bytes, stop)
            model = ending.settle(self._recorded(start, history), self.base, history, self.held_out)
            saved_to = self.output if history.done == 1 or not self._in_place else None
            if saved_to is not None:
                self.team.leaders(lambda: keep_result(saved_to, model, history))
        self._conclude(history, steps, batches, saved_to)
        if (stop or history.done < 1) and self.output is not None:
            raise KeyboardInterrupt
        return model

    @property
    def _in_place(self) -> bool:
        """Whether the output is the starting model's folder. That model stays to the end, to resume from."""
        if not self.base_name or self.output is None:
            return False
        return Path(self.base_name).expanduser().resolve() == self.output.resolve()

    def _workload(self) -> Workload:
        """A resumed run keeps its plan, whatever machine it is now on."""
        sides = sum(map(len, map(input_text, self.train))), sum(map(len, self.task.targets(self.train)))
        planned = self.resumed and self.resumed.terms.get("speed")
        speed = planned or self.team.leaders(lambda: nominal_speed(self.dtype, self.device)) * self.team.size**0.75
        return Workload(sum(sides) // max(sum(map(bool, sides)), 1), self.budget, speed)

    def _enriched(self, start: Start) -> Examples:
        if start.able or not (made := self.task.made_up(self.train)):
            return self.train
        self.progress.note(f"Added {len(made):,} copies of short examples with other names in them, to teach spelling.")
        return Spool(chain(self.train, made))

    def _batches(self, start: Start, objective: Objective, work: Workload) -> Batches:
        size, tokens = start.recipe.batch_tokens, objective.sizes.sum() / objective.sizes.shape[1]
        mixed = visits(objective.corpora, objective.sizes, work.tokens_read(start.cost, size, tokens) / tokens)
        if mixed is not None:
            self.progress.note("The files differ in size, so the smaller ones are read more often.")
        return Batches(objective.sizes, size, self.seed, mixed)

    def _train(
        self,
        start: Start,
        objectives: tuple[Objective, Objective],
        batches: Batches,
        terms: dict[str, Any],
        steps: int,
        deadline: float | None,
        model_bytes: int,
        stop: list[int],
    ) -> History:
        """The loop holds several copies of the weights, which are freed on return."""
        loop = Loop(start, objectives, batches, self.dtype, self.device, self.progress, self.team)
        folder = self.output if self.team.leads else None
        if self.resumed is not None:
            loop.restore(self.resumed.history, self.resumed.tensors)
            self.progress.note(f"Resuming after step {loop.history.steps:,}.")
        elif folder is not None:
            (folder / FILE).unlink(missing_ok=True)  # that of the run which this one overwrites
        model = None if self._in_place else lambda: self._recorded(start, loop.history)
        keeper = Keeper(folder, loop, terms, self.started, model, model_bytes)
        loop.run(steps, deadline, keeper.keep, stop)
        return loop.history

    def _terms(self, start: Start, work: Workload) -> dict[str, Any]:
        data = {"training data": fingerprint(self.train), "validation data": fingerprint(self.valid)}
        plan = {"budget": asdict(self.budget), "speed": work.speed}
        base = {"starting model": self.base and weights_fingerprint(self.base.network)}
        choices = {name: value for name, value in start.record.items() if name != "from"}  # a model may have moved
        return {"task": self.task.name, "seed": self.seed, **data, **base, **plan, **choices}

    def _objective(self, start: Start, examples: Examples, use: str, most_left_out: int) -> Objective:
        objective = self.task.objective(start.checkpoint, examples, start.recipe.label_smoothing)
        reasons = "; ".join(f"{count:,} ({reason})" for reason, count in objective.left_out.items())
        if sum(objective.left_out.values()) > most_left_out:
            advice = " Split them into sentences" + ("." if self.base else ", or raise `context` with --config.")
            remedy = advice if self.task.writes else ""
            raise HeedfulError(f"Too many of the {len(examples):,} {use} examples cannot be used: {reasons}.{remedy}")
        if reasons:
            self.progress.note(f"Left out of {use}: {reasons}.")
        return objective

    def _announce(self, start: Start, steps: int, batches: Batches, work: Workload) -> None:
        for note in start.notes:
            self.progress.note(note)
        network, name = start.checkpoint.network, self.base_name or start.record["architecture"]
        name = f"a new network on {name}" if network.config.base and not start.able else name
        parameters = count_parameters(network.config)
        learning = sum(network.get_parameter(own).numel() for own in start.rates)
        size = f"{parameters:,} parameters" + f", {learning:,} learning" * (learning < parameters)
        expected = work.seconds_for(steps * batches.epoch_tokens / batches.per_epoch, start.cost)
        length = f"{steps:,} steps, about {duration(expected + steps * 0.01)}"
        self.progress.note(
            f"Training {name} ({size}) to {self.task.name}, in {str(self.dtype).removeprefix('torch.')}, "
            + (f"in {self.team.size} processes, " if self.team.size > 1 else "")
            + f"for {f'up to {duration(self.budget.seconds)}' if self.budget.seconds else length}."
        )

    def _deadline(self, reserve: float, ending: Ending, work: Workload) -> float | None:
        if self.budget.seconds is None:
            return None
        end = self.started + (1 - _SPARE_SHARE) * self.budget.seconds
        deadline = end - reserve - ending.reserve(work, end - clock()) - _CLOSING_SECONDS
        soonest = clock() + _LEAST_SECONDS
        if deadline < soonest:
            self.progress.note("Setting up took nearly all of the time given, so this run will go over it.")
        return max(deadline, soonest)

    def _recorded(self, start: Start, history: History) -> Checkpoint:
        sizes = {"examples": len(self.train), "validation_examples": len(self.valid)}
        run = {"seed": self.seed, "budget": asdict(self.budget), "precision": str(self.dtype).removeprefix("torch.")}
        record = start.record | sizes | run | asdict(replace(history, curve=[]))
        del record["curve"]  # it is in the log
        return replace(start.checkpoint, network=start.finish(start.checkpoint.network), training=record)

    def _conclude(self, history: History, steps: int, batches: Batches, saved_to: Path | None) -> None:
        best, finished = history.best, history.done == 1
        assert best is not None
        if history.skipped_steps:
            self.progress.note(f"Skipped {history.skipped_steps} steps whose gradients were not finite.")
        if self.budget.seconds and history.steps == steps:
            self.progress.note("Finished early: more passes over this data would only overfit.")
        self.progress.note(
            f"{'Trained' if finished else 'Interrupted after'} {history.steps:,} steps "
            f"({history.steps / batches.per_epoch:.1f} epochs) in {duration(clock() - self.started)}. "
            f"Best validation {best.name}: {best.value:.4f}, at step {history.best_step:,}."
            + (f" Saved to {saved_to}." if saved_to else "")
            + (" Add --resume to go on." if self.output and not finished else "")
        )
