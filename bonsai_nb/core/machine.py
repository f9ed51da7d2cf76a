"""How much of this machine is ours to use."""

import math
import os
from pathlib import Path

_CONTROL_GROUP = Path("/sys/fs/cgroup")


def cores(control_group: Path = _CONTROL_GROUP) -> int:
    """A container or `taskset` may allow far fewer than the machine has."""
    has_affinity = hasattr(os, "sched_getaffinity")
    allowed = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return min(allowed, _quota(control_group) or allowed)


def _quota(control_group: Path) -> int | None:
    """What `docker --cpus` and Kubernetes set, in the files of either version of cgroups."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            text = " ".join((control_group / name).read_text("ascii") for name in names)
            share, period = map(int, text.split())
        except (OSError, ValueError):  # no such file, or "max"
            continue
        if share > 0:
            return math.ceil(share / period)
    return None
