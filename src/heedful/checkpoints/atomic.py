"""Replacing several files of a folder as one step, beside files that are not ours.

New files are written to a hidden folder. Renaming that folder is the moment at which they count; they are then moved
into place one by one, and until that is done `current` finds them where they wait.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from heedful.errors import HeedfulError

_UNFINISHED, _FINISHED = ".heedful-writing", ".heedful-written"


def check_destination(path: str | Path, overwrite: bool = False) -> None:
    """Refuse a place that cannot take a model, or that holds something and was not to be overwritten."""
    folder = Path(path)
    try:
        if os.path.lexists(folder) and not folder.is_dir():
            raise HeedfulError(f"{folder} is a file; a model needs a folder, so choose another name")
        if not overwrite and folder.is_dir() and any(entry.name != _UNFINISHED for entry in folder.iterdir()):
            raise HeedfulError(f"{folder} is not empty; choose another folder, or pass --overwrite")
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise HeedfulError(f"cannot write to {folder}: {error.strerror}") from error


def current(folder: Path, name: str) -> Path:
    """Where the newest whole version of a file is."""
    waiting = folder / _FINISHED / name
    return waiting if waiting.exists() else folder / name


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Gives an empty folder. If all goes well, the files written there replace those of the same names in `folder`."""
    is_new, staging = not folder.exists(), folder / _UNFINISHED
    try:
        _move_into_place(folder)
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        yield staging
        for file in staging.iterdir():
            file.chmod(staging.stat().st_mode & 0o666)  # safetensors makes its files private, whatever the umask
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        staging.rename(folder / _FINISHED)
        _move_into_place(folder)
    except (OSError, SafetensorError) as error:
        raise HeedfulError(f"cannot write to {folder}: {getattr(error, 'strerror', None) or error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # it is empty only after a failure
                folder.rmdir()


def _move_into_place(folder: Path) -> None:
    if (finished := folder / _FINISHED).is_dir():
        for file in list(finished.iterdir()):
            file.replace(folder / file.name)
        finished.rmdir()
