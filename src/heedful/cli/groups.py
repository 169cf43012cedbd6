"""Lets a command take several options as one dataclass, which other commands may share."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with a parameter for each field of each dataclass."""
    own = signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    parameters: list[Parameter] = []
    for name, parameter in own.items():
        parameters += signature(groups[name]).parameters.values() if name in groups else [parameter]

    @wraps(command)
    def flat(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat.__signature__ = Signature([each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    return flat


def ungrouped(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A command's arguments, with each group's fields in its place."""
    options: dict[str, Any] = {}
    for name, value in arguments.items():
        options |= vars(value) if is_dataclass(value) else {name: value}
    return options
