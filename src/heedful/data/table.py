"""A CSV, TSV or JSON Lines file as a header and rows."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from heedful.data import names
from heedful.data.delimited import Dialect, Row, sniff, split_rows
from heedful.data.examples import Columns, Problem
from heedful.errors import HeedfulError

Record = tuple[int, Mapping[str, Any]]  # its line, and its keys and values

MAX_COLUMNS = 1000
SAMPLE_ROWS = 2000  # what a streamed table is judged by
_HEADER_SEARCH_ROWS = 20
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", *_JSON_SUFFIXES)


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    header: list[str] | None
    width: int
    rows: Iterator[Row]  # those below the header, blank ones too
    above: list[Row]  # a title or comments over the header
    dialect: Dialect | None = None

    def describe(self, column: int) -> str:
        """A column as a message names it."""
        title = self.header[column].strip() if self.header else ""
        return f"{column + 1} ({title!r})" if title else str(column + 1)

    def find(self, choice: str | int, flag: str) -> int:
        """The column that the user chose, by header or by number from 1."""
        wanted, header = str(choice), self.header or []
        matches = [column for column, title in enumerate(header) if title == choice] or [
            column for column, title in enumerate(header) if names.plain_name(title) == names.plain_name(wanted)
        ]
        if wanted.isdecimal() and 1 <= int(wanted) <= self.width:
            return int(wanted) - 1
        if len(matches) == 1:
            return matches[0]
        cause = "names more than one column" if matches else "is not a column"
        listed = ", ".join(self.describe(column) for column in range(min(self.width, 30)))
        raise HeedfulError(f"{self.name}: --{flag} {wanted} {cause}. The columns are {listed}.")


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise HeedfulError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def format_suffix(name: str | Path) -> str:
    """The suffix that tells a file's format: `.csv` for `A.CSV.gz`."""
    return Path(str(name).lower().removesuffix(".gz")).suffix


def is_json_lines(name: str, lines: Sequence[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip()), "")
    return format_suffix(name) in _JSON_SUFFIXES or (first.startswith('{"') and first.endswith("}"))


def json_records(name: str, lines: Iterable[str], problems: list[Problem]) -> Iterator[Record]:
    """The object on each line that is not blank. Any other line is added to `problems`."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if number == 1 and (line.startswith("[{") or line.strip() in ("[", "{")):
            raise HeedfulError(f"{name} is one JSON document. Save it as JSON Lines: one object on each line.")
        try:
            record = json.loads(line)
            if "\\ud" in line or "\\uD" in line:
                json.dumps(record, ensure_ascii=False).encode()  # half of a surrogate pair is not text
        except (ValueError, RecursionError) as error:
            problems.append(Problem(name, number, f"not valid JSON: {getattr(error, 'msg', 'it cannot be decoded')}"))
            continue
        if isinstance(record, dict):
            yield number, record
        else:
            problems.append(Problem(name, number, "not a JSON object"))


def records_table(name: str, records: Iterable[Record]) -> Table:
    """Records as a table. An inner object's keys become columns, as in `{"translation": {"en": ..., "hi": ...}}`."""
    flat = [(line, flatten(record)) for line, record in records]
    seen = Counter(key for _, record in flat for key in record)
    # Keys that hardly ever occur would make every row as wide as the file is long.
    keys = [key for key, count in seen.items() if count * 100 >= len(flat)]
    check_width(name, len(keys))
    rows = ((line, [cell_text(record.get(key)) for key in keys]) for line, record in flat)
    return Table(name, keys, len(keys), rows, [])


def cell_text(value: object) -> str:
    """A JSON or Python value as a cell. None, NaN, and collections of more than one value have no text."""
    if isinstance(value, list | tuple) and len(value) == 1 and isinstance(value[0], str | int):
        value = value[0]
    if value is None or isinstance(value, list | tuple | Mapping) or value != value:
        return ""
    return str(value)


def delimited_table(name: str, head: Sequence[str], rest: Iterable[str], columns: Columns) -> Table:
    """The table in the lines `head` and then `rest`. Its dialect and header are judged from `head` alone."""
    dialect = sniff(head, tabs_expected=format_suffix(name) != ".csv")
    rows = split_rows(chain(head, rest), dialect)
    sample = list(islice(rows, SAMPLE_ROWS))
    filled = [row for row in sample if "".join(row[1]).strip()]
    if not filled:
        raise HeedfulError(f"{name} is empty.")
    width = max(Counter(len(cells) for _, cells in filled).items(), key=lambda item: (item[1], item[0] > 1))[0]
    check_width(name, width)
    header = _find_header(filled, width, columns)
    if header is None:
        return Table(name, None, width, chain(sample, rows), [], dialect)
    at = sample.index(header)
    return Table(name, header[1], len(header[1]), chain(sample[at + 1 :], rows), sample[:at], dialect)


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        if isinstance(value, Mapping):
            flat.update({str(inner): item for inner, item in value.items() if inner not in record})
        else:
            flat[str(key)] = value
    return flat


def _find_header(rows: list[Row], width: int, columns: Columns) -> Row | None:
    top = rows[:_HEADER_SEARCH_ROWS]
    chosen = {names.plain_name(name) for name in astuple(columns) if isinstance(name, str) and not name.isdecimal()}
    for row in top if chosen else ():
        if chosen <= {names.plain_name(cell) for cell in row[1]}:
            return row
    # A title above the table fills one cell; a comment starts with "# ".
    full = [row for row in top if sum(map(_filled, row[1])) >= min(width, 2) and not row[1][0].startswith("# ")]
    for index, row in enumerate(full[:2]):  # the first may only name groups of columns
        if _usual_names(row[1], _below(rows, row)) >= 2 and (index == 0 or sum(map(names.is_usual, row[1])) >= 2):
            return row
    if full and _unlike_rows_below(full[0][1], _below(rows, full[0])):
        return full[0]
    return None


def _below(rows: list[Row], row: Row) -> list[list[str]]:
    """The later rows, less copies of this one: files joined with `cat` repeat their header."""
    return [cells for line, cells in rows if line > row[0] and cells != row[1]]


def _filled(cell: str) -> bool:
    return bool(cell.strip())


def _column(rows: list[list[str]], column: int) -> list[str]:
    return [cells[column].strip() for cells in rows if column < len(cells) and cells[column].strip()]


def _usual_names(cells: list[str], below: list[list[str]]) -> int:
    """How many cells read as column names. One that recurs in its column is data, such as the label `question`."""
    found = set()
    for column, cell in enumerate(cells):
        roles = ("text", "label", "source", "target")
        usual = names.is_usual(cell) or any(names.rank(cell, role) is not None for role in roles)
        name = names.header_language(cell) or (usual and names.plain_name(cell))
        if name and cell.strip() not in _column(below, column):
            found.add(name)
    return len(found)


def _unlike_rows_below(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a first row is a header, though its names are not all usual ones."""
    if any(len(cell.split()) > 3 or cell.rstrip().endswith((".", "?", "!")) for cell in cells):
        return False
    unlike = False
    for column, cell in enumerate(cell.strip() for cell in cells):
        values = _column(below, column)
        if not cell:
            continue
        if cell in values or is_number(cell):
            return False
        counts = Counter(values)
        numbers = bool(values) and all(map(is_number, counts))
        closed_set = len(values) >= 6 and min(counts.values()) > 1
        unlike |= names.is_usual(cell) or numbers or closed_set
    return unlike


def is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).isdecimal()
