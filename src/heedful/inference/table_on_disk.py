"""An embedding table that holds in memory only the rows that have been used."""

import mmap
import threading
import weakref
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from heedful.blocks.layout import Integers
from heedful.errors import HeedfulError

ROWS_PER_MAPPING = 16


class TableOnDisk(nn.Module):
    """Reads raw float32 rows. A lasting mapping would keep each row's neighbours too, and soon the whole table."""

    def __init__(self, path: Path, rows: int, width: int) -> None:
        super().__init__()
        if path.stat().st_size != 4 * rows * width:
            raise HeedfulError(f"{path} is damaged")
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._rows = np.ndarray((rows, width), np.float32, mmap.mmap(-1, 4 * rows * width, access=mmap.ACCESS_COPY))
        self._places = np.full(rows, -1)  # rows are kept in order of first use, so the unused memory is never touched
        self._count = 0
        self._lock = threading.Lock()

    def forward(self, ids: Integers) -> Tensor:
        places = self._places[ids]
        if places.min(initial=0) < 0:
            self._fetch(ids)
            places = self._places[ids]
        return torch.from_numpy(self._rows[places])

    def _fetch(self, ids: Integers) -> None:
        with self._lock:
            missing = sorted(set(ids[self._places[ids] < 0].tolist()))
            for start in range(0, len(missing), ROWS_PER_MAPPING):
                tokens = missing[start : start + ROWS_PER_MAPPING]
                places = np.arange(self._count, self._count + len(tokens))
                with mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
                    self._rows[places] = np.ndarray(self._rows.shape, np.float32, pages)[tokens]
                self._places[tokens], self._count = places, self._count + len(tokens)
