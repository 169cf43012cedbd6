"""Memory for weights and working buffers."""

import contextlib
import ctypes
import mmap
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

HUGE_PAGE = 2 << 20
RESERVED_BYTES = 768 << 20  # more than a scheduler ever caches, so a store is seldom copied

_spare: deque[NDArray[np.uint8]] = deque(maxlen=2)


def allocate(size: int) -> NDArray[np.uint8]:
    """Zeroed and page-aligned bytes, in huge pages where the system has them: streaming then rarely misses the TLB."""
    slack = HUGE_PAGE if size >= HUGE_PAGE else 0
    pages = mmap.mmap(-1, max(size, 1) + slack, access=mmap.ACCESS_COPY)  # private, so a forked child has its own
    block = np.frombuffer(pages, np.uint8)
    start = -block.ctypes.data % slack if slack else 0
    with contextlib.suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE, start, size - size % HUGE_PAGE)  # a last huge page would be partly wasted
    return block[start : start + size]


def reserve(rows: int, width: int) -> NDArray[np.float16]:
    """At least `rows` rows with any content, and usually many more, which cost nothing until they are written.

    The block is lent again once the array is gone, because fresh pages take longer to get than to fill.
    """
    size = 2 * rows * width
    if size > RESERVED_BYTES:
        return np.ndarray((2 * rows, width), np.float16, allocate(2 * size))
    try:
        block = _spare.pop()
    except IndexError:
        block = allocate(RESERVED_BYTES)
    array: NDArray[np.float16] = np.ndarray((len(block) // (2 * width), width), np.float16, block)
    weakref.finalize(array, _spare.append, block)
    return array


def release_freed_memory() -> None:
    """After work that will not come again, since glibc keeps all that lies below a live block."""
    _spare.clear()
    with contextlib.suppress(AttributeError, TypeError):  # other C libraries
        ctypes.CDLL(None).malloc_trim(0)


def reuse_freed_arrays() -> None:
    """Have glibc keep freed arrays of a few megabytes, instead of faulting their pages in again for every batch.

    Its thresholds follow the largest block, up to 32 MiB, that was ever freed. This one is never touched.
    """
    np.empty(24 << 20, np.uint8)
