"""What this process may use."""

import ctypes
import platform
from pathlib import Path

import psutil


def usable_cores() -> int:
    """The least that the machine, the process's affinity and a container's CPU quota allow."""
    from joblib import cpu_count  # Slow to import.

    return int(cpu_count())


def usable_memory() -> int:
    """Bytes that can still be had: the least that the machine, a container's limit and `ulimit` allow."""
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    if hasattr(process, "rlimit"):
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                limits.append(limit - taken)
    for path in _control_group_limits():
        if path.is_file() and (text := path.read_text().strip()).isdigit():
            limits.append(int(text) - used.rss)
    return max(0, min(limits))


def release_memory() -> None:
    """Give back what has been freed. glibc keeps it, where neither a memory map nor another thread can use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _control_group_limits() -> list[Path]:
    """The files in which Linux keeps the memory limits of this process's control group and its parents."""
    membership = Path("/proc/self/cgroup")
    files = []
    for line in membership.read_text().splitlines() if membership.is_file() else []:
        _, controller, group = line.split(":", 2)
        if controller in ("", "memory"):
            name = "memory.limit_in_bytes" if controller else "memory.max"
            folder = Path(group.lstrip("/"))
            files += [Path("/sys/fs/cgroup", controller, parent, name) for parent in (folder, *folder.parents)]
    return files
