import math

import pytest
import torch

from heedful.errors import HeedfulError
from heedful.kernels import threads
from heedful.kernels.crowding import Crowding


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu.max": "200000 100000"}, 2),
        ({"pod/cpu.max": "150000 100000", "pod/app/cpu.max": "400000 100000"}, 1.5),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_quota(tmp_path, monkeypatch, files, cores):
    for name, text in (files | {"membership": "0::/pod/app"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "GROUPS", tmp_path)
    monkeypatch.setattr(threads, "MEMBERSHIP", tmp_path / "membership")
    assert threads.cpu_quota() == cores


@pytest.mark.parametrize(("quota", "cores"), [(2, 2), (0.5, 1), (math.inf, 64)])
def test_a_container_on_a_large_host(monkeypatch, quota, cores):
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert threads.usable_cores.__wrapped__() == cores


def test_setting_threads():
    before = torch.get_num_threads()
    assert threads.set_threads(1) == torch.get_num_threads() == 1
    assert threads.set_threads(None) <= threads.usable_cores()
    with pytest.raises(HeedfulError, match="at least 1"):
        threads.set_threads(0)
    torch.set_num_threads(before)


def share_of_time_on_all_threads(monkeypatch, cores_received):
    """Ten simulated seconds of runs that ask for four threads."""
    now = used = on_all = 0.0
    monkeypatch.setattr("heedful.kernels.crowding.process_time", lambda: used)
    crowding = Crowding()
    while now < 10:
        count = crowding.allowed(4, now)
        now, used, on_all = now + 0.01, used + 0.01 * min(count, cores_received(now)), on_all + 0.001 * (count == 4)
        if count == 4:
            crowding.record(count, now - 0.01, now)
    return on_all


def test_threads_retreat_from_busy_cores_and_come_back(monkeypatch):
    assert share_of_time_on_all_threads(monkeypatch, lambda now: 4) > 0.99
    assert share_of_time_on_all_threads(monkeypatch, lambda now: 2) < 0.1
    assert share_of_time_on_all_threads(monkeypatch, lambda now: 2 if now < 1 else 4) > 0.8
