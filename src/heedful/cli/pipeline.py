"""What the four prediction commands share: texts in, a chunk at a time, and results out in order."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from heedful.cli.documents import format_of
from heedful.cli.forms import FORMS
from heedful.data.annotated import (
    SHEET_SUFFIXES,
    annotated_record,
    check_writable,
    field_values,
    free_name,
    json_writer,
    row_writer,
)
from heedful.data.chunks import chunks, live_chunks
from heedful.data.delimited import Dialect
from heedful.data.files import format_suffix
from heedful.data.formats import JSON_SUFFIXES
from heedful.data.inputs import Inputs, Item, open_inputs
from heedful.data.output import check_not_input, whole_file, whole_folder
from heedful.data.parquet import extended_parquet, is_parquet
from heedful.data.table import Table
from heedful.errors import HeedfulError

Write = Callable[[Item, Any], object]

# Enough texts to sort into batches of like length, and few enough that results and progress keep coming.
_CHUNK, _GENERATION_CHUNK = 2048, 128
_LINE_BREAKS = str.maketrans({"\n": "\\n", "\r": "\\r"})


class Pipeline:
    """Made before the model is loaded, so that a wrong file or column is reported at once."""

    def __init__(
        self,
        task: str,
        texts: list[str],
        source: Path | None,
        column: str | None,
        output: Path | None,
        as_json: bool,
        by_suffix: bool = False,
    ):
        """With `by_suffix`, the pages and subtitles in a folder are predicted with their own `format`."""
        _check_request(texts, source, column, output)
        if as_json and (format_suffix(output or "") == ".xlsx" or is_parquet(output)):
            raise HeedfulError(f"--json writes JSON Lines, which {output} cannot hold.")
        self.task, self.texts, self.as_json = task, texts, as_json
        self.source, self.output = (None if path == Path("-") else path for path in (source, output))
        self.column, self.by_suffix = column, by_suffix
        self.notes: list[str] = []
        self.inputs = Inputs(map(Item, texts)) if texts else open_inputs(self.source, column, self.notes)
        # Translated documents go to a folder like the one they came from, unless a file is named.
        into_folder = bool(self.output and (self.output.is_dir() or not self.output.suffix))
        self.mirrored = task == "translate" and self.inputs.is_folder and into_folder and not as_json
        self._show_notes()

    def run(self, predict: Callable[..., list[Any]]) -> None:
        size = _GENERATION_CHUNK if self.task == "generate" else _CHUNK
        live = not self.texts and self.source is None
        if live and sys.stdin.isatty():
            _note("Type one text a line. Ctrl-D ends.")
        flagged = 0
        with self._destination() as (write, flush), self._progress() as advance:
            for chunk in (live_chunks if live else chunks)(self.inputs.items, size):
                for item, result in zip(chunk, self._results(predict, chunk), strict=True):
                    write(item, result)
                    flagged += bool(getattr(result, "flags", None))
                flush()
                advance(len(chunk))
                self._show_notes()
        if flagged and not self.as_json and (self.mirrored or not self.inputs.table):
            self.notes.append(f"{flagged:,} of the results may be wrong; --json gives each one's flags.")
        self._show_notes()

    def _results(self, predict: Callable[..., list[Any]], chunk: list[Item]) -> list[Any]:
        if not (self.by_suffix and self.inputs.is_folder):
            return predict([item.text for item in chunk])
        runs = groupby(chunk, lambda item: format_of(_file_of(item)))
        return [result for kind, run in runs for result in predict([item.text for item in run], format=kind)]

    def _show_notes(self) -> None:
        while self.notes:
            _note(self.notes.pop(0))

    @contextmanager
    def _destination(self) -> Iterator[tuple[Write, Callable[[], object]]]:
        if self.output and self.mirrored:
            with whole_folder(self.output) as folder:
                yield partial(_write_beneath, folder), lambda: None
            return
        with (
            whole_file(self.output) if self.output else nullcontext(sys.stdout) as stream,
            self._writer(stream) as write,
        ):
            yield write, stream.flush

    @contextmanager
    def _writer(self, stream: TextIO) -> Iterator[Write]:
        table, suffix = self.inputs.table, format_suffix(self.output or "")
        keyed = table is not None and table.keyed
        if self.source and table and is_parquet(self.output):
            form = FORMS[self.task]
            titles = [free_name(name, table.header or []) for name in form.columns]
            with extended_parquet(self.source, stream.buffer, titles) as add:
                yield lambda _, result: add(form.cells(result))
        elif self.as_json or suffix in JSON_SUFFIXES or (keyed and suffix not in SHEET_SUFFIXES):
            value_of = _extended_record if keyed and not self.as_json else self._with_row
            with json_writer(stream, as_array=suffix == ".json" and not self.as_json) as write:
                yield lambda item, result: write(value_of(item, result))
        elif suffix in SHEET_SUFFIXES or table:
            yield from self._table_writer(stream, table or Table("", ["text"], 1, iter(()), []))
        else:
            yield lambda item, result: stream.write(self._line(item.text, result) + "\n")

    def _table_writer(self, stream: TextIO, table: Table) -> Iterator[Write]:
        form, header = FORMS[self.task], table.header or []

        def cells(item: Item) -> list[Any]:
            if not isinstance(item.row, Mapping):
                return item.row or [item.text] * table.width
            if late := item.row.keys() - header:
                raise HeedfulError(
                    f"{table.name}: the key {min(late)!r} first occurs too late to get a column. "
                    "Write the results to a .jsonl file."
                )
            return [*map(item.row.get, header)]

        with row_writer(stream, self.output, table.dialect or Dialect(",", True), self.notes) as write:
            for _, above in table.above:
                if above[0] != "sep=":  # Excel ignores the byte-order mark of a file with this hint
                    write(above)
            if header:
                write([*header, *(free_name(name, header) for name in form.columns)])
            yield lambda item, result: write([*cells(item), *form.cells(result)])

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
        line = FORMS[self.task].line(text, result)
        # One line for each input, unless it is the only input or had several lines itself.
        return line if len(self.texts) == 1 or "\n" in text else line.translate(_LINE_BREAKS)

    @contextmanager
    def _progress(self) -> Iterator[Callable[[int], object]]:
        on_screen = self.output is None and sys.stdout.isatty()  # then the results are the progress
        if self.texts or on_screen or not sys.stderr.isatty() or (self.source is None and sys.stdin.isatty()):
            yield lambda count: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

        read_once = self.source is None or self.source.is_fifo() or self.source.is_char_device()
        total = None if read_once else sum(1 for _ in open_inputs(self.source, self.column, []).items)
        columns = (self.task, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            bar = progress.add_task("", total=total)
            yield lambda count: progress.advance(bar, count)


def _check_request(texts: list[str], source: Path | None, column: str | None, output: Path | None) -> None:
    if texts and source:
        raise HeedfulError("Give texts as arguments or in a file with -i, not both.")
    if texts and column is not None:
        raise HeedfulError("--text names a column of the table given with -i or on standard input.")
    for number, text in enumerate(texts, 1):
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise HeedfulError(f"Text {number} holds bytes that are not valid in this terminal's encoding.")
    if output and not (is_parquet(output) and is_parquet(source)):
        check_writable(output)
    check_not_input(output, [source])


def _file_of(item: Item) -> Path:
    assert isinstance(item.row, list)
    return Path(item.row[0].removesuffix(".gz"))


def _write_beneath(folder: Path, item: Item, result: Any) -> None:
    path = folder / _file_of(item)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", newline="") as stream:
        stream.write(result.text)


def _extended_record(item: Item, result: Any) -> dict[str, Any] | None:
    return annotated_record(item.row, result) if isinstance(item.row, Mapping) else None


def _note(message: str) -> None:
    print(message, file=sys.stderr)
