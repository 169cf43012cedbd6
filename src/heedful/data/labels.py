"""A text's labels: one, or several as a list, as a cell such as `a|b`, or as fastText has them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from heedful.data.cells import Cell, cell_of
from heedful.data.examples import Dataset, Labelled
from heedful.data.records import list_in
from heedful.data.spool import Spool

Marked = tuple[int, str, str | tuple[str, ...]]  # a line, its text, and a cell or a list of labels

MAX_LABELS = 1_000_000
_SEPARATORS = "|;#,"  # doccano writes a#b
_LEAST_COMMA_CELLS = 3
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S++)")


def labels_in(cell: str) -> str | tuple[str, ...] | None:
    """A list's labels, or the cell as it stands. None if it is a list of something else."""
    listed = cell.value if isinstance(cell, Cell) else list_in(cell) if cell.endswith(("]", "}")) else None
    if not isinstance(listed, list):
        return cell.strip()
    found = tuple(cell_of(value).strip() for value in listed if isinstance(value, str | int | float))
    nameless = len(set(found)) < len(found) and set(found) <= {"0", "1"}
    return None if nameless or len(found) < len(listed) else found


def add_labelled(dataset: Dataset[Labelled], name: str, rows: Iterable[Marked], several: bool = False) -> None:
    """Whether `a|b` is two labels, and whether a text may have none, takes all the rows to tell.

    `several` says that the header already suggests so.
    """
    kept: Spool[Marked] = Spool()
    cells: set[str | tuple[str, ...]] = set()
    for row in rows:
        kept.append(row)
        if len(cells) < MAX_LABELS:
            cells.add(row[2])
    plain = [cell for cell in cells if isinstance(cell, str)]
    separator = next((mark for mark in _SEPARATORS if _separates(mark, plain, several)), None)
    if separator:
        dataset.notes.append(f"{name}: took {separator!r} to separate several labels in one cell")
    elif doubtful := min((cell for cell in plain if _may_be_several(cell, cells)), default=None):
        dataset.notes.append(f"{name}: {doubtful!r} is one label; to mean several, write a|b in a column named labels")

    @lru_cache(maxsize=1 << 16)
    def label_of(cell: str | tuple[str, ...]) -> str | tuple[str, ...]:
        parts = cell if isinstance(cell, tuple) else cell.split(separator) if separator else [cell]
        found = sorted({unicodedata.normalize("NFC", part.strip()) for part in parts} - {""})
        return found[0] if len(found) == 1 else tuple(found)

    multi = any(isinstance(label := label_of(cell), tuple) and label for cell in cells)
    bare = 0
    for line, text, cell in kept:
        if (label := label_of(cell)) or multi or (several and cell == ()):
            dataset.examples.append(Labelled(text, label))
            bare += not label
        else:
            dataset.leave_out(name, line, "the label is empty")
    if multi or bare:
        dataset.notes.append(f"{name}: a text may have several labels" + (f", and {bare:,} have none" if bare else ""))


def _separates(mark: str, cells: Sequence[str], several: bool) -> bool:
    """In `a|b` beside `b` and `b|c` the parts trade places, which those of `Sport|Tennis` or `Paris, France` do not."""
    split = [[part.strip() for part in cell.split(mark)] for cell in cells]
    joined = [parts for parts in split if len(parts) > 1 and all(parts)]
    if not joined or (several and mark in "|;"):
        return bool(joined)
    leading, later = {parts[0] for parts in split}, {part for parts in joined for part in parts[1:]}
    if mark == ",":  # names hold commas, so every part must also occur in other company
        uses = Counter(part for parts in split for part in set(parts))
        if len(joined) < _LEAST_COMMA_CELLS or any(uses[part] < 2 for parts in joined for part in parts):
            return False
    return len(later & leading) * 2 > len(later)


def _may_be_several(cell: str, cells: Collection[object]) -> bool:
    parts = re.split("[|;,]", cell)
    return len(parts) > 1 and ("|" in cell or any(part.strip() in cells for part in parts))


def is_fasttext(head: Sequence[str]) -> bool:
    """Whether most lines have a label that is a word of its own, unlike the cell in `__label__a,some text`."""
    found = [_FASTTEXT_LABEL.search(line) for line in head if line.strip()]
    return sum(bool(match and not re.search("[,;]", match[1])) for match in found) * 2 > len(found)


def fasttext_rows(dataset: Dataset[Labelled], name: str, lines: Iterable[str]) -> Iterator[Marked]:
    for number, line in enumerate(lines, 1):
        parts = _FASTTEXT_LABEL.split(line)
        if text := " ".join(filter(None, map(str.strip, parts[::2]))).removeprefix(", "):
            yield number, text, tuple(parts[1::2])
        elif line.strip():
            dataset.leave_out(name, number, "the text is empty")
