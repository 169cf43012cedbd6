"""The number format and the device that a model runs in."""

import gc
import sys
from dataclasses import replace
from pathlib import Path

import torch

from heedful.checkpoints.checkpoint import Checkpoint
from heedful.checkpoints.opening import find
from heedful.checkpoints.stored import Stored
from heedful.errors import HeedfulError
from heedful.inference.calibration import measure_inputs
from heedful.inference.fidelity import find_fault
from heedful.inference.int8.copy import int8_copy
from heedful.inference.packed_cache import PackedCache
from heedful.kernels.instruction_sets import chosen
from heedful.kernels.memory import release_freed_memory
from heedful.networks.building import Network, assemble

PRECISIONS = ("auto", "int8", "bfloat16", "float32")
WORTH_CACHING = 10_000_000  # parameters; fewer are packed in about the time that it takes to read them
WORTH_PAIRING = 256  # features; with fewer, products are a small part of the time


def load(name: str | Path, precision: str = "auto", device: str = "auto", revision: str | None = None) -> Checkpoint:
    """A model from a folder or the Hub, ready to predict."""
    place = _place(precision, device)
    stored = find(name, revision)
    size = sum(parameter.numel() for parameter in stored.outline.network.parameters())
    if not _is_int8(precision, place) or size < WORTH_CACHING:
        return prepare(stored.read(), precision, device)
    copy, fault = _cached_copy(stored)
    if _accept(fault, precision):
        return replace(stored.outline, network=copy)
    return _in_float(stored.read(), torch.float32, place)


def prepare(checkpoint: Checkpoint, precision: str = "auto", device: str = "auto") -> Checkpoint:
    """A float checkpoint's twin, ready to predict. The original stays as it is, and may share memory with it."""
    place = _place(precision, device)
    if not _is_int8(precision, place):
        return _in_float(checkpoint, torch.float32 if precision == "float32" else torch.bfloat16, place)
    exact = _in_float(checkpoint, torch.float32, place)
    copy, fault = _checked_copy(exact)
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


def _checked_copy(checkpoint: Checkpoint) -> tuple[Network, str | None]:
    """Models trained here from scratch grow no outliers, and need not know the language of the check."""
    if not checkpoint.origin:
        return int8_copy(checkpoint.network), None
    config, measured = checkpoint.network.config, measure_inputs(checkpoint)
    # An entity or a translation changes with any one of its tokens, so those models have no precision to spare.
    if chosen().pairs and config.reader.width >= WORTH_PAIRING and config.kind in ("decoder", "classifier"):
        copy = int8_copy(checkpoint.network, measured=measured, paired=True)
        if not find_fault(checkpoint, copy, paired=True):
            return copy, None
        del copy
        gc.collect()  # a recording is a cycle
    copy = int8_copy(checkpoint.network, measured=measured)
    return copy, find_fault(checkpoint, copy)


def _cached_copy(stored: Stored) -> tuple[Network, str | None]:
    release_freed_memory()  # reading a tokeniser takes much more than keeping it
    cache = PackedCache(stored)
    if cached := cache.read():
        return cached
    print(f"Packing {stored.name} into int8; later runs start faster.", file=sys.stderr)
    checkpoint = stored.read()
    copy, fault = _checked_copy(checkpoint)
    cache.write(checkpoint.network, copy, fault)
    cached = cache.read() or (copy, fault)  # the one read back holds on to none of the float weights
    del checkpoint, copy
    gc.collect()
    release_freed_memory()
    return cached


def _accept(fault: str | None, precision: str) -> bool:
    if fault:
        outcome = "it runs in int8 only because you asked" if precision == "int8" else "it runs in float32 instead"
        print(f"This model does not keep its accuracy in int8 ({fault}), so {outcome}.", file=sys.stderr)
    return not fault or precision == "int8"
