"""The rows of one sheet of an Excel or OpenDocument workbook.

calamine lays a sheet out in full and ends its process if memory runs out, which a tiny file can bring about with cells
far apart or one long string used everywhere. So it runs in a process of its own, with a cap on memory.
"""

import os
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from heedful.data import names
from heedful.data.cells import Cell, Row, cell_of
from heedful.data.files import check_expansion, opened
from heedful.data.table import check_width
from heedful.errors import HeedfulError

MAX_MEMORY_BYTES, MAX_CELLS = 2 << 30, 50_000_000
WORKBOOK_NAME = re.compile(r"(.*?\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(.+))?", re.IGNORECASE | re.DOTALL)
_ROWS_SENT, _TOP_ROWS = 500, 20


def workbook_rows(path: Path, sheet: str | None, notes: list[str]) -> Iterator[Row]:
    declared = characters = 0
    with opened(path) as stream, suppress(zipfile.BadZipFile, NotImplementedError, ValueError):
        declared = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
    check_expansion(path, packed := path.stat().st_size, declared)
    command = [sys.executable, "-P", "-m", __name__, str(path), sheet or ""]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    with Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=environment) as child:
        assert child.stdout
        try:
            while message := pickle.load(child.stdout):
                if isinstance(message, HeedfulError):
                    raise message
                if isinstance(message, str):
                    notes.append(message)
                    continue
                rows = [(line, [*map(_cell, values)]) for line, values in message]
                check_expansion(
                    path, packed, characters := characters + sum(len(cell) for row in rows for cell in row[1])
                )
                yield from rows
        except (EOFError, pickle.UnpicklingError):
            raise HeedfulError(
                f"{path} is damaged, or needs more than {MAX_MEMORY_BYTES >> 30} GB, the limit for a workbook. "
                "Delete any stray cell far from the table, or save the sheet as CSV."
            ) from None
        finally:
            child.kill()


def _cell(value: Any) -> str:
    if isinstance(value, tuple):  # an error such as #N/A, which is no text and no label
        return Cell("", value[0])
    if isinstance(value, bool):
        return Cell(str(value).upper(), value)
    if isinstance(value, float):
        return Cell(f"{value:.15g}" if value % 1 else cell_of(value), value)  # the digits that a spreadsheet keeps
    return cell_of(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def _messages(path: str, wanted: str) -> Iterator[Any]:
    from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    with Path(path).open("rb") as stream:  # known by its content, since an .xls file is often an .xlsx one
        book = CalamineWorkbook.from_filelike(stream)
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    chosen = [title for title in titles if (title.casefold() == wanted.casefold() if wanted else title in shown)]
    if wanted and not chosen:
        raise HeedfulError(f"{path} has no sheet {wanted!r}. Its sheets are {', '.join(map(repr, titles))}.")
    sheets = [sheet for sheet in map(book.get_sheet_by_name, chosen) if sheet.start]
    for sheet in sheets:
        check_width(f"{path}#{sheet.name}", sheet.total_width + 1)
        if (sheet.total_height + 1) * (sheet.total_width + 1) > MAX_CELLS:
            raise HeedfulError(f"{path}#{sheet.name} spans more than {MAX_CELLS:,} cells, the limit.")
    if not sheets:
        return
    sheet = _main_sheet(path, sheets)
    if others := [repr(other.name) for other in sheets if other is not sheet]:
        yield f"{path}: read the sheet {sheet.name!r} and not {', '.join(others)}; to choose, write '{path}#NAME'"
    margin = sheet.total_width + 1
    rows = (
        [""] * (margin - len(row)) + [(value.value,) if isinstance(value, CellError) else value for value in row]
        for row in sheet.iter_rows(preserve_errors=True)
    )
    numbered = enumerate(rows, 1)
    yield from iter(lambda: list(islice(numbered, _ROWS_SENT)), [])


def _main_sheet(path: str, sheets: list[Any]) -> Any:
    """The longest of those with the most usual column names. Another like it may be a test set, or more data."""

    def header(sheet: Any) -> list[str]:
        rows = ([str(value) for value in row if value != ""] for row in islice(sheet.iter_rows(), _TOP_ROWS))
        return max(filter(None, rows), key=usual, default=[])

    def usual(cells: list[str]) -> int:
        return min(2, sum(names.is_usual(cell) or bool(names.header_language(cell)) for cell in cells))

    main = max(sheets, key=lambda sheet: (usual(header(sheet)), sheet.height))
    alike = [f"'{path}#{sheet.name}'" for sheet in sheets if header(sheet) == header(main) and sheet.height > 1]
    if len(alike) > 1:
        raise HeedfulError(f"{path} has several sheets with the same columns. Name those to read: {' '.join(alike)}.")
    return main


def _send(path: str, wanted: str) -> None:
    from python_calamine import CalamineError, PasswordError

    with suppress(ImportError, ValueError, OSError):  # there is no such cap here, or a lower one already
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    end = None
    try:
        for message in _messages(path, wanted):
            pickle.dump(message, sys.stdout.buffer)
    except HeedfulError as error:
        end = error
    except PasswordError:
        end = HeedfulError(f"{path} is protected by a password. Save a copy without one.")
    except CalamineError as error:
        end = HeedfulError(f"{path} cannot be read as a workbook: {error}.")
    pickle.dump(end, sys.stdout.buffer)


if __name__ == "__main__":
    _send(*sys.argv[1:])
