"""Rows of cells under a header, whichever format they came in."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from heedful.data import names
from heedful.data.cells import Row, cell_of, is_blank
from heedful.data.delimited import Dialect, sniff, split_rows, split_tabbed_rows
from heedful.data.examples import Columns
from heedful.data.files import format_suffix
from heedful.data.header import find_header
from heedful.errors import HeedfulError

Record = tuple[int, Mapping[str, Any]]  # its line, and its keys and values
T = TypeVar("T")

MAX_COLUMNS = 1000
SAMPLE_ROWS, _SAMPLE_CHARACTERS = 2000, 1 << 24  # what a streamed table is judged by


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    header: list[str] | None
    width: int
    rows: Iterator[Row]  # those below the header, blank ones too
    above: list[Row]  # a title or comments over the header
    dialect: Dialect | None = None
    keyed: bool = False  # the rows were records, and the header is their keys

    def describe(self, column: int) -> str:
        """A column as a message names it."""
        title = self.header[column].strip() if self.header else ""
        return f"{column + 1} ({title!r})" if title else str(column + 1)

    def describe_all(self) -> str:
        return ", ".join(map(self.describe, range(min(self.width, 30))))

    def find(self, choice: object, flag: str) -> int:
        """The column that the user chose, by header or by number from 1."""
        wanted, header = str(choice).strip(), self.header or []
        matches = [column for column, title in enumerate(header) if title == choice] or [
            column for column, title in enumerate(header) if names.plain_name(title) == names.plain_name(wanted)
        ]
        if wanted.isdecimal() and 1 <= int(wanted[:9]) <= self.width:
            return int(wanted) - 1
        if len(matches) == 1:
            return matches[0]
        cause = "names more than one column" if matches else "is not a column"
        raise HeedfulError(f"{self.name}: --{flag} {wanted} {cause}. The columns are {self.describe_all()}.")

    def find_all(self, choice: Any) -> list[int]:
        """The columns that --label names: one, a list, or several with commas between."""
        if isinstance(choice, str) and names.plain_name(choice) not in map(names.plain_name, self.header or []):
            choice = choice.split(",")
        choices = choice if isinstance(choice, list | tuple) and choice else [choice]
        return list(dict.fromkeys(self.find(one, "label") for one in choices))


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise HeedfulError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def take_sample(items: Iterator[T], characters: Callable[[T], int], most: int = SAMPLE_ROWS) -> list[T]:
    """The first items, and fewer of them if they are long."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        if (size := size + characters(item)) > _SAMPLE_CHARACTERS or len(sample) == most:
            break
    return sample


def row_size(row: Row) -> int:
    return sum(map(len, row[1])) + 8 * len(row[1])


def record_size(record: tuple[int, Any]) -> int:
    values = record[1].values() if isinstance(record[1], Mapping) else ()
    return sum(len(value) if isinstance(value, str | list) else 8 for value in values)


def delimited_table(name: str, lines: Iterator[str], columns: Columns) -> Table:
    head = take_sample(lines, len)
    dialect = sniff(head, tabs_expected=format_suffix(name) != ".csv")
    rows = (
        split_tabbed_rows(chain(head, lines)) if dialect.delimiter == "\t" else split_rows(chain(head, lines), dialect)
    )
    return grid_table(name, rows, columns, dialect)


def grid_table(name: str, rows: Iterator[Row], columns: Columns, dialect: Dialect | None = None) -> Table:
    """Rows as a table, with its width and its header judged from the first of them."""
    sample = take_sample(rows, row_size)
    filled = [row for row in sample if not is_blank(row[1])]
    if not filled:
        raise HeedfulError(f"{name} is empty." if len(sample) < SAMPLE_ROWS else f"{name} starts with empty rows only.")
    width = max(Counter(len(cells) for _, cells in filled).items(), key=lambda item: (item[1], item[0] > 1))[0]
    check_width(name, width)
    header = find_header(filled, width, columns)
    if header is None:
        return Table(name, None, width, chain(sample, rows), [], dialect)
    at = sample.index(header)
    return Table(name, header[1], len(header[1]), chain(sample[at + 1 :], rows), sample[:at], dialect)


def records_table(name: str, records: Iterable[Record]) -> Table:
    """Records as a table. An inner object's keys become columns, as in `{"translation": {"en": ..., "hi": ...}}`."""
    flat = ((line, flatten(record)) for line, record in records)
    sample = take_sample(flat, record_size)
    seen = Counter(key for _, record in sample for key in record)
    # Keys that hardly ever occur would make every row as wide as the file is long.
    keys = [key for key, count in seen.items() if count * 100 >= len(sample)]
    if sample and not keys:
        raise HeedfulError(f"{name}: its records have no keys in common.")
    check_width(name, len(keys))
    rows = ((line, [cell_of(record.get(key)) for key in keys]) for line, record in chain(sample, flat))
    return Table(name, keys, len(keys), rows, [], keyed=True)


def flatten(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """An inner key that occurs elsewhere in the record too is named in full, as in `source.text`."""
    nested = {key: value for key, value in record.items() if isinstance(value, dict)}
    if not nested:
        return record
    uses = Counter(chain(record, *nested.values()))
    flat = {}
    for key, value in record.items():
        if key in nested:
            flat.update({f"{key}.{inner}" if uses[inner] > 1 else str(inner): item for inner, item in value.items()})
        else:
            flat[key] = value
    return flat
