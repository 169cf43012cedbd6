"""Which row of a table, if any, names its columns."""

from collections import Counter
from dataclasses import astuple

from heedful.data import names
from heedful.data.cells import Row, column_values, is_number
from heedful.data.examples import Columns

_HEADER_SEARCH_ROWS = 20
_FEW_ROWS, _MANY_ROWS = 6, 50


def find_header(rows: list[Row], width: int, columns: Columns) -> Row | None:
    """Among the first rows that are not blank, the header. A row that could as well be an example is not one."""
    top = rows[:_HEADER_SEARCH_ROWS]
    chosen = {names.plain_name(name) for name in _typed_names(columns) if not name.strip().isdecimal()}
    for row in top if chosen else ():
        if chosen <= {names.plain_name(part) for cell in row[1] for part in cell.split(",")}:
            return row
    # A title above the table fills one cell; a comment starts with "# ".
    full = [row for row in top if sum(map(_filled, row[1])) >= min(width, 2) and not row[1][0].startswith("# ")]
    for index, row in enumerate(full[:2]):  # the first may only name groups of columns
        if _usual_names(row[1], _below(rows, row)) >= 2 and (index == 0 or sum(map(names.is_usual, row[1])) >= 2):
            return row
    if full and _unlike_rows_below(full[0][1], _below(rows, full[0])):
        return full[0]
    return None


def _typed_names(columns: Columns) -> list[str]:
    choices = [
        item for choice in astuple(columns) for item in (choice if isinstance(choice, list | tuple) else [choice])
    ]
    return [part for choice in choices if isinstance(choice, str) for part in choice.split(",")]


def _below(rows: list[Row], row: Row) -> list[Row]:
    """The later rows, less copies of this one: files joined with `cat` repeat their header."""
    return [(line, cells) for line, cells in rows if line > row[0] and cells != row[1]]


def _filled(cell: str) -> bool:
    return bool(cell.strip())


def _usual_names(cells: list[str], below: list[Row]) -> int:
    """How many cells read as column names. One that recurs in its column is data, such as the label `question`."""
    found = set()
    for column, cell in enumerate(cells):
        roles = ("text", "label", "source", "target")
        usual = names.is_usual(cell) or any(names.rank(cell, role) is not None for role in roles)
        name = names.header_language(cell) or (usual and names.plain_name(cell))
        if name and cell.strip() not in column_values(below, column):
            found.add(name)
    return len(found)


def _unlike_rows_below(cells: list[str], below: list[Row]) -> bool:
    """Whether a first row is a header, though its names are not all usual ones.

    One weak sign is too little: `Title` may be a text to translate, and a label may occur only once.
    """
    columns = [(cell.strip(), column_values(below, column)) for column, cell in enumerate(cells) if _filled(cell)]
    for cell, values in columns:
        if cell in values or is_number(cell) or len(cell.split()) > 3 or cell.endswith((".", "?", "!")):
            return False
    labels = [(cell, values) for cell, values in columns if _all_recur(values)]
    if any(values and all(map(is_number, values)) for _, values in columns):
        return True
    if sum(_are_flags(values) and not _are_flags([cell]) for cell, values in columns) >= 2:
        return True
    if any(_shape(cell) not in map(_shape, set(values)) for cell, values in labels):
        return True
    short = any(_is_shorter(cell, values) for cell, values in columns)
    if any(map(names.is_usual, cells)):
        return short or bool(labels) or len(columns) == 1
    return bool(labels) and _reads_as_names(cells) and (short or len(below) >= _MANY_ROWS)


def _are_flags(values: list[str]) -> bool:
    return bool(values) and all(value.casefold() in names.FLAGS for value in values)


def _all_recur(values: list[str]) -> bool:
    return len(values) >= _FEW_ROWS and min(Counter(values).values()) > 1


def _shape(cell: str) -> tuple[bool, bool]:
    return cell[0].isupper(), cell.isupper()


def _is_shorter(cell: str, values: list[str]) -> bool:
    words = len(cell.split())
    return sum(len(value.split()) > words for value in values) >= 0.9 * len(values)


def _reads_as_names(cells: list[str]) -> bool:
    """`Beschwerde`, `Assigned Unit` and `customer complaint` do; `Thanks a lot` does not."""
    return any(map(names.has_header_word, cells)) or all(len(cell.split()) < 2 or cell.istitle() for cell in cells)
