"""How many threads to use. Torch and the kernels share one pool, so there is one number."""

import functools
import math
import os
from pathlib import Path

import torch

from heedful.errors import HeedfulError

GROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_TORCH_DEFAULT = torch.get_num_threads()  # physical cores, or OMP_NUM_THREADS


def cpu_quota() -> float:
    """The tightest CPU quota, in cores, of this process's control group and its ancestors."""
    groups = {Path()}
    for line in _read(MEMBERSHIP).splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        groups |= {group, *group.parents}
    quota = math.inf
    for group in groups:
        version2 = _read(GROUPS / group / "cpu.max").split()
        version1 = [_read(GROUPS / "cpu" / group / name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
        allowed, period = version2 or version1
        if allowed.isdigit():  # no limit is written as "max" or "-1"
            quota = min(quota, int(allowed) / int(period))
    return quota


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


@functools.cache
def usable_cores() -> int:
    """The cores that this process may keep busy, given its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(cores, cpu_quota())))


def set_threads(count: int | None = None) -> int:
    """Use `count` threads in torch and in the kernels, or one for each usable physical core. Returns the number."""
    if count is not None and count < 1:
        raise HeedfulError(f"The number of threads must be at least 1, not {count}.")
    torch.set_num_threads(count or min(_TORCH_DEFAULT, usable_cores()))
    return torch.get_num_threads()


def thread_count() -> int:
    """The threads that a kernel runs on: torch's, but no more than there are cores."""
    return min(torch.get_num_threads(), usable_cores())
