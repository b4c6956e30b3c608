"""Lend numba's thread pool to one sweep at a time.

Sweeps are too short for a pool of Python threads. Of numba's own pools, one aborts if two threads
enter it, and another if a forked child does. Whoever cannot have the pool works alone, and gets the
same result.
"""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

# With fewer entries than this, waking the threads costs more than they save.
LEAST_WORK = 150_000

_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


def spread(
    twins: tuple[Callable[..., Result], Callable[..., Result]],
    arguments: tuple[object, ...],
    count: int,
    work: int,
    threads: int,
) -> Result:
    """`serial(*arguments, 0, count)`, or its twin on threads, `parallel(*arguments, count)`."""
    serial, parallel = twins
    if threads == 1 or work < LEAST_WORK:
        return serial(*arguments, 0, count)
    import numba

    threads = min(threads, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads == 1 or not _pool.acquire(blocking=False):
        return serial(*arguments, 0, count)
    previous = numba.get_num_threads()
    try:
        numba.set_num_threads(threads)
        return parallel(*arguments, count)
    finally:
        numba.set_num_threads(previous)
        _pool.release()
