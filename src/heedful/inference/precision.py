"""The number format and the device that a model runs in."""

from dataclasses import replace
from pathlib import Path

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.opening import open_checkpoint
from heedful.errors import HeedfulError
from heedful.networks.building import assemble

PRECISIONS = ("auto", "int8", "bfloat16", "float32")


def load(name: str | Path, precision: str = "auto", device: str = "auto", revision: str | None = None) -> Checkpoint:
    """A model from a folder or the Hub, ready to predict."""
    _resolve(precision, choose_device(device))
    return prepare(open_checkpoint(name, revision), precision, device)


def prepare(checkpoint: Checkpoint, precision: str = "auto", device: str = "auto") -> Checkpoint:
    """A float checkpoint's twin, ready to predict. The original stays as it is, and may share memory with it."""
    place = choose_device(device)
    dtype = torch.bfloat16 if _resolve(precision, place) == "bfloat16" else torch.float32
    tensors = {name: weights.detach().to(place, dtype) for name, weights in checkpoint.network.named_parameters()}
    return replace(checkpoint, network=assemble(checkpoint.network.config, tensors).requires_grad_(False))


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise HeedfulError(f"unknown device {name!r}; choose auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise HeedfulError(f"the device {name} is not available: torch sees {torch.cuda.device_count()} GPUs")
    return torch.device(name)


def _resolve(precision: str, device: torch.device) -> str:
    if precision not in PRECISIONS:
        raise HeedfulError(f"unknown precision {precision!r}; choose {', '.join(PRECISIONS)}")
    if precision == "auto":
        return "float32" if device.type == "cpu" else "bfloat16"
    return precision
