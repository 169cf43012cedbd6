"""Train, run and look inside small attention models."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from heedful.errors import HeedfulError

if TYPE_CHECKING:
    from heedful.api.model import Model, load
    from heedful.api.train import train
    from heedful.compare.run import compare as compare_architectures

__all__ = ["HeedfulError", "Model", "compare_architectures", "load", "train"]

_HOMES = {
    "Model": "heedful.api.model:Model",
    "compare_architectures": "heedful.compare.run:compare",  # `heedful.compare` is the package
    "load": "heedful.api.model:load",
    "train": "heedful.api.train:train",
}


def __getattr__(name: str) -> object:
    """Importing torch takes a second or two, so it waits for the first use."""
    if name not in _HOMES:
        raise AttributeError(f"module 'heedful' has no attribute {name!r}")
    return resolve_name(_HOMES[name])
