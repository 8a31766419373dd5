"""How many CPUs the process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

_MEMBERSHIP, _GROUPS = "/proc/self/cgroup", "/sys/fs/cgroup"


def _words(path: str) -> list[str]:
    with open(path) as file:
        return file.read().split()


def _quotas() -> Iterator[float]:
    """The CPUs' worth of time that Linux grants each control group that the process is in."""
    for line in _words(_MEMBERSHIP):
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = path.split("/")
        # Every ancestor limits it too, and a container sees its own group as the root.
        for depth in range(1, len(parts) + 1):
            folder = "/".join([_GROUPS, controllers, *parts[:depth]])
            with suppress(OSError, ValueError):  # no such group, or "max"
                time, period = (int(word) for name in files for word in _words(f"{folder}/{name}"))
                if time > 0:
                    yield time / period


def usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    usable = count or 1
    with suppress(OSError, ValueError):
        for quota in _quotas():
            usable = min(usable, math.ceil(quota))
    return usable
