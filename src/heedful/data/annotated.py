"""Tables to write, such as an input with result columns added: CSV, TSV, XLSX and JSON."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import date, datetime, time, timedelta
from itertools import chain, repeat
from pathlib import Path
from typing import Any, TextIO

from heedful.data.cells import Cell, cell_of
from heedful.data.delimited import Dialect, join_row
from heedful.data.files import format_suffix
from heedful.data.formats import JSON_SUFFIXES
from heedful.data.output import whole_file
from heedful.errors import HeedfulError

Write = Callable[[Sequence[Any]], object]

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
XLSX_ROWS, XLSX_CELL_CHARACTERS = 1_048_576, 32_767
_UNWRITABLE = (".gz", ".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".pq", ".tmx")
_TIME_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
# A spreadsheet takes all of these for formulas, and shows `- milk` or `@asha` as an error.
_MISREAD = re.compile(r'[\s"]*+[=+\-@].*\w', re.DOTALL)
# Only these do anything: after +, - or @ that takes a call, a link, or arithmetic on numbers and cells.
_COMPUTED = re.compile(
    r'[\s"]*+(?:=.*\w|[+\-@](?:.*(?:[(|]|![\w$])|(?=.*\d)(?:[\W\d]|[A-Za-z]{1,3}(?=\$?\d))++\Z))', re.DOTALL
)
_LINE_ENDS = re.compile("[\x85\u2028\u2029]")
_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?\s*")


def check_writable(path: Path) -> None:
    if path.suffix.lower() in _UNWRITABLE:
        raise HeedfulError(f"{path}: results are written as text, .csv, .tsv, .xlsx or .jsonl, not as {path.suffix}.")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A whole file, in the format that its name asks for, or else as TSV."""
    check_writable(path)
    with whole_file(path) as stream:
        if format_suffix(path) in JSON_SUFFIXES:
            with json_writer(stream, as_array=format_suffix(path) == ".json") as write_value:
                for row in rows:
                    write_value(dict(zip(header, row, strict=True)))
            return
        with row_writer(stream, path, Dialect("\t", True), []) as write:
            write(header)
            for row in rows:
                write(row)


@contextmanager
def json_writer(stream: TextIO, as_array: bool) -> Iterator[Callable[[Any], object]]:
    """Writes a value on each line. In JSON Lines, None is a blank line."""
    if not as_array:
        yield lambda value: stream.write("\n" if value is None else json_line(value) + "\n")
        return
    marks = chain([""], repeat(","))
    stream.write("[")
    yield lambda value: stream.write(f"{next(marks)}\n{json_line(value)}")
    stream.write("\n]\n")


@contextmanager
def row_writer(stream: TextIO, path: Path | None, dialect: Dialect, notes: list[str]) -> Iterator[Write]:
    """Writes rows in `dialect` unless the name of `path` asks for another format. Text never becomes a formula."""
    suffix = format_suffix(path or "")
    if path and suffix == ".xlsx":
        yield from _sheet_writer(stream, path)
        return
    if suffix == ".tsv":
        dialect = Dialect("\t", dialect.quoted)
    elif suffix == ".csv":
        dialect = Dialect(";" if dialect.delimiter == ";" else ",", True)
        stream.write("\ufeff")  # without it Excel reads UTF-8 in the local code page
    formula = _MISREAD if suffix == ".csv" else _COMPUTED  # TSV and pipes mostly feed programs
    guarded = 0

    def write(values: Sequence[Any]) -> None:
        nonlocal guarded
        cells = [*map(_text, values)]
        safe = [f"'{cell}" if formula.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in cells]
        guarded += sum(one != other for one, other in zip(safe, cells, strict=True))
        stream.write((join_row(safe, dialect) if any(cells) else "") + "\n")

    yield write
    if guarded:
        notes.append(f"Put ' before {guarded:,} cell(s) that a spreadsheet would have taken for formulas.")


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return json_line(value)
    return str(value) if isinstance(value, bytes) else (cell := cell_of(value)) or getattr(cell, "value", None) or ""


def _sheet_writer(stream: TextIO, path: Path) -> Iterator[Write]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory() as scratch:
        book = Workbook(stream.buffer, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet, row = book.add_worksheet(), 0
        formats = {kind: book.add_format({"num_format": form}) for kind, form in _TIME_FORMATS.items()}

        def write(cells: Sequence[Any]) -> None:
            nonlocal row
            if row == XLSX_ROWS:
                raise HeedfulError(f"{path}: a sheet holds at most {XLSX_ROWS:,} rows. Write a .csv file.")
            for column, cell in enumerate(cells):
                value, text = cell.value if isinstance(cell, Cell) else cell, _text(cell)
                if isinstance(value, bool) or (isinstance(value, int | float) and abs(value) < 1e15):
                    sheet.write(row, column, value)
                elif (
                    type(value) in formats
                    and not getattr(value, "tzinfo", None)
                    and getattr(value, "year", 1900) >= 1900
                ):
                    sheet.set_column(column, column, len(_TIME_FORMATS[type(value)]) + 1)  # or Excel shows ####
                    sheet.write_datetime(row, column, value, formats[type(value)])
                elif len(text) > XLSX_CELL_CHARACTERS:
                    raise HeedfulError(
                        f"{path}, row {row + 1}: a cell holds at most {XLSX_CELL_CHARACTERS:,} characters. "
                        "Write a .jsonl file."
                    )
                elif text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for its own markup
                    sheet.write_rich_string(row, column, text[0], text[1], text[2:])
                elif text:
                    sheet.write_string(row, column, text)
            row += 1

        try:
            yield write
            book.close()
        except FileCreateError as error:
            raise HeedfulError(f"{path} cannot be written: {error}.") from None
        finally:
            sheet.row_data_fh.close()


def free_name(name: str, taken: Iterable[str]) -> str:
    """The name for a result column, such that it hides none of the user's own."""
    used = {title.strip().casefold() for title in taken}
    while name in used:
        name = f"predicted_{name}"
    return name


def annotated_record(record: Mapping[str, Any], result: Any) -> dict[str, Any]:
    return {**record, **{free_name(key, record): value for key, value in field_values(result).items()}}


def json_line(value: object) -> str:
    """JSON with its text readable, and with nothing in it that any program takes for a line end."""
    text = json.dumps(
        value, ensure_ascii=False, default=lambda item: field_values(item) if is_dataclass(item) else str(item)
    )
    return text if text.isascii() else _LINE_ENDS.sub(lambda mark: f"\\u{ord(mark[0]):04x}", text)


def field_values(result: Any) -> dict[str, Any]:
    """A dataclass as a dict, without the deep copy that `asdict` makes."""
    return {name: getattr(result, name) for name in result.__dataclass_fields__}
