"""Texts to predict on, streamed from lines, from a column of a table or from the files of a folder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from heedful.data import names
from heedful.data.cells import cell_of, is_blank, text_of
from heedful.data.delimited import Dialect
from heedful.data.documents import shown_name
from heedful.data.examples import Columns, Problem
from heedful.data.files import files_below, read_text, stream_lines
from heedful.data.formats import Lines, is_table, open_data
from heedful.data.records import Records
from heedful.data.table import Table, check_width, delimited_table, flatten, record_size, records_table, take_sample
from heedful.errors import HeedfulError


@dataclass(frozen=True, slots=True)
class Item:
    """One text, with the cells or the JSON object that it came in."""

    text: str
    row: list[str] | Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class Inputs:
    items: Iterator[Item]
    table: Table | None = None  # what to write back around the results; None for plain lines
    is_folder: bool = False


def open_inputs(path: Path | None, choice: str | int | None, notes: list[str]) -> Inputs:
    """One item for each line, row or file. A row that could not be written back whole is an error."""
    if path and path.is_dir():
        if choice is not None:
            raise HeedfulError(f"{path} is a folder, each of whose files is one text, so --text does not apply.")
        table = Table(str(path), ["file"], 1, iter(()), [], Dialect("\t", True))
        return Inputs(_started(_file_items(path, notes), f"{path} holds no text files."), table, is_folder=True)
    if choice is None and not (path and is_table(path)):
        items = map(Item, stream_lines(path, notes))
        return Inputs(_started(items, f"{path} is empty.") if path else items)
    source = open_data(path, Columns(text=choice), notes)
    if isinstance(source, Records):
        return _record_inputs(source, choice)
    table = delimited_table(source.name, source.lines, Columns(text=choice)) if isinstance(source, Lines) else source
    return Inputs(_row_items(table, _text_column(table, choice)), table)


def _started(items: Iterator[Item], if_empty: str) -> Iterator[Item]:
    if not (first := list(islice(items, 1))):
        raise HeedfulError(if_empty)
    return chain(first, items)


def _file_items(folder: Path, notes: list[str]) -> Iterator[Item]:
    for path in list(files_below(folder)):  # listed first, since the results may be written among them
        try:
            yield Item(read_text(path, notes), [shown_name(path.relative_to(folder))])
        except HeedfulError as error:
            notes.append(f"Skipped {error}")


def _text_column(table: Table, choice: str | int | None) -> int:
    if choice is not None:
        return table.find(choice, "text")
    named = names.best_named(table.header or [], "text") if table.width > 1 else [0]
    if len(named) != 1:
        raise HeedfulError(f"{table.name} is a table with columns {table.describe_all()}. Choose one with --text COL.")
    return named[0]


def _row_items(table: Table, column: int) -> Iterator[Item]:
    for line, cells in table.rows:
        if not is_blank(cells[table.width :]):
            raise HeedfulError(
                f"{table.name}, line {line}: has {len(cells)} cells where the table has {table.width}. "
                "Quote a cell that holds the separator, or give one text a line in a .txt file."
            )
        cells = cells[: table.width] + [""] * (table.width - len(cells))
        yield Item(cells[column], cells)


def _record_inputs(source: Records, choice: str | int | None) -> Inputs:
    records = ((line, _record(source.name, line, value)) for line, value in source.values)
    head = take_sample(records, record_size)
    filled = [(line, record) for line, record in head if record is not None]
    table = records_table(source.name, filled)
    if not table.header:
        raise HeedfulError(f"{source.name} holds no records.")
    key = table.header[_text_column(table, choice)]
    keys = list(dict.fromkeys(key for _, record in filled for key in record))  # to write back: rare ones too
    check_width(source.name, len(keys))
    items = (Item(text_of(cell_of(flatten(record or {}).get(key))), record) for _, record in chain(head, records))
    return Inputs(items, replace(table, header=keys, width=len(keys)))


def _record(name: str, line: int, value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, str):
        return {"text": value}
    if value is None or isinstance(value, dict):
        return value
    raise HeedfulError(f"{value if isinstance(value, Problem) else Problem(name, line, 'not a JSON object')}.")
