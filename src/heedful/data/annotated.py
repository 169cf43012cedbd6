"""A table written back with result columns added."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from heedful.data.delimited import Dialect, join_row
from heedful.data.inputs import Item
from heedful.data.table import Table, format_suffix
from heedful.errors import HeedfulError

# A spreadsheet takes all of these for formulas, and shows `- milk` or `@asha` as an error.
_MISREAD = re.compile(r'[\s"]*+[=+\-@].*\w', re.DOTALL)
# Only these do anything: after +, - or @ that takes a call, a link, or arithmetic on numbers and cells.
_COMPUTED = re.compile(
    r'[\s"]*+(?:=.*\w|[+\-@](?:.*(?:[(|]|![\w$])|(?=.*\d)(?:[\W\d]|[A-Za-z]{1,3}(?=\$?\d))++\Z))', re.DOTALL
)
_LINE_ENDS = re.compile("[\x85\u2028\u2029]")
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?\s*")


class TableWriter:
    """Writes the rows of `table` to `stream`, in the table's own dialect unless the name of `path` asks for another."""

    def __init__(self, stream: TextIO, table: Table, added: Sequence[str], path: Path | None):
        dialect = table.dialect or Dialect(",", True)
        self.stream, self.dialect, self.table = stream, dialect, table
        self.guarded = 0  # cells that a spreadsheet would have taken for formulas
        suffix = format_suffix(path) if path else ""
        self._formula = _MISREAD if suffix == ".csv" else _COMPUTED  # TSV and pipes mostly feed programs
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
        cells = self._record_cells(item.row) if isinstance(item.row, Mapping) else item.row or [item.text]
        self._write([*cells, *results])

    def _record_cells(self, record: Mapping[str, Any]) -> list[str]:
        keys = self.table.header or []
        if late := record.keys() - keys:
            raise HeedfulError(
                f"{self.table.name}: the key {min(late)!r} first occurs too late to get a column. "
                "Write the results to a .jsonl file."
            )
        values = map(record.get, keys)
        return ["" if value is None else value if isinstance(value, str) else json_line(value) for value in values]

    def _write(self, cells: Sequence[str]) -> None:
        safe = [f"'{cell}" if self._formula.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in cells]
        self.guarded += sum(one != other for one, other in zip(safe, cells, strict=True))
        self.stream.write((join_row(safe, self.dialect) if any(cells) else "") + "\n")


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name for a result column, such that it hides none of the user's own."""
    used = {title.strip().casefold() for title in taken}
    while name in used:
        name = f"predicted_{name}"
    return name


def annotated_record(item: Item, result: Any) -> str:
    """An item's line of JSON Lines, with the result's fields added; blank for a blank line."""
    if not isinstance(item.row, Mapping):
        return ""
    return json_line({**item.row, **{free_name(key, item.row): value for key, value in field_values(result).items()}})


def json_line(value: object) -> str:
    """JSON with its text readable, and with nothing in it that any program takes for a line end."""
    text = json.dumps(value, ensure_ascii=False, default=field_values)
    return text if text.isascii() else _LINE_ENDS.sub(lambda mark: f"\\u{ord(mark[0]):04x}", text)


def field_values(result: Any) -> dict[str, Any]:
    """A dataclass as a dict, without the deep copy that `asdict` makes."""
    return {name: getattr(result, name) for name in result.__dataclass_fields__}
