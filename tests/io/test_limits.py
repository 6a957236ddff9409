import os
from pathlib import Path

import pytest

from ensmix.io.machine import memory_limit, usable_cores

VERSION_2 = {
    "proc/self/cgroup": "0::/slurm/job_7/step_0\n",
    "sys/fs/cgroup/slurm/memory.max": "9000\n",
    "sys/fs/cgroup/slurm/job_7/memory.max": "4000\n",
    "sys/fs/cgroup/slurm/job_7/cpu.max": "250000 100000\n",
    "sys/fs/cgroup/slurm/job_7/step_0/memory.max": "max\n",
    "sys/fs/cgroup/slurm/job_7/step_0/cpu.max": "max 100000\n",
    "sys/fs/cgroup/slurm/job_8/memory.max": "10\n",
}
VERSION_1 = {
    "proc/self/cgroup": "5:memory:/slurm/job_7\n4:cpu,cpuacct:/slurm\n1:name=systemd:/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
    "sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes": "4000\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
    "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/cpu,cpuacct/slurm/cpu.cfs_quota_us": "150000\n",
    "sys/fs/cgroup/cpu,cpuacct/slurm/cpu.cfs_period_us": "50000\n",
}
# It sees its own group at the root, whatever that is called outside.
CONTAINER = {"proc/self/cgroup": "0::/docker/abc\n", "sys/fs/cgroup/memory.max": "4000\n"}


@pytest.mark.parametrize(
    ("files", "memory", "cores"),
    [(VERSION_2, 4000, 3), (VERSION_1, 4000, 3), (CONTAINER, 4000, 5), ({}, None, 5)],
)
def test_the_tightest_limit_of_a_job_holds(files, memory, cores, tmp_path, monkeypatch):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(5)), raising=False)
    assert (memory_limit(tmp_path), usable_cores(tmp_path)) == (memory, cores)
