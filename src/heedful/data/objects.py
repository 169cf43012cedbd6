"""Examples given as Python objects, held to the same rules as those in files."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from heedful.data.conll import tagged_records
from heedful.data.examples import Columns, Dataset, Document, Labelled, Pair, Tagged
from heedful.data.rows import table_examples
from heedful.data.table import records_table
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


def read_objects(task: str, items: list[Any], columns: Columns, languages: tuple[str, str] | None) -> Dataset[Any]:
    keys = [field.name for field in fields(_TYPES[task])]
    records = [
        (number, {str(key): _plain(value) for key, value in _record(task, keys, item, number).items()})
        for number, item in enumerate(items, 1)
    ]
    if task == "tag":
        return tagged_records(NAME, records, columns)
    dataset = table_examples(task, records_table(NAME, records), columns, languages)
    return Dataset(dataset.examples, dataset.problems, dataset.languages)


def _plain(value: Any) -> Any:
    """NumPy's values as Python's. pandas turns a column of whole numbers into floats if one is missing."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _record(task: str, keys: list[str], item: Any, number: int) -> Mapping[str, Any]:
    if isinstance(item, _TYPES[task]):
        return {key: getattr(item, key) for key in keys}
    if isinstance(item, Mapping):
        return item
    if isinstance(item, str) and task == "generate":
        return {"text": item}
    if isinstance(_plain(item), tuple | list) and len(item) == len(keys):
        return dict(zip(keys, item, strict=True))
    shape = "a string" if task == "generate" else f"({', '.join(keys)})"
    raise HeedfulError(f"Example {number} is {repr(item)[:60]}. To {task}, each must be {shape} or a dict of the same.")
