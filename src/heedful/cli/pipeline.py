"""What the four prediction commands share: texts in, a chunk at a time, and results out in order."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from heedful.cli.forms import FORMS
from heedful.data.annotated import TableWriter, annotated_record, field_values, json_line
from heedful.data.files import STANDARD_INPUT, stream_lines
from heedful.data.inputs import Item, chunks, live_chunks, table_items
from heedful.data.output import whole_file
from heedful.data.table import JSON_SUFFIXES, TABLE_SUFFIXES, Table, format_suffix
from heedful.errors import HeedfulError

# Enough texts to sort into batches of like length, and few enough that results and progress keep coming.
_CHUNK, _GENERATION_CHUNK = 2048, 128
_LINE_BREAKS = str.maketrans({"\n": "\\n", "\r": "\\r"})


class Pipeline:
    """Made before the model is loaded, so that a wrong file or column is reported at once."""

    def __init__(
        self, task: str, texts: list[str], source: Path | None, column: str | None, output: Path | None, as_json: bool
    ):
        _check_request(texts, source, column, output)
        self.task, self.texts, self.as_json = task, texts, as_json
        self.source, self.output = (None if path == Path("-") else path for path in (source, output))
        self.table: Table | None = None
        self.items: Iterator[Item] = map(Item, texts)
        if not texts:
            self._open(column)

    def run(self, predict: Callable[[list[str]], list[Any]]) -> None:
        size = _GENERATION_CHUNK if self.task == "generate" else _CHUNK
        live = not self.texts and self.source is None
        if live and sys.stdin.isatty():
            _note("Type one text a line. Ctrl-D ends.")
        flagged = 0
        with (
            whole_file(self.output) if self.output else nullcontext(sys.stdout) as stream,
            self._writer(stream) as write,
            self._progress() as advance,
        ):
            for chunk in (live_chunks if live else chunks)(self.items, size):
                for item, result in zip(chunk, predict([item.text for item in chunk]), strict=True):
                    write(item, result)
                    flagged += bool(getattr(result, "flags", None))
                stream.flush()
                advance(len(chunk))
        if flagged and not self.as_json and not self.table:
            _note(f"{flagged:,} of the translations may be wrong; --json gives each one's flags.")

    def _open(self, column: str | None) -> None:
        name = str(self.source or STANDARD_INPUT)
        notes: list[str] = []
        lines = stream_lines(self.source, notes)
        if self.source:
            if not (first := list(islice(lines, 1))):
                raise HeedfulError(f"{name} is empty.")
            lines = chain(first, lines)
        if column is not None or format_suffix(name) in TABLE_SUFFIXES:
            self.table, self.items = table_items(name, lines, column)
        else:
            self.items = map(Item, lines)
        for note in notes:
            _note(note)

    @contextmanager
    def _writer(self, stream: TextIO) -> Iterator[Callable[[Item, Any], object]]:
        form, table = FORMS[self.task], self.table
        suffix = format_suffix(self.output or "")
        records = table is not None and table.dialect is None  # the input is JSON Lines
        if self.as_json or (suffix in JSON_SUFFIXES and not records):
            yield lambda item, result: stream.write(json_line(self._with_row(item, result)) + "\n")
        elif suffix in (".csv", ".tsv") or (table and table.dialect):
            writer = TableWriter(stream, table or Table("", ["text"], 1, iter(()), []), form.columns, self.output)
            yield lambda item, result: writer.write(item, form.cells(result))
            if writer.guarded:
                _note(f"Put ' before {writer.guarded:,} cell(s) that a spreadsheet would have taken for formulas.")
        elif records:
            yield lambda item, result: stream.write(annotated_record(item, result) + "\n")
        else:
            yield lambda item, result: stream.write(self._line(item.text, result) + "\n")

    def _with_row(self, item: Item, result: Any) -> Any:
        if self.table is None:
            return result
        header = self.table.header
        row: object = item.row
        if header and isinstance(row, list) and len(set(header)) == len(header):  # a repeated name would lose a cell
            row = dict(zip(header, row, strict=True))
        return {**field_values(result), "row": row}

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

        total = sum(1 for _ in stream_lines(self.source, [])) if self.source and self.source.is_file() else None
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
    if output and output.suffix.lower() in (".gz", ".xlsx", ".xls", ".parquet"):
        raise HeedfulError(f"{output}: results are written as text, .csv, .tsv or .jsonl, not as {output.suffix}.")
    if source and output and output.is_file() and source.exists() and output.samefile(source):
        raise HeedfulError(f"{output} is the input too. Write the results to another file.")


def _note(message: str) -> None:
    print(message, file=sys.stderr)
