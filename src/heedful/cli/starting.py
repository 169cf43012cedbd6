"""Reaching the Python interface from a command."""

import gc
import sys
from importlib import import_module
from typing import TYPE_CHECKING

import heedful
from heedful.cli.options import Loading

if TYPE_CHECKING:
    from heedful.api.model import Model


def import_api() -> None:
    """Import torch and the rest, and hide them from the garbage collector, which would walk them again and again."""
    if "torch" not in sys.modules:
        gc.disable()
        import_module("heedful.api.model")
        gc.freeze()
        gc.enable()


def load(name: str, task: str | None, loading: Loading) -> "Model":
    """A model; with a `task`, only one for that task."""
    import_api()
    model = heedful.load(name, **vars(loading))
    if task is not None:
        model.require(task)
    gc.freeze()
    return model


def load_float(name: str, threads: int | None, revision: str | None) -> "Model":
    """Only the float32 weights, to trace or export. `heedful.load` would hold a second copy for predicting."""
    import_api()
    from heedful.checkpoints.opening import open_checkpoint
    from heedful.kernels.threads import set_threads

    set_threads(threads)
    return heedful.Model.of(open_checkpoint(name, revision), "float32", "cpu", name)
