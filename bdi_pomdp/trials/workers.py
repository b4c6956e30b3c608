"""Where trials run: on threads, in processes on this machine, or on a Dask cluster.

No worker outlives the caller, even one that is killed, and a worker that dies is one line.
"""

import ctypes
import functools
import logging
import os
import signal
import sys
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import cloudpickle

from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, Note, import_extra
from bdi_pomdp.common.threads import checked_jobs
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.trials.fingerprints import Fingerprint

CONNECT_SECONDS = 5
# A scheduler that is silent for about a minute has gone, though its connection may stay open.
_ASK_SECONDS, _MOST_UNANSWERED = 2, 15
# About what starting worker processes costs. Python jobs run here until they have cost as much.
_START_SECONDS = 1.0
_SET_PARENT_DEATH_SIGNAL = 1

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workload(Generic[Result]):
    """A function to call many times. Bind the world and whatever else is large into it."""

    function: Callable[..., Result]
    name: str
    """For messages: "a worker failed while running {name}"."""
    code: Sequence[object] = ()
    """The user's classes, functions or objects. Their modules are sent along with the function."""
    releases_gil: bool = False
    """Whether threads, which share the function, can run it side by side."""


class Workers(ABC):
    task_seconds: float
    """How long a call should last: long beside its overhead, and short enough to lose."""

    @abstractmethod
    def count(self) -> int:
        """How many calls can run at once."""

    @abstractmethod
    def prepare(self, job: Workload[Result]) -> Callable[..., Future[Result]]:
        """The job's function, made to return at once with a future for `result`."""

    def result(self, job: Workload[Result], future: Future[Result]) -> Result:
        """Wait for a call. Whatever went wrong is an `InputError` of one line."""
        try:
            return future.result()
        except InputError:
            raise
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].partition(". ")[0]
            raise InputError(
                f"a worker failed while running {job.name} ({type(error).__name__}: {reason})"
            ) from error

    def map(self, job: Workload[Result], items: Iterable[object]) -> Iterator[Result]:
        """The function's result for each item, in order. Only a few calls run ahead."""
        submit, running = self.prepare(job), deque[Future[Result]]()
        for item in items:
            running.append(submit(item))
            while running and (running[0].done() or len(running) >= 2 * self.count()):
                yield self.result(job, running.popleft())
        yield from (self.result(job, future) for future in running)


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    """So many of this machine's cores, all by default, or the Dask cluster at an address."""
    jobs = checked_jobs(jobs)
    with ExitStack() as stack:
        yield _Cores(jobs, stack) if scheduler is None else _Cluster(scheduler, stack)


class _Cores(Workers):
    """Threads for compiled code, and joblib's processes for Python once they pay."""

    task_seconds = 0.1

    def __init__(self, jobs: int | None, stack: ExitStack) -> None:
        import joblib

        self._jobs, self._stack = jobs or joblib.cpu_count(), stack
        self._threads = ThreadPoolExecutor(self._jobs)
        stack.callback(self._threads.shutdown, cancel_futures=True)
        self._spent_here = 0.0

    def count(self) -> int:
        return self._jobs

    def prepare(self, job: Workload[Result]) -> Callable[..., Future[Result]]:
        if job.releases_gil and self._jobs > 1:
            return functools.partial(self._threads.submit, _call, job)

        @functools.cache
        def pickled() -> bytes | None:
            try:
                return _pickle(job, "it runs on one core")
            except InputError as error:
                warnings.warn(str(error), Note, stacklevel=1)
                return None

        def submit(*arguments: object) -> Future[Result]:
            if self._jobs > 1 and self._spent_here > _START_SECONDS and (payload := pickled()):
                return _send(self._processes, payload, *arguments)
            began, future = time.perf_counter(), Future[Result]()
            future.set_result(_call(job, *arguments))
            self._spent_here += time.perf_counter() - began
            return future

        return submit

    @functools.cached_property
    def _processes(self) -> Executor:
        from joblib.externals.loky import ProcessPoolExecutor

        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        pool = ProcessPoolExecutor(
            self._jobs, initializer=_follow_parent, initargs=[os.getpid()], env=one_thread
        )
        self._stack.callback(pool.shutdown, kill_workers=True)
        return pool


