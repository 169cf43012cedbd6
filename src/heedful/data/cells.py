"""The cells of a table. All are text, whatever the file held."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

Row = tuple[int, list[str]]  # the line that it starts on, and its cells


class Cell(str):
    """The text of a number, a date or a list, which remembers what it was."""

    value: Any

    def __new__(cls, text: str, value: Any = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value = value
        return cell


def cell_of(value: object) -> str:
    """A JSON or Python value as a cell. None and NaN have no text, and a list of one is its element."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple):
        return Cell(cell_of(value[0]) if len(value) == 1 else json.dumps(value, default=str), list(value))
    if value is None or isinstance(value, Mapping | bytes) or (value != value) is not False:  # pandas.NA
        return Cell("")
    # pandas and spreadsheets turn whole numbers into floats.
    return Cell(str(int(value) if isinstance(value, float) and value.is_integer() else value), value)


def text_of(cell: str) -> str:
    """A cell as a text to read, which a list of several values is not."""
    return "" if isinstance(cell, Cell) and isinstance(cell.value, list) and len(cell.value) != 1 else str(cell)


def is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).isdecimal()


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))


def column_values(rows: Iterable[Row], column: int) -> list[str]:
    """A column's cells, stripped, less the empty ones."""
    return [value for _, cells in rows if column < len(cells) and (value := cells[column].strip())]
