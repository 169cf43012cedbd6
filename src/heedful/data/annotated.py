"""A table written back with result columns added."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TextIO

from heedful.data.delimited import Dialect, join_row
from heedful.data.inputs import Item
from heedful.data.table import Table, flatten, format_suffix

_FORMULA = re.compile(r'[\s"]*[=+\-@].', re.DOTALL)
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?\s*")


class TableWriter:
    """Writes the rows of `table` to `stream`, in the table's own dialect unless the name of `path` asks for another."""

    def __init__(self, stream: TextIO, table: Table, added: Sequence[str], path: Path | None):
        dialect = table.dialect or Dialect(",", True)
        self.stream, self.dialect, self.table = stream, dialect, table
        self.guarded = 0  # cells that a spreadsheet would have run as formulas
        suffix = format_suffix(path) if path else ""
        if suffix == ".tsv":
            self.dialect = Dialect("\t", dialect.quoted)
        elif suffix == ".csv":
            self.dialect = Dialect(";" if dialect.delimiter == ";" else ",", True)
            stream.write("\ufeff")  # without it Excel reads UTF-8 in the local code page
        for _, cells in table.above:
            if cells[0] != "sep=":  # Excel ignores the byte-order mark of a file with this hint
                self._write(cells)
        if table.header:
            self._write([*table.header, *(free_name(name, table.header) for name in added)])

    def write(self, item: Item, results: Sequence[str]) -> None:
        if isinstance(item.row, Mapping):
            record = flatten(item.row)
            values = (record.get(key, "") for key in self.table.header or ())
            cells = [value if isinstance(value, str) else json_line(value) for value in values]
        else:
            cells = item.row or [item.text]
        self._write([*cells, *results])

    def _write(self, cells: Sequence[str]) -> None:
        safe = [f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in cells]
        self.guarded += sum(one != other for one, other in zip(safe, cells, strict=True))
        self.stream.write((join_row(safe, self.dialect) if any(cells) else "") + "\n")


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name for a result column, such that it hides none of the user's own."""
    used = {title.strip().casefold() for title in taken}
    while name in used:
        name = f"predicted_{name}"
    return name


def annotated_record(item: Item, result: Any) -> str:
    """An item's line of JSON Lines, with the result's fields added."""
    assert isinstance(item.row, Mapping)
    return json_line({**item.row, **{free_name(key, item.row): value for key, value in field_values(result).items()}})


def json_line(value: object) -> str:
    """JSON with its text readable, and with nothing in it that any program takes for a line end."""
    text = json.dumps(value, ensure_ascii=False, default=field_values)
    return re.sub("[\x85\u2028\u2029]", lambda mark: f"\\u{ord(mark[0]):04x}", text)


def field_values(result: Any) -> dict[str, Any]:
    """A dataclass as a dict, without the deep copy that `asdict` makes."""
    return {field.name: getattr(result, field.name) for field in fields(result)}
