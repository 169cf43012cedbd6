"""Examples given as Python objects, held to the same rules as those in files."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from heedful.data.examples import Document, Labelled, Pair, Tagged
from heedful.data.records import Records
from heedful.errors import HeedfulError

NAME = "the list of examples"
_TYPES = {"generate": Document, "tag": Tagged, "classify": Labelled, "translate": Pair}
_FILE_NAME = re.compile(r"[!-~]+|[^\n]*\.[A-Za-z][A-Za-z0-9]{0,5}")


def are_paths(task: str, items: list[Any]) -> bool:
    """Whether a list names files. Only for generate can strings be examples too.

    There they are paths if half of them exist, or if all look like file names (no space, or an extension).
    """
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    if task != "generate" or any(isinstance(item, os.PathLike) for item in items):
        return True
    if any("\n" in item for item in items):
        return False
    found = sum(map(os.path.exists, items))
    return found * 2 >= len(items) or all(_FILE_NAME.fullmatch(item) for item in items)


def object_records(task: str, items: Iterable[Any]) -> Records:
    keys = [field.name for field in fields(_TYPES[task]) if field.compare]
    return Records(NAME, ((number, _record(task, keys, item, number)) for number, item in enumerate(items, 1)))


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, and a set of labels as a list."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else value


def _record(task: str, keys: list[str], item: Any, number: int) -> Any:
    if isinstance(item, _TYPES[task]):
        # In a list, a label that was read once is never split again.
        return [item.text, item.labels] if isinstance(item, Labelled) else {key: getattr(item, key) for key in keys}
    if isinstance(item, Mapping):
        return {str(key): _plain(value) for key, value in item.items()}
    if isinstance(item, str) and task == "generate":
        return item
    if isinstance(_plain(item), tuple | list) and len(item) == len(keys):
        return [*map(_plain, item)]
    shape = "a string" if task == "generate" else f"({', '.join(keys)})"
    raise HeedfulError(f"Example {number} is {repr(item)[:60]}. To {task}, each must be {shape} or a dict of the same.")
