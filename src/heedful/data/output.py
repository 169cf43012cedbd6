"""Output files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from heedful.errors import HeedfulError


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
    draft = final.with_name(f".{final.name[:40]}.{secrets.token_hex(4)}.part")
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
