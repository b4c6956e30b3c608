"""Spread kernels that release the GIL over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from bdi_pomdp.common.arguments import whole_number

MAX_JOBS = 1024

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None = None) -> int:
    """The threads to use: as asked, else NUMBA_NUM_THREADS, else every core we may run on."""
    if threads is not None:
        return whole_number("threads", threads)
    if (setting := os.environ.get("NUMBA_NUM_THREADS", "")).isdigit():
        return max(1, int(setting))
    import joblib  # It is slow to import, and it knows containers' quotas.

    return int(joblib.cpu_count())


def checked_jobs(jobs: int | None) -> int | None:
    return None if jobs is None else whole_number("jobs", jobs, 1, MAX_JOBS)


def map_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    """`map` on a pool. Ctrl-C waits only for the items under way, so keep each one short."""
    if threads == 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
