"""Temporary files for what does not fit in memory."""

import mmap
import os
import tempfile
import weakref

from heedful.errors import HeedfulError

_ON_DISK = "/var/tmp"  # many systems keep /tmp in memory


class Spill:
    """A file that only grows. It has no name, so the system frees its space however the process ends."""

    def __init__(self) -> None:
        usable = "TMPDIR" not in os.environ and os.access(_ON_DISK, os.W_OK)
        self.folder, self.size = _ON_DISK if usable else tempfile.gettempdir(), 0
        try:
            self._file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._refusal(error) from error
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes | memoryview) -> range:
        """Returns the place of the data in the file."""
        rest, start = memoryview(data).cast("B"), self.size
        try:
            self._file.seek(start)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise self._refusal(error) from error
        self.size = self._file.tell()
        return range(start, self.size)

    def read(self, place: range) -> bytes:
        self._file.seek(place.start)
        return self._file.read(len(place))

    def mapped(self) -> mmap.mmap:
        """All that was written, in pages that the system loads and drops as it sees fit."""
        return mmap.mmap(self._file.fileno(), self.size)

    def _refusal(self, error: OSError) -> HeedfulError:
        return HeedfulError(
            f"Data this large needs temporary files, but writing to {self.folder} failed: {error.strerror}. "
            "Set TMPDIR to a folder on a disk with more room."
        )
