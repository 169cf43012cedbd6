"""Reaching the Python interface from a command."""

import gc
import sys
from importlib import import_module
from typing import TYPE_CHECKING

import heedful

if TYPE_CHECKING:
    from heedful.api.model import Model


def import_api() -> None:
    """Import torch and the rest, and hide them from the garbage collector, which would walk them again and again."""
    if "torch" not in sys.modules:
        gc.disable()
        import_module("heedful.api.model")
        gc.freeze()
        gc.enable()


def load(
    name: str, task: str | None, precision: str, device: str, threads: int | None, revision: str | None
) -> "Model":
    """A model; with a `task`, only one for that task."""
    import_api()
    model = heedful.load(name, precision=precision, device=device, threads=threads, revision=revision)
    if task is not None:
        model.require(task)
    gc.freeze()
    return model
