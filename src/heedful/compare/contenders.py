"""What `--arch` names: architectures, each perhaps with settings of its own, as in `window:window=2`."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from heedful.errors import HeedfulError
from heedful.networks.architectures import architecture_name
from heedful.training.settings import chosen_settings

_SETTING = re.compile(r"(\w+)=([\w.-]+)", re.ASCII)
_MOST = 12  # more lines than this cannot be told apart in a plot


@dataclass(frozen=True)
class Contender:
    name: str
    architecture: str
    settings: dict[str, Any]

    @property
    def file_name(self) -> str:
        return self.name.replace(":", "_")


def parse_contenders(task: str, names: str | Sequence[str]) -> list[Contender]:
    listed = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    if not 1 <= len(listed) <= _MOST:
        raise HeedfulError(f"Name from 1 to {_MOST} architectures, not {len(listed)}.")
    for name in listed:
        if listed.count(name) > 1:
            raise HeedfulError(f"--arch names {name!r} twice. To train it more than once, use --seeds.")
    return [_parse(task, name) for name in listed]


def _parse(task: str, name: str) -> Contender:
    architecture, *parts = name.split(":")
    settings = {}
    for part in parts:
        if not (match := _SETTING.fullmatch(part)):
            raise HeedfulError(f"Cannot read {name!r}. Write settings after the name, as in transformer:heads=2.")
        settings[match[1]] = _value(match[2])
    return Contender(name, architecture_name(task, architecture), chosen_settings(None, settings))


def _value(text: str) -> Any:
    """As in a TOML file, except that a word needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
