"""Train, run and look inside small attention models."""

from importlib import import_module
from typing import TYPE_CHECKING

from heedful.errors import HeedfulError

if TYPE_CHECKING:
    from heedful.api.model import Model, load
    from heedful.api.train import train

__all__ = ["HeedfulError", "Model", "load", "train"]

_HOMES = {"Model": "heedful.api.model", "load": "heedful.api.model", "train": "heedful.api.train"}


def __getattr__(name: str) -> object:
    """Importing torch takes a second or two, so it waits for the first use."""
    if name not in _HOMES:
        raise AttributeError(f"module 'heedful' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
