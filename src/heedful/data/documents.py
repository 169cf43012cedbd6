"""Whole files as texts: to learn to continue, or to classify by the folder that each is in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heedful.data.examples import Dataset, Document, Labelled
from heedful.data.files import files_below, read_text, text_blocks
from heedful.errors import HeedfulError

DOCUMENT_CHARACTERS = 1 << 24


def add_document(dataset: Dataset[Document], path: Path) -> None:
    """A file is one document. A very long one is several, so that it need not fit in memory."""
    pieces: list[str] = []
    size = 0
    for block in text_blocks(path, dataset.notes):
        if size > DOCUMENT_CHARACTERS:
            dataset.examples.append(Document("".join(pieces)))
            pieces, size = [], 0
        pieces.append(block)
        size += len(block)
    if any(map(str.strip, pieces)):
        dataset.examples.append(Document("".join(pieces)))


def add_classes(dataset: Dataset[Labelled], folder: Path) -> None:
    """`spam/1.txt` has the label `spam`."""
    dataset.notes.append(f"{folder}: each file is one text, and its label is the name of its folder")
    for path in files_below(folder):
        with skipping_unreadable(dataset, path):
            if path.parent == folder:
                raise HeedfulError("is not in a folder named for its label")
            if not (text := read_text(path, dataset.notes).strip()):
                raise HeedfulError("is empty")
            dataset.examples.append(Labelled(text, shown_name(path.parent.relative_to(folder))))


@contextmanager
def skipping_unreadable(dataset: Dataset[Any], path: Path) -> Iterator[None]:
    """In a folder, a file that cannot be read is a problem and not an error."""
    try:
        yield
    except HeedfulError as error:
        dataset.leave_out(shown_name(path), 1, str(error).removeprefix(str(path)).lstrip(":, "))


def shown_name(path: Path) -> str:
    """A path that can be written as UTF-8, whatever bytes its name holds."""
    return path.as_posix().encode(errors="backslashreplace").decode()
