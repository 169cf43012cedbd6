"""The settings of a run, and those of them that a user fixes with a preset or a TOML file."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from heedful.errors import HeedfulError
from heedful.networks.architectures import TEXTBOOK, Shape


@dataclass(frozen=True)
class Recipe:
    """How the weights are updated."""

    batch_tokens: int
    learning_rate: float
    optimiser: Literal["muon", "adam"] = "muon"
    weight_decay: float = 0.1
    warmup_steps: int = 30
    label_smoothing: float = 0.0
    token_noise: float = 0.0
    validations: int = 8


@dataclass(frozen=True)
class Texts:
    """How text becomes tokens."""

    vocabulary: int
    target_vocabulary: int | None = None  # gives the target tokens of its own
    prefix: str = ""  # put before every source, in training and after it


# With no norms to hold the scores in range, a higher rate drives every attention weight to 0 or 1.
PRESETS = {"textbook": TEXTBOOK | {"learning_rate": 0.008}}
Config = str | PathLike[str] | Mapping[str, Any]

_TYPES = {field.name: field.type for section in (Shape, Recipe, Texts) for field in fields(section)}
_SHARES = ("dropout", "label_smoothing", "token_noise")
_MAY_BE_ZERO = (*_SHARES, "weight_decay", "warmup_steps")
_LEAST_CONTEXT = 4  # room for a text beside the tokens that a network puts around it


def chosen_settings(preset: str | None, config: Config | None) -> dict[str, Any]:
    """The preset's settings with the user's on top, all checked."""
    if preset is not None and preset not in PRESETS:
        raise HeedfulError(f"There is no preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    where, values = ("config", config or {}) if config is None or isinstance(config, Mapping) else _read(config)
    for name, value in values.items():
        if complaint := _complaint(name, value):
            raise HeedfulError(f"{where}: {complaint}.")
    return {**PRESETS.get(preset or "", {}), **values}


def of_section(section: type, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: settings[field.name] for field in fields(section) if field.name in settings}


def _read(name: str | PathLike[str]) -> tuple[str, Mapping[str, Any]]:
    path = Path(name).expanduser()
    try:
        return str(path), tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise HeedfulError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise HeedfulError(f"{path} is not valid TOML: {error}.") from error


def _complaint(name: str, value: object) -> str | None:
    if name not in _TYPES:
        close = difflib.get_close_matches(name, _TYPES, n=2)
        return f"unknown setting {name!r}. " + (
            f"Similar: {', '.join(close)}" if close else f"Known: {', '.join(_TYPES)}"
        )
    kind = _TYPES[name]
    if get_origin(kind) is Literal:
        return None if value in get_args(kind) else f"{name} is one of {', '.join(get_args(kind))}, not {value!r}"
    kind = next((option for option in get_args(kind) if option is not NoneType), kind)
    if type(value) is not kind and (kind, type(value)) != (float, int):
        expected = {int: "a whole number", float: "a number", bool: "true or false", str: "a string"}[kind]  # type: ignore[index]
        return f"{name} must be {expected}, not {value!r}"
    if isinstance(value, int | float) and kind is not bool:
        if not math.isfinite(value):
            return f"{name} must be a finite number, not {value}"
        if name == "context" and value < _LEAST_CONTEXT:
            return f"{name} must be {_LEAST_CONTEXT} or more, not {value}"
        if not (value >= 0 if name in _MAY_BE_ZERO else value > 0):
            return f"{name} must be {'0 or more' if name in _MAY_BE_ZERO else 'more than 0'}, not {value}"
        if name in _SHARES and value >= 1:
            return f"{name} must be less than 1, not {value}"
    return None
