"""A new head for a trained encoder, fitted on its frozen states. A random head's gradients would damage the encoder."""

import random
from dataclasses import replace

import torch
from torch import nn

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.heads import head_config
from heedful.data.examples import Tagged
from heedful.data.split import input_text
from heedful.inference.int8.copy import int8_copy
from heedful.inference.precision import prepare
from heedful.networks.building import assemble
from heedful.networks.encoders import Labeller
from heedful.tasks.catalogue import Examples, Task
from heedful.training.head_fit import fit_head

_MOST_STATES = 20_000
_MOST_SCORES = 5_000_000  # states times labels


def with_new_head(
    task: Task, examples: Examples, base: Checkpoint, labels: tuple[str, ...], characters: float, device: torch.device
) -> Checkpoint:
    """It shares the encoder's weights with `base`, and reads about so many `characters` of the examples at most."""
    config = head_config(base, task.name, len(labels))
    encoder = base.network.encoder if isinstance(base.network, Labeller) else base.network
    tensors = {name: weights.detach() for name, weights in encoder.named_parameters("encoder")}
    matrix = tensors["head.out.weight"] = torch.zeros(len(labels), config.reader.width)
    bias = tensors["head.out.bias"] = torch.zeros(len(labels))
    thresholds = task.thresholds(examples, labels)
    model = replace(base, task=task.name, network=assemble(config, tensors), labels=labels, thresholds=thresholds)

    reader = int8_copy(model.network) if device.type == "cpu" else prepare(model, device=str(device)).network
    reader.head = nn.Identity()
    sample = _sample(examples, min(_MOST_STATES, _MOST_SCORES // len(labels)), characters)
    if (states := task.scored(model, sample, reader)) is not None:
        matrix[:], bias[:] = fit_head(states, len(labels))
    return model


def _sample(examples: Examples, states: int, characters: float) -> Examples:
    sample = []
    for index in random.Random(0).sample(range(len(examples)), min(states, len(examples))):
        sample.append(example := examples[index])
        states -= len(example.words) if isinstance(example, Tagged) else 1
        characters -= len(input_text(example))
        if min(states, characters) <= 0:
            break
    return sample
