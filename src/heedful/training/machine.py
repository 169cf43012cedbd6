"""Fitting a run to the machine: its number format, its likely speed, its clock, its allocator and its signals."""

import ctypes
import mmap
import platform
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from heedful.inference.precision import check_precision
from heedful.kernels.compiler import compile_seconds

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_MOST_WASTE = 400 << 20
_IS_GLIBC = platform.libc_ver()[0] == "glibc"


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it; emulated, it is slower than float32."""
    check_precision(precision)
    if precision in ("float32", "bfloat16"):
        return getattr(torch, precision)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    able = torch.cpu.get_capabilities()
    return (
        torch.bfloat16 if device.type == "cpu" and (able.get("avx512_bf16") or able.get("amx_bf16")) else torch.float32
    )


def nominal_speed(dtype: torch.dtype, device: torch.device) -> float:
    """Parameters times tokens trained per second. A rule rather than a timing, so that sizes are repeatable."""
    if device.type != "cpu":
        return 2e12
    per_core = 4.5e10 if dtype == torch.bfloat16 else 2e10
    return 2 * per_core * (torch.get_num_threads() / 2) ** 0.75


def clock() -> float:
    """Seconds, as a run counts them: compiling kernels, which a machine does only once, takes none."""
    return time.monotonic() - sum(compile_seconds)


@contextmanager
def reused_memory() -> Iterator[None]:
    """Make glibc keep freed tensors' pages. Otherwise every step spends much of its time on page faults."""
    if not _IS_GLIBC:
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 27)
        libc.malloc_trim(0)


class Heap:
    """Small, lasting objects split the freed blocks that `reused_memory` keeps, so the heap fills with holes."""

    def __init__(self) -> None:
        self._needed: int | None = None

    def tidy(self) -> None:
        """After each step: once memory is well past what one step needed, the holes go back to the system."""
        if not _IS_GLIBC:
            return
        resident = int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
        if self._needed is None:
            self._needed = resident
        elif resident > self._needed + _MOST_WASTE:
            ctypes.CDLL(None).malloc_trim(0)
            self._needed = None


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the run can stop between two steps. A second Ctrl-C acts as usual.

    A second SIGTERM does not: a scheduler sends one to every process, and torchrun then passes on its own.
    """
    received: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if main}

    def collect(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, usual[signal.SIGINT])

    for number in usual:
        signal.signal(number, collect)
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
