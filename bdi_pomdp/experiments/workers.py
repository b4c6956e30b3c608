"""Where trials run: on this machine's cores, or on a Dask cluster."""

import functools
import logging
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Protocol

from bdi_pomdp.common.errors import InputError, Note, import_extra
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.experiments.sweeps import tasks
from bdi_pomdp.experiments.sweeps.design import Cell
from bdi_pomdp.experiments.sweeps.fingerprints import Fingerprint
from bdi_pomdp.trials.running import is_compiled

CONNECT_SECONDS = 5
# About what starting worker processes costs. Python trials run here until they have cost as much.
_START_SECONDS = 1.0

# Starts the trials of these seeds, to stop early after so many seconds.
Launch = Callable[[range, float], Future[tasks.Outcome]]


class Workers(Protocol):
    task_seconds: float
    """How long a task should last: long beside its overhead, and short enough to lose."""

    def count(self) -> int: ...

    def prepare(self, cell: Cell) -> Launch: ...


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    with ExitStack() as stack:
        yield _Cores(jobs, stack) if scheduler is None else _Cluster(scheduler, stack)


class _Cores:
    """Threads for the compiled engine, and joblib's processes for Python once they pay."""

    task_seconds = 0.1

    def __init__(self, jobs: int | None, stack: ExitStack) -> None:
        import joblib

        self._jobs, self._stack = jobs or joblib.cpu_count(), stack
        self._threads = ThreadPoolExecutor(self._jobs)
        stack.callback(self._threads.shutdown, cancel_futures=True)
        self._spent_here = 0.0

    def count(self) -> int:
        return self._jobs

    def prepare(self, cell: Cell) -> Launch:
        world, strategy = cell.sweep.build(cell.condition, cell.entrant.agent)
        if is_compiled(world, strategy):
            submit: Any = self._threads.submit if self._jobs > 1 else _run_now
            return functools.partial(submit, tasks.run_compiled, world, strategy)

        @functools.cache
        def packed() -> bytes | None:
            try:
                return _pack(cell, world, strategy)
            except InputError as error:
                message = f"{cell.entrant.label} runs on one core, since {error}"
                warnings.warn(message, Note, stacklevel=1)
                return None

        def launch(seeds: range, seconds: float) -> Future[tasks.Outcome]:
            if self._jobs > 1 and self._spent_here > _START_SECONDS and (payload := packed()):
                return _send(self._processes, payload, seeds, seconds)
            future = _run_now(tasks.run_interpreted, world, strategy, seeds, seconds)
            self._spent_here += future.result().seconds
            return future

        return launch

    @functools.cached_property
    def _processes(self) -> Executor:
        from joblib.externals.loky import ProcessPoolExecutor

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        pool = ProcessPoolExecutor(
            self._jobs, initializer=_serve, initargs=[os.getpid()], env=one_thread
        )
        self._stack.callback(pool.shutdown, kill_workers=True)
        return pool


class _Cluster:
    """Dask reruns the tasks of a worker that is lost, and takes on workers as they join."""

    task_seconds = 0.5

    def __init__(self, address: str, stack: ExitStack) -> None:
        distributed = import_extra("distributed", "dask")
        # The client logs, with tracebacks, the same failures that it raises.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL + 1)
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address!r}; start one with `dask scheduler`, "
                "and give the address that it prints, such as tcp://HOST:8786"
            ) from error
        self._client = stack.enter_context(client)
        self._executor = client.get_executor(pure=False)
        self._counted = -float("inf"), 0
        if not client.nthreads():
            message = f"no worker has joined yet; waiting for `dask worker {address}`"
            warnings.warn(message, Note, stacklevel=1)

    def count(self) -> int:
        if time.monotonic() - self._counted[0] > 2:
            # A scheduler that has gone is reported by the tasks that it leaves undone.
            with suppress(OSError, RuntimeError):
                self._counted = time.monotonic(), sum(self._client.nthreads().values())
        return max(self._counted[1], 1)

    def prepare(self, cell: Cell) -> Launch:
        world, strategy = cell.sweep.build(cell.condition, cell.entrant.agent)
        try:
            packed = _pack(cell, world, strategy)
        except InputError as error:
            raise InputError(f"{cell}: {error}; run it without a scheduler") from error
        # As a task's result it is sent once, and made again if its worker dies. Scattered data
        # would be lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            try:
                payload = self._client.submit(bytes, packed, pure=False)
            except Exception as error:
                raise InputError("the connection to the Dask scheduler was lost") from error
        return functools.partial(_send, self._executor, payload)


def _send(pool: Executor, packed: Any, seeds: range, seconds: float) -> Future[tasks.Outcome]:
    """Submit a task. A pool that has broken fails it, as it does those under way."""
    try:
        return pool.submit(tasks.run_packed, VERSION, packed, seeds, seconds)
    except Exception as error:
        future: Future[tasks.Outcome] = Future()
        future.set_exception(error)
        return future


def _pack(cell: Cell, world: Any, strategy: Any) -> bytes:
    return tasks.pack(
        world, strategy, Fingerprint(type(world), cell.entrant.agent).modules.values()
    )


def _run_now(function: Callable[..., tasks.Outcome], *arguments: Any) -> Future[tasks.Outcome]:
    future: Future[tasks.Outcome] = Future()
    future.set_result(function(*arguments))
    return future


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import psutil

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
