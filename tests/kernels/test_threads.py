import math

import pytest
import torch

from heedful.errors import HeedfulError
from heedful.kernels import threads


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
def test_quota(tmp_path, files, cores):
    for name, text in (files | {"membership": "0::/pod/app"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads.cpu_quota(tmp_path, tmp_path / "membership") == cores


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
