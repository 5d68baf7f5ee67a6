"""How much memory this process and its children may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit(processes: int = 1) -> int:
    """In bytes, for that many together: the least of the computer's, a container's, a job's and ulimit's."""
    import psutil

    limits = [psutil.virtual_memory().total, *_of_cgroups(), *_of_slurm()]
    if sys.platform != "win32":
        import resource

        limits.append(processes * resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def _of_cgroups() -> Iterator[int]:
    """A job's limit may be on any group above its own."""
    for line in _MEMBERSHIP.read_text("utf-8").splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in ("", "memory"):
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                file = (
                    _CGROUPS / controller / group / ("memory.limit_in_bytes" if controller else "memory.max")
                )
                with suppress(OSError, ValueError):  # absent, or "max"
                    yield int(file.read_text("ascii"))


def _of_slurm() -> Iterator[int]:
    """Some sites hold jobs to it without cgroups."""
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}", 0)) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    yield (per_node or per_cpu * cpus) * 2**20
