"""The number format and the device that a model runs in."""

import sys
from dataclasses import replace
from pathlib import Path

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.opening import find
from heedful.errors import HeedfulError
from heedful.inference.int8.choosing import cached_copy, checked_copy
from heedful.networks.building import assemble

PRECISIONS = ("auto", "int8", "bfloat16", "float32")
WORTH_CACHING = 10_000_000  # parameters; fewer are packed in about the time that it takes to read them


def load(name: str | Path, precision: str = "auto", device: str = "auto", revision: str | None = None) -> Checkpoint:
    """A model from a folder or the Hub, ready to predict."""
    place = _place(precision, device)
    stored = find(name, revision)
    size = sum(parameter.numel() for parameter in stored.outline.network.parameters())
    if not _is_int8(precision, place) or size < WORTH_CACHING:
        return prepare(stored.read(), precision, device)
    copy, fault = cached_copy(stored)
    if _accept(fault, precision):
        return replace(stored.outline, network=copy)
    return _in_float(stored.read(), torch.float32, place)


def prepare(checkpoint: Checkpoint, precision: str = "auto", device: str = "auto") -> Checkpoint:
    """A float checkpoint's twin, ready to predict. The original stays as it is, and may share memory with it."""
    place = _place(precision, device)
    if not _is_int8(precision, place):
        return _in_float(checkpoint, torch.float32 if precision == "float32" else torch.bfloat16, place)
    exact = _in_float(checkpoint, torch.float32, place)
    copy, fault = checked_copy(exact)
    return replace(exact, network=copy) if _accept(fault, precision) else exact


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise HeedfulError(f"unknown precision {precision!r}; choose {', '.join(PRECISIONS)}")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (name == kind or index.isdecimal())):
        raise HeedfulError(f"unknown device {name!r}; choose auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise HeedfulError(f"the device {name} is not available: torch sees {torch.cuda.device_count()} GPUs")
    return torch.device(name)


def _place(precision: str, device: str) -> torch.device:
    check_precision(precision)
    if precision == "int8" and device.startswith("cuda"):
        raise HeedfulError("int8 runs only on the CPU; on a GPU, choose bfloat16 or float32")
    return choose_device("cpu" if (precision, device) == ("int8", "auto") else device)


def _is_int8(precision: str, place: torch.device) -> bool:
    return precision in ("auto", "int8") and place.type == "cpu"


def _in_float(checkpoint: Checkpoint, dtype: torch.dtype, place: torch.device) -> Checkpoint:
    tensors = {name: weights.detach().to(place, dtype) for name, weights in checkpoint.network.named_parameters()}
    return replace(checkpoint, network=assemble(checkpoint.network.config, tensors).requires_grad_(False))


def _accept(fault: str | None, precision: str) -> bool:
    if fault:
        outcome = "it runs in int8 only because you asked" if precision == "int8" else "it runs in float32 instead"
        print(f"This model does not keep its accuracy in int8 ({fault}), so {outcome}.", file=sys.stderr)
    return not fault or precision == "int8"
