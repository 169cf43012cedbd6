"""A new head for a trained encoder: fitted on frozen states before the encoder is tuned, and again afterwards."""

import random
from dataclasses import asdict, replace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.heads import head_config
from heedful.data.examples import Tagged
from heedful.data.split import input_text
from heedful.inference.int8.copy import int8_copy
from heedful.inference.precision import prepare
from heedful.networks.building import assemble
from heedful.networks.encoders import Labeller
from heedful.tasks.calibration import Calibration
from heedful.tasks.catalogue import Examples, LabelObjective, Task
from heedful.tasks.labelling import Scored
from heedful.tasks.windows import Floats
from heedful.training.head_fit import fit_head
from heedful.training.history import History
from heedful.training.machine import clock
from heedful.training.progress import Progress

_MOST_STATES = 20_000
_MOST_SCORES = 5_000_000  # states times labels
_VALIDATION_PASSES = 5  # two here in int8, and the loop's last, which takes as long as three
_REFIT_SHARE = 0.6  # of the time left, at most


class _Candidate(NamedTuple):
    model: Checkpoint
    learnt: Scored | None  # the states that its head was fitted on
    held: Floats  # those of the validation examples

    @property
    def scores(self) -> Floats:
        matrix, bias = (self.model.network.get_parameter(f"head.out.{name}").detach() for name in ("weight", "bias"))
        return torch.addmm(bias, torch.from_numpy(self.held), matrix.T).numpy()


class NewHead:
    """`first` is the model with its encoder untouched. Its head has read about so many `characters` at most."""

    def __init__(
        self, task: Task, examples: Examples, base: Checkpoint, labels: tuple[str, ...], characters: float, device: str
    ) -> None:
        config = head_config(base, task.name, len(labels))
        encoder = base.network.encoder if isinstance(base.network, Labeller) else base.network
        head = _named(torch.zeros(len(labels), config.reader.width), torch.zeros(len(labels)))
        network = assemble(config, {name: x.detach() for name, x in encoder.named_parameters("encoder")} | head)
        blank = replace(base, task=task.name, network=network, labels=labels)
        blank = replace(blank, thresholds=task.thresholds(examples, labels))

        sample = _sample(examples, min(_MOST_STATES, _MOST_SCORES // len(labels)), characters)
        self.task, self.device, self.objective = task, device, task.label_objective(blank, sample)
        began, self.reader = clock(), self._reader(blank)
        packed, self.learnt = clock(), self.objective.known(self.objective.outputs(self.reader))
        read, self.first = clock(), _fitted(blank, self.learnt)
        self.packing, self.reading, self.fitting = packed - began, read - packed, clock() - read
        self.refits = len(sample) == len(examples)  # otherwise the tuned head has seen more than a fitted one would

    def reserve(self, valid: LabelObjective, seconds_left: float) -> float:
        """The seconds that must be kept for the end of the run. With few left, the second fit is given up."""
        self.refits &= self.reading + self.fitting < _REFIT_SHARE * seconds_left
        passes = _VALIDATION_PASSES * valid.sizes.sum() / max(self.objective.sizes.sum(), 1)
        return self.packing + (passes + self.refits) * self.reading + (1 + self.refits) * self.fitting

    def settle(
        self, tuned: Checkpoint, history: History, valid: LabelObjective, held_out: bool, progress: Progress
    ) -> Checkpoint:
        """The best of the first model, the tuned one, and the tuned encoder under a head fitted anew; calibrated.

        They are compared by their calibrated loss, which is far less noisy than a count of right answers. Examples
        that were `held_out` of the training data have then done their job, and join a fitted head's last fit.
        """
        reader = self._reader(tuned)
        held = valid.outputs(reader)
        candidates = {
            "the encoder as it was": _Candidate(self.first, self.learnt, valid.outputs(self.reader)),
            "the tuned model": _Candidate(tuned, None, held),
        }
        if self.refits:
            learnt = self.objective.known(self.objective.outputs(reader))
            candidates["the tuned encoder with its head fitted again"] = _Candidate(
                _fitted(tuned, learnt), learnt, held
            )
        calibrations = {name: Calibration.of(tuned, valid.known(each.scores)) for name, each in candidates.items()}
        name = min(reversed(candidates), key=lambda name: calibrations[name].loss)
        first, best, calibration = next(iter(candidates.values())), candidates[name], calibrations[name]
        before = valid.judge(first.model, first.scores)
        after = valid.judge(calibration.apply(best.model), calibration.adjust(best.scores))
        history.best, history.best_step = after, 0 if best is first else history.best_step
        progress.note(f"Kept {name}. Validation {after.name}: {before.value:.4f} before tuning, {after.value:.4f} now.")

        model = best.model
        if held_out and best.learnt is not None and self.refits:
            model = _fitted(model, Scored(*map(np.concatenate, zip(best.learnt, valid.known(best.held), strict=True))))
            progress.note("The head's last fit also takes in the examples that were held out.")
        record = {"kept": name, "metric": after.name, "before": before.value, "after": after.value}
        record |= {"best": asdict(after), "best_step": history.best_step}
        return calibration.apply(replace(tuned, network=model.network, training=tuned.training | record))

    def _reader(self, model: Checkpoint) -> Labeller:
        """The network without its head. On a CPU, int8 is several times as fast, and is what will be run later."""
        reader = int8_copy(model.network) if self.device == "cpu" else prepare(model, device=self.device).network
        reader.add_module("head", nn.Identity())
        return cast(Labeller, reader)


def _fitted(model: Checkpoint, states: Scored) -> Checkpoint:
    if len(states.targets) == 0:
        return model
    tensors = {name: weights.detach() for name, weights in model.network.named_parameters()}
    head = _named(*fit_head(states, len(model.labels)))
    return replace(model, network=assemble(model.network.config, tensors | head))


def _named(matrix: Tensor, bias: Tensor) -> dict[str, Tensor]:
    return {"head.out.weight": matrix, "head.out.bias": bias}


def _sample(examples: Examples, states: int, characters: float) -> Examples:
    sample = []
    for index in random.Random(0).sample(range(len(examples)), min(states, len(examples))):
        sample.append(example := examples[index])
        states -= len(example.words) if isinstance(example, Tagged) else 1
        characters -= len(input_text(example))
        if min(states, characters) <= 0:
            break
    return sample
