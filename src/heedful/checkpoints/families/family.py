"""What a family of checkpoints has to say about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heedful.blocks.config import ActivationName
from heedful.errors import HeedfulError
from heedful.networks.config import Kind, NetworkConfig

Settings = Mapping[str, Any]
Names = dict[str, str]

_ACTIVATIONS: dict[str, ActivationName] = {
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "relu": "relu",
    "silu": "silu",
    "swish": "silu",
}


@dataclass(frozen=True)
class Family:
    """`names` maps our modules to theirs. `#` is a layer's number, and `{q,k,v}` lists tensors that we join."""

    classes: Mapping[str, Kind]  # Transformers' classes; an export is named after the first of its kind
    configure: Callable[[Settings, Kind], NetworkConfig]
    names: Callable[[NetworkConfig], Names]
    prefix: str = ""  # before the names of the base model, when a head is on it
    ignored: str = ""  # a pattern for tensors that our network has no use for
    copies: tuple[str, ...] = ()  # modules that may each hold the one embedding table
    transposed: str = ""  # a pattern for weights stored as [inputs, outputs]
    head_activation: ActivationName | None = None  # of its classifiers' hidden layer
    decoder_start: int | None = None  # for a config that names none


def within(ours: str, theirs: str, names: Names) -> Names:
    return {ours + our: theirs + their for our, their in names.items()}


def unsupported(name: str, value: object) -> HeedfulError:
    return HeedfulError(f"the setting {name} = {value!r} is not supported")


def require(settings: Settings, **usual: object) -> None:
    """Refuse any of these settings that is given and is not at its usual value."""
    for name, value in usual.items():
        if (found := settings.get(name)) not in (value, None, [], {}):
            raise unsupported(name, found)


def activation(settings: Settings, name: str, default: str) -> ActivationName:
    if (found := settings.get(name, default)) not in _ACTIVATIONS:
        raise unsupported(name, found)
    return _ACTIVATIONS[found]
