"""Refuse work that cannot fit in memory before any of it is allocated."""

from contextlib import suppress
from pathlib import Path

from bdi_pomdp.common.errors import InputError

# Below this, asking the system costs more than the work.
_ALWAYS_FITS = 2**26
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    """Bytes that this process may still take, within its container's and its own limits."""
    import psutil

    limits = [psutil.virtual_memory().available]
    process = psutil.Process()
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return max(0, min(limits))


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise `InputError` unless `needed` bytes are free."""
    if needed > _ALWAYS_FITS and needed > (free := available_memory()):
        cause = f"{what} needs {needed / 1e9:,.1f} GB of memory, but {free / 1e9:,.1f} GB is free"
        raise InputError(cause, remedies=[remedy])
