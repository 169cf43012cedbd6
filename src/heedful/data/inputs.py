"""Texts to predict on, streamed from lines or from a column of a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from queue import Empty, Queue
from threading import Thread
from typing import Any

from heedful.data import names
from heedful.data.examples import Columns, Problem
from heedful.data.table import (
    SAMPLE_ROWS,
    Table,
    cell_text,
    check_width,
    delimited_table,
    flatten,
    is_json_lines,
    json_record,
    json_records,
    records_table,
)
from heedful.errors import HeedfulError

_CHUNK_CHARACTERS = 1 << 20
_PAUSE_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class Item:
    """One text, with the cells or the JSON object that it came in."""

    text: str
    row: list[str] | Mapping[str, Any] | None = None


def table_items(name: str, lines: Iterator[str], choice: str | int | None) -> tuple[Table, Iterator[Item]]:
    """A table and one item for each row below its header. A row that cannot be written back whole is an error."""
    head = list(islice(lines, SAMPLE_ROWS))
    if is_json_lines(name, head):
        records = list(json_records(name, head, []))
        table = records_table(name, records)
        if not table.header:
            raise HeedfulError(f"{name} holds no JSON objects.")
        items = _record_items(name, chain(head, lines), table.header[_text_column(table, choice)])
        keys = list(dict.fromkeys(key for _, record in records for key in record))  # to write back: rare ones too
        check_width(name, len(keys))
        return replace(table, header=keys, width=len(keys)), items
    table = delimited_table(name, head, lines, Columns(text=choice))
    return table, _row_items(table, _text_column(table, choice))


def chunks(items: Iterable[Item | None], size: int) -> Iterator[list[Item]]:
    """Lists of at most `size` items, and fewer where the texts are long. None ends a list early."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        if item is not None:
            chunk.append(item)
            characters += len(item.text)
        if chunk and (item is None or len(chunk) == size or characters >= _CHUNK_CHARACTERS):
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def live_chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Like `chunks`, but a list also ends when the input pauses, so that a person or a program gets each answer."""
    queue: Queue[Item | BaseException | None] = Queue(size)

    def fill() -> None:
        try:
            for item in items:
                queue.put(item)
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    def drain() -> Iterator[Item | None]:
        while True:
            try:
                found = queue.get(timeout=_PAUSE_SECONDS)
            except Empty:
                yield None
                found = queue.get()
            if isinstance(found, BaseException):
                raise found
            if found is None:
                return
            yield found

    Thread(target=fill, daemon=True).start()
    return chunks(drain(), size)


def _text_column(table: Table, choice: str | int | None) -> int:
    if choice is not None:
        return table.find(choice, "text")
    named = names.best_named(table.header or [], "text") if table.width > 1 else [0]
    if len(named) != 1:
        raise HeedfulError(f"{table.name} is a table with columns {table.describe_all()}. Choose one with --text COL.")
    return named[0]


def _row_items(table: Table, column: int) -> Iterator[Item]:
    for line, cells in table.rows:
        if any(map(str.strip, cells[table.width :])):
            raise HeedfulError(f"{table.name}, line {line}: has {len(cells)} cells where the table has {table.width}.")
        cells = cells[: table.width] + [""] * (table.width - len(cells))
        yield Item(cells[column], cells)


def _record_items(name: str, lines: Iterable[str], key: str) -> Iterator[Item]:
    for number, line in enumerate(lines, 1):
        record = json_record(name, number, line) if line.strip() else None
        if isinstance(record, Problem):
            raise HeedfulError(f"{record}.")
        yield Item("" if record is None else cell_text(flatten(record).get(key)), record)
