"""Memory for weights and working buffers."""

import contextlib
import mmap

import numpy as np
from numpy.typing import NDArray

HUGE_PAGE = 2 << 20


def allocate(size: int) -> NDArray[np.uint8]:
    """Zeroed and page-aligned bytes, in huge pages where the system has them: streaming then rarely misses the TLB."""
    slack = HUGE_PAGE if size >= HUGE_PAGE else 0
    pages = mmap.mmap(-1, max(size, 1) + slack, access=mmap.ACCESS_COPY)  # private, so a forked child has its own
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    block = np.frombuffer(pages, np.uint8)
    start = -block.ctypes.data % slack if slack else 0
    return block[start : start + size]
