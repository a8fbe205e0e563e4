"""The CPUs and memory that this job may use: the least of the machine's, its cgroups'
and SLURM's.
"""

import ctypes
import math
import os
from collections.abc import Iterator
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")
MEGABYTE = 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def available_cpus() -> int:
    limits: list[float] = [
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1
    ]
    limits += _environment_numbers("SLURM_CPUS_PER_TASK") or _environment_numbers(
        "SLURM_CPUS_ON_NODE"
    )
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us")
            + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(quota) == 2:  # "max" and -1, which mean no limit, leave the period alone
            limits.append(quota[0] / quota[1])
    return max(1, math.floor(min(limits)))


def available_memory_mb() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // MEGABYTE]
    limits += _environment_numbers("SLURM_MEM_PER_NODE")
    limits += [
        each * available_cpus() for each in _environment_numbers("SLURM_MEM_PER_CPU")
    ]
    for folder in _cgroup_folders("memory"):
        limits += [
            size // MEGABYTE
            for name in ("memory.max", "memory.limit_in_bytes")
            for size in _numbers(folder / name)
        ]
    return min(limits)


def limit_threads(count: int) -> None:
    """Size the numerical libraries' thread pools.

    They read this when first imported.
    """
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    # A limit that the user set for one library holds for all.
    given = [number for name in names for number in _environment_numbers(name)]
    os.environ.update(dict.fromkeys(names, str(min([count, *given]))))
    # Idle threads spin by default. On a shared node, or beside another library's pool,
    # they then hold the cores that the others wait for.
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")


def keep_freed_memory() -> None:
    """By default glibc hands each large array back to the system, and a batch's arrays
    then cost more to fault in than to compute.
    """
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, 32 * MEGABYTE)
        set_option(_M_TRIM_THRESHOLD, 256 * MEGABYTE)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's cgroup and its ancestors, since any of them may hold the limit
    (cgroups v1 and v2).
    """
    for line in _text(OWN_CGROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (
                CGROUP_ROOT / controllers / folder for folder in (own, *own.parents)
            )


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _environment_numbers(name: str) -> list[int]:
    value = os.environ.get(name, "")
    return [int(value)] if value.isdigit() and int(value) > 0 else []