class _Cluster(Workers):
    """Dask reruns the tasks of a worker that is lost, and takes on workers as they join."""

    task_seconds = 0.5

    def __init__(self, address: str, stack: ExitStack) -> None:
        distributed = import_extra("distributed", "dask")
        # The client logs, with tracebacks, the same failures that it raises.
        for logger in map(logging.getLogger, ("distributed", "distributed.client")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"cannot reach a Dask scheduler at {address!r}; start one with `dask scheduler`, "
                "and give the address that it prints, such as tcp://HOST:8786"
            ) from error
        self._address, self._client = address, client
        stack.callback(self._close)
        self._executor = client.get_executor(pure=False)
        self._threads = sum(client.nthreads().values())
        self._asked, self._unanswered = time.monotonic(), 0
        if not self._threads:
            message = f"no worker has joined yet; waiting for `dask worker {address}`"
            warnings.warn(message, Note, stacklevel=1)

    def count(self) -> int:
        """Also the check on the scheduler: a task that it loses may otherwise never end."""
        if self._client.status == "running" and time.monotonic() - self._asked > _ASK_SECONDS:
            try:
                answer = self._client.nthreads(callback_timeout=_ASK_SECONDS)
                self._threads, self._unanswered = sum(answer.values()), 0
            except (OSError, RuntimeError):
                self._unanswered += 1
            self._asked = time.monotonic()
        if self._client.status != "running" or self._unanswered >= _MOST_UNANSWERED:
            raise self._lost()
        return max(self._threads, 1)

    def prepare(self, job: Workload[Result]) -> Callable[..., Future[Result]]:
        pickled = _pickle(job, "run it without a scheduler")
        # As a task's result it is sent once, and made again if its worker dies. Scattered data
        # would be lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            try:
                payload = self._client.submit(bytes, pickled, pure=False)
            except Exception as error:
                raise self._lost() from error
        return functools.partial(_send, self._executor, payload)

    def result(self, job: Workload[Result], future: Future[Result]) -> Result:
        while not wait([future], timeout=1).done:
            self.count()
        try:
            return super().result(job, future)
        except InputError as error:
            # Dask cancels the tasks under way when it loses its scheduler.
            if isinstance(error.__cause__, CancelledError) or self._client.status != "running":
                raise self._lost() from error
            raise

    def _close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _lost(self) -> InputError:
        cause = f"the Dask scheduler at {self._address} has gone away"
        return InputError(cause, remedies=["start it again, or run without a scheduler"])


def _send(pool: Executor, payload: bytes, *arguments: object) -> Future:
    """Submit a call. A pool that has broken fails it, as it does those under way."""
    try:
        return pool.submit(_call_pickled, VERSION, payload, *arguments)
    except Exception as error:
        (future := Future[None]()).set_exception(error)
        return future


def _pickle(job: Workload[Result], remedy: str) -> bytes:
    """All that a worker with no shared disk needs: tables, maps, and the user's modules."""
    modules = Fingerprint(*job.code).modules
    added = [modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
    with ExitStack() as stack:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(replace(job, code=()))
        except Exception as error:
            message = f"{job.name} cannot be sent to a worker ({error}); {remedy}"
            raise InputError(message) from error


def _call_pickled(version: str, pickled: bytes, *arguments: object) -> object:
    if version != VERSION:
        raise InputError(f"a worker has bdi-pomdp {VERSION}, not {version}; install the same there")
    return _call(cloudpickle.loads(pickled), *arguments)


def _call(job: Workload[Result], *arguments: object) -> Result:
    """Wherever it runs, a job that raises or exits gives the same line."""
    with blamed(job.name):
        return job.function(*arguments)


def die_with_parent() -> None:
    """On Linux, have the system end this process when its parent ends, whatever it is doing."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)


def life_of(pid: int) -> Callable[[], bool]:
    """A test of whether a process still runs. On Windows, an orphan keeps its parent's number."""
    import psutil

    process = psutil.Process(pid)

    def is_alive() -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return is_alive


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while is_alive():
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    is_alive = life_of(parent)
    die_with_parent()
    threading.Thread(target=watch, daemon=True).start()
