"""Choosing where a run begins: a random network, or a trained one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.tasks.catalogue import Examples, Task
from heedful.training.finetuning import from_model
from heedful.training.grafting.start import from_encoder
from heedful.training.scratch import from_scratch
from heedful.training.sizing import Workload
from heedful.training.start import Start


def begin(
    task: Task,
    train: Examples,
    arch: str | None,
    base: Checkpoint | None,
    name: str,
    languages: tuple[str, str] | None,
    work: Workload,
    chosen: Mapping[str, Any],
    device: torch.device,
) -> Start:
    """A resumed run calls this again, as does each process of a shared run, and all must get the same plan."""
    if not task.targets(train[:1]) and any(map(chosen.get, ("target_vocabulary", "prefix"))):
        raise HeedfulError("The settings target_vocabulary and prefix are for translation only.")
    if base is None:
        start = from_scratch(task, train, arch, work, chosen)
    elif task.name == "translate" and base.network.config.decoder is None:
        start = from_encoder(task, train, base, name, work, chosen, device)
    else:
        start = from_model(task, train, base, name, languages, work, chosen, device)
    checkpoint = replace(start.checkpoint, languages=languages or start.checkpoint.languages)
    return replace(start, checkpoint=checkpoint)
