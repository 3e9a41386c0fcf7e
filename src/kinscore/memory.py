"""How much memory this process may use, and handing what it has freed back to the system."""

import ctypes
import gc
import platform
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil
import pyarrow as pa

_LARGE = 500_000
# By the controller that /proc/self/cgroup names: its folder, and the file of the limit. Version 2 names none.
_CGROUPS = {"": ("sys/fs/cgroup", "memory.max"), "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes")}


class Allowance(NamedTuple):
    """Bytes that a process may hold in all, and what sets that limit."""

    size: int
    source: str


def allowance(root: Path = Path("/")) -> Allowance:
    """Return the tightest limit. What other processes hold is left out, as it will have changed within minutes."""
    limits = [Allowance(psutil.virtual_memory().total + psutil.swap_memory().total, "this machine has")]
    limits += [Allowance(size, "this container's limit is") for size in _cgroup_limits(root)]
    if space := _address_space():
        # Libraries take addresses that they never fill. Those that allocators have reserved can still hold data.
        unfilled = sum(each.size - each.rss for each in psutil.Process().memory_maps() if ".so" in each.path)
        limits.append(Allowance(space - unfilled, "the limit on address space (ulimit -v) leaves"))
    return min(limits)


def free_memory() -> int:
    """Return what one more library can take. It cannot use the addresses that others have reserved."""
    free: int = allowance().size - psutil.Process().memory_info().rss
    addresses = free_addresses()
    return free if addresses is None else min(free, addresses)


def free_addresses() -> int | None:
    """Return what is left of any limit on address space, once threads and allocators have reserved theirs."""
    space = _address_space()
    return space and space - int(psutil.Process().memory_info().vms)


def _address_space() -> int | None:
    """Only Linux enforces this limit."""
    space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return space if psutil.LINUX and space != resource.RLIM_INFINITY else None


def _cgroup_limits(root: Path) -> Iterator[int]:
    """A limit may be on any group above the process's own, as a pod's is. A container sees only some of them."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = PurePosixPath(path.lstrip("/"))
        for folder, file in (_CGROUPS[name] for name in controllers.split(",") if name in _CGROUPS):
            for group in own, *own.parents:
                # "max" means no limit.
                with suppress(OSError, ValueError):
                    yield int((root / folder / group / file).read_text())


def release_memory(nodes: int) -> None:
    """A graph and its cached weights form a cycle, and the allocators keep what a step has freed on other threads."""
    if nodes < _LARGE:
        return
    gc.collect()
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
