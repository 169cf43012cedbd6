"""Writing results in the form that the input, the output's name and `--json` ask for."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from heedful.cli.forms import FORMS
from heedful.cli.options import Streams
from heedful.data.annotated import (
    SHEET_SUFFIXES,
    annotated_record,
    check_writable,
    field_values,
    free_name,
    json_writer,
    row_writer,
)
from heedful.data.delimited import Dialect
from heedful.data.files import format_suffix
from heedful.data.formats import JSON_SUFFIXES
from heedful.data.inputs import Inputs, Item
from heedful.data.output import check_not_input, whole_file, whole_folder
from heedful.data.parquet import extended_parquet, is_parquet
from heedful.data.table import Table
from heedful.errors import HeedfulError

Write = Callable[[Item, Any], object]

_LINE_BREAKS = str.maketrans({"\n": "\\n", "\r": "\\r"})


class Destination:
    def __init__(self, task: str, streams: Streams, inputs: Inputs, notes: list[str]) -> None:
        self.form, self.streams, self.inputs, self.notes = FORMS[task], streams, inputs, notes
        output, as_json = streams.output, streams.as_json
        if output and not (is_parquet(output) and is_parquet(streams.source)):
            check_writable(output)
        check_not_input(output, [streams.source])
        if as_json and (format_suffix(output or "") == ".xlsx" or is_parquet(output)):
            raise HeedfulError(f"--json writes JSON Lines, which {output} cannot hold.")
        # Translated documents go to a folder like the one they came from, unless a file is named.
        into_folder = bool(output and (output.is_dir() or not output.suffix))
        self.mirrored = task == "translate" and inputs.is_folder and into_folder and not as_json
        self.shows_flags = as_json or (inputs.table is not None and not self.mirrored)

    @contextmanager
    def opened(self) -> Iterator[tuple[Write, Callable[[], object]]]:
        """What writes a result, and what flushes."""
        output = self.streams.output
        if output and self.mirrored:
            with whole_folder(output) as folder:
                yield partial(_write_beneath, folder), lambda: None
        else:
            with whole_file(output) if output else nullcontext(sys.stdout) as stream, self._writer(stream) as write:
                yield write, stream.flush

    @contextmanager
    def _writer(self, stream: TextIO) -> Iterator[Write]:
        source, output, as_json = self.streams.source, self.streams.output, self.streams.as_json
        table, suffix = self.inputs.table, format_suffix(output or "")
        keyed = table is not None and table.keyed
        if source and table and is_parquet(output):
            with extended_parquet(source, stream.buffer, self._titles(table)) as add:
                yield lambda _, result: add(self.form.cells(result))
        elif as_json or suffix in JSON_SUFFIXES or (keyed and suffix not in SHEET_SUFFIXES):
            value_of = _extended_record if keyed and not as_json else self._with_row
            with json_writer(stream, as_array=suffix == ".json" and not as_json) as write:
                yield lambda item, result: write(value_of(item, result))
        elif suffix in SHEET_SUFFIXES or table:
            yield from self._table_writer(stream, table or Table("", ["text"], 1, iter(()), []))
        else:
            yield lambda item, result: stream.write(self._line(item.text, result) + "\n")

    def _table_writer(self, stream: TextIO, table: Table) -> Iterator[Write]:
        with row_writer(stream, self.streams.output, table.dialect or Dialect(",", True), self.notes) as write:
            for _, above in table.above:
                if above[0] != "sep=":  # Excel ignores the byte-order mark of a file with this hint
                    write(above)
            if table.header:
                write([*table.header, *self._titles(table)])
            yield lambda item, result: write([*_own_cells(table, item), *self.form.cells(result)])

    def _titles(self, table: Table) -> list[str]:
        return [free_name(name, table.header or []) for name in self.form.columns]

    def _with_row(self, item: Item, result: Any) -> Any:
        if self.inputs.table is None:
            return result
        header = self.inputs.table.header
        row: Any = item.row
        if header and isinstance(row, list) and len(set(header)) == len(header):  # a repeated name would lose a cell
            row = dict(zip(header, row, strict=True))
        return row | field_values(result) if self.inputs.is_folder else {**field_values(result), "row": row}

    def _line(self, text: str, result: Any) -> str:
        if not text.strip():
            return ""
        line = self.form.line(text, result)
        # One line for each input, unless it is the only input or had several lines itself.
        return line if len(self.streams.texts or ()) == 1 or "\n" in text else line.translate(_LINE_BREAKS)


def file_of(item: Item) -> Path:
    """Where in its folder a document came from."""
    assert isinstance(item.row, list)
    return Path(item.row[0].removesuffix(".gz"))


def _own_cells(table: Table, item: Item) -> list[Any]:
    if not isinstance(item.row, Mapping):
        return item.row or [item.text] * table.width
    header = table.header or []
    if late := item.row.keys() - header:
        raise HeedfulError(
            f"{table.name}: the key {min(late)!r} first occurs too late to get a column. "
            "Write the results to a .jsonl file."
        )
    return [*map(item.row.get, header)]


def _write_beneath(folder: Path, item: Item, result: Any) -> None:
    path = folder / file_of(item)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", newline="") as stream:
        stream.write(result.text)


def _extended_record(item: Item, result: Any) -> dict[str, Any] | None:
    return annotated_record(item.row, result) if isinstance(item.row, Mapping) else None
