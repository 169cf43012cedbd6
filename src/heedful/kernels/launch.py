"""Run one native function on several threads, using torch's own OpenMP pool so that the two never compete."""

import ctypes
import functools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from heedful.kernels.crowding import Crowding
from heedful.kernels.threads import usable_cores

_Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# GNU's and LLVM's OpenMP libraries both have this entry point.
_openmp = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _openmp is not None:
    _openmp.argtypes, _openmp.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None

_yield = ctypes.CDLL("kernel32").SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield
YIELD_ADDRESS = ctypes.cast(_yield, ctypes.c_void_p).value or 0

# Compiling or running a program. One run uses all the cores, so callers lose nothing by taking turns.
turn = threading.RLock()
_crowding = Crowding()


def launch(function: int, argument: int, threads: int) -> None:
    """Call `function(argument)` on at most `threads` threads, this one included, without the GIL."""
    start = time.perf_counter()
    if (threads := _crowding.allowed(threads, start)) > 1 and _openmp is not None:
        _openmp(function, argument, threads, 0)
        _crowding.record(threads, start, time.perf_counter())
        return
    helpers = [_python_pool().submit(_Function(function), argument) for _ in range(threads - 1)]
    _Function(function)(argument)
    for helper in helpers:
        helper.result()


@functools.cache
def _python_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores(), "heedful-kernels")


def _after_fork_in_child() -> None:
    global _openmp
    _openmp = None  # GNU OpenMP would wait for ever for threads that a child does not inherit
    torch.set_num_threads(1)
    _python_pool.cache_clear()
    turn.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=turn.acquire, after_in_parent=turn.release, after_in_child=_after_fork_in_child)
