"""Output files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from heedful.data.workbooks import WORKBOOK_NAME
from heedful.errors import HeedfulError


def check_not_input(output: Path | None, sources: Iterable[Path | None]) -> None:
    for source in filter(None, sources):
        path = Path(book[1]) if (book := WORKBOOK_NAME.fullmatch(str(source))) else source
        if output and output.is_file() and path.exists() and output.samefile(path):
            raise HeedfulError(f"{output} is the input too. Write the results to another file.")


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A UTF-8 stream that takes the place of `path` only if the block ends without an error."""
    path = Path(path)
    if path.is_dir():
        raise HeedfulError(f"{path} is a folder; name a file to write.")
    if path.exists() and not path.is_file():  # a pipe or a device, which must not be replaced
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    final = path.resolve()  # a link stays a link
    draft = _draft_of(final)
    try:
        stream = draft.open("x", encoding="utf-8", newline="")
    except OSError as error:
        cause = "its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise HeedfulError(f"{path} cannot be written: {cause}.") from None
    try:
        with stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """An empty folder that becomes `path` only if the block ends without an error. Nothing is overwritten."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise HeedfulError(f"{path} already holds something; name a new or empty folder.")
    final = path.resolve()
    draft = _draft_of(final)
    draft.mkdir(parents=True)
    try:
        yield draft
        if final.exists():
            final.rmdir()
        draft.rename(final)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.part")
