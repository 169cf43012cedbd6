"""An embedding table that holds in memory only the rows that have lately been used."""

import os
import threading
import weakref
from functools import lru_cache, partial
from io import FileIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError

KEPT_BYTES = 1 << 20
_seeking = threading.Lock()


class TableOnDisk(nn.Module):
    """Reads raw float32 rows. A mapping would keep each row's neighbours too, and soon the whole table."""

    def __init__(self, path: Path, rows: int, width: int) -> None:
        super().__init__()
        if path.stat().st_size != 4 * rows * width:
            raise HeedfulError(f"{path} is damaged")
        file, self._width = FileIO(path), width
        weakref.finalize(self, file.close)
        self._row = lru_cache(KEPT_BYTES // (4 * width))(partial(_read_row, file, 4 * width))

    def forward(self, ids: Integers) -> Tensor:
        joined = bytearray().join(map(self._row, ids.tolist()))
        return torch.from_numpy(np.frombuffer(joined, np.float32).reshape(len(ids), self._width))


def _read_row(file: FileIO, size: int, row: int) -> bytes:
    if hasattr(os, "pread"):  # a forked child shares the file's position, so that must not be used
        return os.pread(file.fileno(), size, row * size)
    with _seeking:
        file.seek(row * size)
        return file.read(size)
