"""A new head for a trained encoder: fitted on frozen states before the encoder is tuned, and again afterwards."""

import random
from copy import deepcopy
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import nn

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.data.examples import Example, Tagged
from heedful.data.split import input_text
from heedful.inference.int8.copy import int8_copy
from heedful.inference.precision import prepare
from heedful.networks.building import Network, assemble
from heedful.networks.encoders import Labeller
from heedful.tasks.calibration import Calibration
from heedful.tasks.catalogue import Examples, LabelObjective, Task
from heedful.tasks.labelling import Scored
from heedful.tasks.windows import Floats
from heedful.training.head_config import head_config
from heedful.training.head_fit import fit_head
from heedful.training.history import History
from heedful.training.machine import clock
from heedful.training.progress import Progress

_MOST_STATES = 20_000
_MOST_SCORES = 5_000_000  # states times labels
_VALIDATION_PASSES = 5  # about three here in int8, and the loop's last, which is slower
_TUNED_SHARE = 0.25  # of the head that is kept when it is fitted again: the two make different mistakes
_HEAD = ("head.out.weight", "head.out.bias")
_CLEAR_GAP = 0.02  # between two models' F1; a smaller one may be chance
_REFIT_SHARE = 0.6  # of the time left, at most


class NewHead:
    """`first` is the model with its encoder untouched. Its head has read about so many `characters` at most."""

    def __init__(
        self, task: Task, examples: Examples, base: Checkpoint, labels: tuple[str, ...], characters: float, device: str
    ) -> None:
        config = head_config(base, task.name, len(labels))
        encoder = base.network.encoder if isinstance(base.network, Labeller) else base.network
        head = dict(zip(_HEAD, (torch.zeros(len(labels), config.reader.width), torch.zeros(len(labels))), strict=True))
        network = assemble(config, {name: x.detach() for name, x in encoder.named_parameters("encoder")} | head)
        blank = replace(base, task=task.name, network=network, labels=labels)
        blank = replace(blank, thresholds=task.thresholds(examples, labels))

        # Only a head that has read every example is fitted again: otherwise the tuned one has seen more.
        sample, self.refits = _sample(examples, min(_MOST_STATES, _MOST_SCORES // len(labels)), characters)
        self.task, self.device, self.objective = task, device, task.label_objective(blank, sample)
        began, self.reader = clock(), self._reader(blank)
        packed, self.learnt = clock(), _states(self.objective, self.reader)
        read, self.first = clock(), _fitted(blank, self.learnt)
        self.packing, self.reading, self.fitting = packed - began, read - packed, clock() - read
        self.corpus_tokens = max(int(self.objective.sizes.sum()), 1) * len(examples) / len(sample)

    def reserve(self, valid: LabelObjective, seconds_left: float) -> float:
        """The seconds that must be kept for the end of the run. With few left, the second fit is given up."""
        self.refits &= self.reading + self.fitting < _REFIT_SHARE * seconds_left
        passes = _VALIDATION_PASSES * valid.sizes.sum() / max(int(self.objective.sizes.sum()), 1)
        return self.packing + (passes + self.refits) * self.reading + 2 * self.refits * self.fitting

    def settle(
        self, tuned: Checkpoint, history: History, valid: LabelObjective, held_out: bool, progress: Progress
    ) -> Checkpoint:
        """The tuned model, or the first if that is better; calibrated.

        Where their F1 is close, the Brier score decides, which is far less noisy. Examples that were `held_out` of the
        training data have then done their job, and join the head's last fit. An interrupted run ends without one.
        """
        reader = self._reader(tuned)
        learnt = _states(self.objective, reader) if self.refits and history.done == 1 else None
        models = self.first, _fitted(tuned, learnt, _TUNED_SHARE)
        scores = _scores(valid, self.reader, models[0]), _scores(valid, reader, models[1])
        calibrations = [Calibration.of(tuned, valid.known(each)) for each in scores]
        judged = [
            valid.judge(each.apply(tuned), each.adjust(own)) for each, own in zip(calibrations, scores, strict=True)
        ]
        gain = judged[1].value - judged[0].value
        helped = gain > 0 if abs(gain) > _CLEAR_GAP else calibrations[1].brier <= calibrations[0].brier
        model, calibration = models[helped], calibrations[helped]
        before, after = judged[0], judged[helped]
        history.best, history.best_step = after, history.best_step * helped
        progress.note(
            f"Validation {after.name}: {before.value:.4f} with a new head alone"
            + (f", {after.value:.4f} after tuning." if helped else ". Tuning did not help, so that model is kept.")
        )
        record = {"metric": after.name, "before": before.value, "after": after.value}
        record |= {"best": asdict(after), "best_step": history.best_step}
        if held_out and learnt is not None:
            old, new = (learnt, _states(valid, reader)) if helped else (self.learnt, _states(valid, self.reader))
            both = Scored(np.concatenate([old.scores, new.scores]), np.concatenate([old.targets, new.targets]))
            model = _fitted(tuned if helped else self.first, both, _TUNED_SHARE * helped)
            record["validation_examples_learnt"] = True
            progress.note("After that was measured, the examples held out joined the head's last fit.")
        model = calibration.apply(replace(tuned, network=model.network, training=tuned.training | record))
        return self.task.balanced(model, valid, calibration.adjust(scores[helped]))

    def _reader(self, model: Checkpoint) -> Network:
        """On a CPU, int8 is several times as fast, and is what will be run later."""
        return int8_copy(model.network) if self.device == "cpu" else prepare(model, device=self.device).network


def _states(objective: LabelObjective, reader: Network) -> Scored:
    reader.add_module("head", nn.Identity())
    return objective.known(objective.outputs(reader))


def _scores(objective: LabelObjective, reader: Network, model: Checkpoint) -> Floats:
    reader.add_module("head", deepcopy(model.network.get_submodule("head")).to(next(reader.parameters())))
    return objective.outputs(reader)


def _fitted(model: Checkpoint, states: Scored | None, old_share: float = 0.0) -> Checkpoint:
    if states is None or len(states.targets) == 0:
        return model
    tensors = {name: weights.detach() for name, weights in model.network.named_parameters()}
    for name, weights in zip(_HEAD, fit_head(states, len(model.labels)), strict=True):
        tensors[name] = weights.lerp(tensors[name], old_share)
    return replace(model, network=assemble(model.network.config, tensors))


def _sample(examples: Examples, states: int, characters: float) -> tuple[Examples, bool]:
    """Random examples up to these limits, and whether that is all of them."""
    sample: list[Example] = []
    for index in random.Random(0).sample(range(len(examples)), min(states, len(examples))):
        if characters <= 0 or states <= 0:
            return sample, False
        example = examples[index]
        if isinstance(example, Tagged) and len(example.words) > states:
            return [*sample, Tagged(example.words[:states], example.tags[:states])], False
        sample.append(example)
        states -= len(example.words) if isinstance(example, Tagged) else 1
        characters -= len(input_text(example))
    return sample, len(sample) == len(examples)
