"""Lines of CSV or TSV to rows of cells, such that a stray quote never merges two rows."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from heedful.data.cells import Row, is_blank
from heedful.data.spool import Spool

MAX_LINES_IN_ROW = 10_000
# On a tie the earlier wins: prose holds commas far more often than semicolons.
_DELIMITERS = ("\t", " ||| ", ";", ",", "|")
_SNIFFED_LINES, _JUDGED_LINES = 200, 2000
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+"(?![^\t\n])')
_BARE_QUOTE = re.compile(r'[^\t"]"[^\t"]')  # inside a cell and not doubled
_INSIDE_QUOTES = re.compile(r'(?:[^"]++|"")*+')


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    quoted: bool  # False where `"` is plain text, as in most TSV corpora


def sniff(lines: Sequence[str], tabs_expected: bool) -> Dialect:
    """The delimiter that cuts the most lines into the same number of cells."""
    head = lines[:_SNIFFED_LINES]
    if head and (hint := re.fullmatch(r"sep=(.)", head[0])):
        return Dialect(hint[1], True)
    regularity = {mark: _regularity(head, _dialect(mark, head)) for mark in _DELIMITERS}
    delimiter = max(regularity, key=lambda mark: regularity[mark])
    if not regularity[delimiter] or (tabs_expected and regularity["\t"] >= 0.5):
        delimiter = "\t" if tabs_expected else ","
    return _dialect(delimiter, lines)


def _dialect(delimiter: str, lines: Sequence[str]) -> Dialect:
    return Dialect(delimiter, _quotes_cells(lines) if delimiter == "\t" else delimiter != " ||| ")


def split_tabbed_rows(lines: Iterator[str]) -> Iterator[Row]:
    """What quotes mean between tabs is judged around the first one. A bare quote anywhere makes them all plain text."""
    before: deque[str] = deque(maxlen=_SNIFFED_LINES)
    for number, line in enumerate(lines, 1):
        if '"' in line:
            head = [line, *islice(lines, _JUDGED_LINES)]
            quotes = sum(later.count('"') for later in head)
            while quotes % 2 and len(head) < 2 * _JUDGED_LINES and (later := next(lines, None)) is not None:
                head.append(later)  # up to the end of a cell of several lines
                quotes += later.count('"')
            rest: Iterable[str] = chain(head, lines)
            if quoted := _quotes_cells([*before, *head]):
                rest = Spool(rest)
                quoted = not any('"' in later and _BARE_QUOTE.search(later) for later in rest)
            yield from split_rows(rest, Dialect("\t", quoted), number)
            return
        before.append(line)
        yield number, line.split("\t")


def split_rows(lines: Iterable[str], dialect: Dialect, first: int = 1) -> Iterator[Row]:
    """Every row, blank ones too. A line whose quotes are not well-formed CSV is split with its quotes as plain text."""
    delimiter = dialect.delimiter
    numbered = enumerate(lines, first)
    if not dialect.quoted:
        yield from ((number, line.split(delimiter)) for number, line in numbered)
        return
    cell = re.compile(rf' *"((?:[^"]++|"")*+)" *(?={re.escape(delimiter)}|\Z)')
    ahead: deque[tuple[int, str]] = deque()
    while current := (ahead.popleft() if ahead else next(numbered, None)):
        number, line = current
        if '"' not in line:
            yield number, line.split(delimiter)
            continue
        taken: list[tuple[int, str]] = []
        # Of the lines that a stray quote gave back, only the last may reach ahead again, which keeps the time linear.
        further = iter(()) if ahead else _further_lines(numbered, taken)
        cells = _quoted_cells(line, cell, delimiter, further)
        if cells is None:
            ahead.extend(taken)
        yield number, cells or line.split(delimiter)


def join_row(cells: Sequence[str], dialect: Dialect) -> str:
    """One row as text, without its line end."""
    special = (dialect.delimiter, *('\n\r"' if dialect.quoted else "\n"))
    return dialect.delimiter.join(
        '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in special) else cell for cell in cells
    )


def _further_lines(numbered: Iterator[tuple[int, str]], taken: list[tuple[int, str]]) -> Iterator[str]:
    for following in islice(numbered, MAX_LINES_IN_ROW):
        taken.append(following)
        yield following[1]


def _quoted_cells(text: str, cell: re.Pattern[str], delimiter: str, further: Iterator[str]) -> list[str] | None:
    """The cells of a row that starts with `text`; None if a quote opens a cell and nothing rightly closes it.

    The csv module cannot do this: it rejects a lone CR, and cannot give back the lines that a stray quote swallowed.
    """
    cells, at = [], 0
    while at <= len(text):
        end = text.find(delimiter, at)
        plain = text[at:end] if end >= 0 else text[at:]
        if not plain.lstrip(" ").startswith('"'):
            cells.append(plain)
            at += len(plain) + 1
            continue
        if _INSIDE_QUOTES.fullmatch(text, text.index('"', at) + 1):
            pieces = [text[at:]]
            for line in further:
                pieces.append(line)
                if not _INSIDE_QUOTES.fullmatch(line):
                    break
            text, at = "\n".join(pieces), 0
        match = cell.match(text, at)
        if not match:
            return None
        cells.append(match[1].replace('""', '"'))
        at = match.end() + 1
    return cells


def _regularity(lines: Sequence[str], dialect: Dialect) -> float:
    """The share of rows that have the commonest width above one; 0 if the mark looks like prose in a single column."""
    widths = Counter(len(cells) for _, cells in split_rows(lines, dialect) if not is_blank(cells))
    commonest = max((count for width, count in widths.items() if width > 1), default=0)
    return commonest / widths.total() if commonest > widths[1] else 0.0


def _quotes_cells(lines: Sequence[str]) -> bool:
    """Whether tab-separated lines come from a program that quotes cells, as spreadsheets and pandas do."""
    if not any('"' in line for line in lines) or any('"' in line and _BARE_QUOTE.search(line) for line in lines):
        return False
    text = "\n".join(lines)
    quoted = [cell[1:-1] for cell in _QUOTED_TSV_CELL.findall(text)]
    rest = _QUOTED_TSV_CELL.sub("x", text)
    if '"' in rest:
        return False
    if any("\n" in cell for cell in quoted):  # or two stray quotes on rows that are whole as they stand
        return _ragged_lines(rest) < _ragged_lines(text)
    return (
        any('"' in cell or "\t" in cell for cell in quoted)
        or all('"' in line for line in lines if line.strip())
        or (all("," in cell for cell in quoted) and "," not in rest)  # Excel quotes a comma even between tabs
    )


def _ragged_lines(text: str) -> int:
    widths = Counter(line.count("\t") for line in text.split("\n") if line.strip())
    return widths.total() - max(widths.values())
