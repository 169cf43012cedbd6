"""One run from examples to a saved model: set up, train, compare with the starting point, record."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.split import input_text
from heedful.errors import HeedfulError
from heedful.inference.precision import prepare
from heedful.tasks.catalogue import Examples, Task
from heedful.tasks.objective import Objective
from heedful.training.batches import Batches
from heedful.training.beginning import begin
from heedful.training.budget import Budget, duration
from heedful.training.history import History
from heedful.training.keeping import Keeper, keep_result
from heedful.training.loop import Loop
from heedful.training.machine import clock, nominal_speed
from heedful.training.progress import Progress
from heedful.training.resuming import Snapshot, fingerprint
from heedful.training.sizing import Workload
from heedful.training.start import Start
from heedful.training.validation import affordable, can_rank_models

_MOST_LEFT_OUT = 0.2
_CLOSING_SECONDS = 1.0  # for the last save, and for Python to exit
_LEAST_SECONDS = 1.0


@dataclass(frozen=True)
class Run:
    task: Task
    train: Examples
    valid: Examples
    budget: Budget
    started: float  # by `clock`; a time budget counts from here
    seed: int
    chosen: Mapping[str, Any]
    arch: str | None
    base: tuple[str, Checkpoint] | None
    languages: tuple[str, str] | None
    dtype: torch.dtype
    device: torch.device
    output: Path | None
    progress: Progress
    resumed: Snapshot | None

    def execute(self) -> Checkpoint:
        """The best model. An interrupt is raised again once that is saved; with no output, the model is returned."""
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            return self._execute()

    def _execute(self) -> Checkpoint:
        work = self._workload()
        given = self.task, self.train, self.valid, self.arch, self.base, self.languages
        start = begin(*given, work, self.chosen, self.dtype, self.device, self.progress)
        valid = affordable(self.valid, start, work, self.seed, self.progress)
        if not can_rank_models(self.task, valid, start.checkpoint.labels, self.progress):
            start = replace(start, recipe=replace(start.recipe, validations=1))
        objectives = (
            self._objective(start, self.train, "training", int(_MOST_LEFT_OUT * len(self.train))),
            self._objective(start, valid, "validation", len(valid) - 1),
        )
        batches = Batches(objectives[0].sizes, start.recipe.batch_tokens, self.seed)
        steps = work.step_limit(start.cost, start.recipe.batch_tokens, batches.per_epoch, start.most_epochs)
        self._announce(start, steps, batches, work)

        terms = self._terms(start, work)
        if self.resumed is not None:
            self.resumed.check_same(terms)

        measuring = clock()
        before = self._measure(start.checkpoint, valid) if start.able else None
        deadline = self._deadline(reserve=clock() - measuring)
        history = self._train(start, objectives, batches, terms, steps, deadline)
        model = self._recorded(start, history)
        if before is not None:
            model = self._better_of(model, before, self._measure(model, valid))
        elif self.base is not None and history.best is not None:
            model = self._compared(model, history.best.name, history.validations[0]["value"], history.best.value)
        saved_to = self.output if history.done == 1 or not self._in_place else None
        if saved_to is not None:
            keep_result(saved_to, model, history.done == 1)
        self._conclude(history, steps, batches, saved_to)
        if history.done < 1 and self.output is not None:
            raise KeyboardInterrupt
        return model

    @property
    def _in_place(self) -> bool:
        """Whether the output is the starting model's folder. That model stays to the end, to resume from."""
        if self.base is None or self.output is None:
            return False
        return Path(self.base[0]).expanduser().resolve() == self.output.resolve()

    def _workload(self) -> Workload:
        """A resumed run keeps its plan, whatever machine it is now on."""
        texts = [*map(input_text, self.train)], self.task.targets(self.train)
        characters = sum(len(text) for side in texts for text in side) // sum(map(bool, texts))
        planned = self.resumed and self.resumed.terms.get("speed")
        return Workload(characters, self.budget, planned or nominal_speed(self.dtype, self.device))

    def _train(
        self,
        start: Start,
        objectives: tuple[Objective, Objective],
        batches: Batches,
        terms: dict[str, Any],
        steps: int,
        deadline: float | None,
    ) -> History:
        """The loop holds several copies of the weights, which are freed on return."""
        loop = Loop(start, objectives, batches, self.dtype, self.device, self.progress)
        if self.resumed is not None:
            loop.restore(self.resumed.history, self.resumed.tensors)
            self.progress.note(f"Resuming after step {loop.history.steps:,}.")
        model = None if self._in_place else lambda: self._recorded(start, loop.history)
        keeper = Keeper(self.output, loop, terms, self.started, model)
        loop.run(steps, deadline, keeper.keep)
        return loop.history

    def _terms(self, start: Start, work: Workload) -> dict[str, Any]:
        data = {"training data": fingerprint(self.train), "validation data": fingerprint(self.valid)}
        plan = {"budget": asdict(self.budget), "speed": work.speed}
        return {"task": self.task.name, "seed": self.seed, **data, **plan, **start.record}

    def _objective(self, start: Start, examples: Examples, use: str, most_left_out: int) -> Objective:
        objective = self.task.objective(start.checkpoint, examples, start.recipe.label_smoothing)
        reasons = "; ".join(f"{count:,} ({reason})" for reason, count in objective.left_out.items())
        if sum(objective.left_out.values()) > most_left_out:
            adjustable = self.task.writes and not self.base
            remedy = " Split them into sentences, or raise `context` with --config." if adjustable else ""
            raise HeedfulError(f"Too many of the {len(examples):,} {use} examples cannot be used: {reasons}.{remedy}")
        if reasons:
            self.progress.note(f"Left out of {use}: {reasons}.")
        return objective

    def _announce(self, start: Start, steps: int, batches: Batches, work: Workload) -> None:
        for note in start.notes:
            self.progress.note(note)
        parameters = sum(parameter.numel() for parameter in start.checkpoint.network.parameters())
        expected = work.seconds_for(steps * batches.costs.sum() / batches.per_epoch, start.cost)
        length = f"{steps:,} steps, about {duration(expected + steps * 0.01)}"
        self.progress.note(
            f"Training {start.record.get('from') or start.record['architecture']} ({parameters:,} parameters) "
            f"to {self.task.name}, in {str(self.dtype).removeprefix('torch.')}, "
            f"for {f'up to {duration(self.budget.seconds)}' if self.budget.seconds else length}."
        )

    def _deadline(self, reserve: float) -> float | None:
        if self.budget.seconds is None:
            return None
        deadline = self.started + self.budget.seconds - reserve - _CLOSING_SECONDS
        soonest = clock() + _LEAST_SECONDS
        if deadline < soonest:
            self.progress.note("Setting up took nearly all of the time given, so this run will go over it.")
        return max(deadline, soonest)

    def _measure(self, checkpoint: Checkpoint, examples: Examples) -> float:
        """The task's headline figure, as `heedful eval` would give it."""
        return self.task.evaluate(prepare(checkpoint, "auto", str(self.device)), examples)[self.task.headline]

    def _compared(self, model: Checkpoint, metric: str, before: float, after: float) -> Checkpoint:
        self.progress.note(f"Validation {metric}: {before:.4f} before, {after:.4f} after.")
        return replace(model, training=model.training | {"metric": metric, "before": before, "after": after})

    def _better_of(self, tuned: Checkpoint, before: float, after: float) -> Checkpoint:
        assert self.base is not None
        tuned = self._compared(tuned, self.task.headline, before, after)
        if after >= before if self.task.higher_is_better else after <= before:
            return tuned
        self.progress.note("Training did not help, so the model is kept as it was.")
        decoding = replace(self.base[1].decoding, prefix=tuned.decoding.prefix)
        return replace(self.base[1], labels=tuned.labels, decoding=decoding, languages=tuned.languages)

    def _recorded(self, start: Start, history: History) -> Checkpoint:
        sizes = {"examples": len(self.train), "validation_examples": len(self.valid)}
        run = {"seed": self.seed, "budget": asdict(self.budget), "precision": str(self.dtype).removeprefix("torch.")}
        return replace(start.checkpoint, training=start.record | sizes | run | asdict(history))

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
