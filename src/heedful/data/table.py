"""A CSV, TSV or JSON Lines file as a header and rows."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from heedful.data import names
from heedful.data.delimited import Dialect, Row, sniff, split_rows
from heedful.data.examples import Columns, Problem
from heedful.data.header import find_header
from heedful.errors import HeedfulError

Record = tuple[int, Mapping[str, Any]]  # its line, and its keys and values

MAX_COLUMNS = 1000
SAMPLE_ROWS = 2000  # what a streamed table is judged by
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES)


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

    def describe_all(self) -> str:
        return ", ".join(map(self.describe, range(min(self.width, 30))))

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
        raise HeedfulError(f"{self.name}: --{flag} {wanted} {cause}. The columns are {self.describe_all()}.")


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise HeedfulError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def format_suffix(name: str | Path) -> str:
    """The suffix that tells a file's format: `.csv` for `A.CSV.gz`."""
    return Path(str(name).lower().removesuffix(".gz")).suffix


def is_json_lines(name: str, lines: Sequence[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip()), "")
    return format_suffix(name) in JSON_SUFFIXES or (first.startswith('{"') and first.endswith("}"))


def json_records(name: str, lines: Iterable[str], problems: list[Problem]) -> Iterator[Record]:
    """The object on each line that is not blank. Any other line is added to `problems`."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if isinstance(found := json_record(name, number, line), Problem):
            problems.append(found)
        else:
            yield number, found


def json_record(name: str, number: int, line: str) -> Mapping[str, Any] | Problem:
    if number == 1 and (line.startswith("[{") or line.strip() in ("[", "{")):
        raise HeedfulError(f"{name} is one JSON document. Save it as JSON Lines: one object on each line.")
    try:
        record = json.loads(line)
        if "\\ud" in line or "\\uD" in line:
            json.dumps(record, ensure_ascii=False).encode()  # half of a surrogate pair is not text
    except (ValueError, RecursionError) as error:
        return Problem(name, number, f"not valid JSON: {getattr(error, 'msg', 'it cannot be decoded')}")
    return record if isinstance(record, dict) else Problem(name, number, "not a JSON object")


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
    if value is None or isinstance(value, list | tuple | Mapping) or (value != value) is not False:  # pandas.NA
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
    header = find_header(filled, width, columns)
    if header is None:
        return Table(name, None, width, chain(sample, rows), [], dialect)
    at = sample.index(header)
    return Table(name, header[1], len(header[1]), chain(sample[at + 1 :], rows), sample[:at], dialect)


def flatten(record: Mapping[str, Any]) -> dict[str, Any]:
    """An inner key that occurs elsewhere in the record too is named in full, as in `source.text`."""
    nested = {key: value for key, value in record.items() if isinstance(value, Mapping)}
    if not nested:
        return dict(record)
    uses = Counter(chain(record, *nested.values()))
    flat = {}
    for key, value in record.items():
        if key in nested:
            flat.update({f"{key}.{inner}" if uses[inner] > 1 else str(inner): item for inner, item in value.items()})
        else:
            flat[key] = value
    return flat
