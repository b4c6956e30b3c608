"""Where trials run: on threads, in processes on this machine, or on a Dask cluster.

No worker outlives the caller, even one that is killed, and a worker that dies is one line.
"""

import functools
import logging
import os
import signal
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import cloudpickle

from bdi_pomdp.common.errors import InputError, Note, import_extra
from bdi_pomdp.common.threads import checked_jobs
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.trials.fingerprints import Fingerprint

CONNECT_SECONDS = 5
# About what starting worker processes costs. Python jobs run here until they have cost as much.
_START_SECONDS = 1.0

Result = TypeVar("Result")


@dataclass(frozen=True)
class Job(Generic[Result]):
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
    def prepare(self, job: Job[Result]) -> Callable[..., Future[Result]]:
        """The job's function, made to return at once with a future for `result`."""

    def result(self, job: Job[Result], future: Future[Result]) -> Result:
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

    def map(self, job: Job[Result], items: Iterable[object]) -> Iterator[Result]:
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

    def prepare(self, job: Job[Result]) -> Callable[..., Future[Result]]:
        if job.releases_gil and self._jobs > 1:
            return functools.partial(self._threads.submit, job.function)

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
            future.set_result(job.function(*arguments))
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

    def prepare(self, job: Job[Result]) -> Callable[..., Future[Result]]:
        pickled = _pickle(job, "run it without a scheduler")
        # As a task's result it is sent once, and made again if its worker dies. Scattered data
        # would be lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            try:
                payload = self._client.submit(bytes, pickled, pure=False)
            except Exception as error:
                raise InputError("the connection to the Dask scheduler was lost") from error
        return functools.partial(_send, self._executor, payload)


def _send(pool: Executor, payload: bytes, *arguments: object) -> Future:
    """Submit a call. A pool that has broken fails it, as it does those under way."""
    try:
        return pool.submit(_call_pickled, VERSION, payload, *arguments)
    except Exception as error:
        (future := Future[None]()).set_exception(error)
        return future


def _pickle(job: Job[Result], remedy: str) -> bytes:
    """All that a worker with no shared disk needs: tables, maps, and the user's modules."""
    modules = Fingerprint(*job.code).modules
    added = [modules[name] for name in modules.keys() - cloudpickle.list_registry_pickle_by_value()]
    with ExitStack() as stack:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(job.function)
        except Exception as error:
            message = f"{job.name} cannot be sent to a worker ({error}); {remedy}"
            raise InputError(message) from error


def _call_pickled(version: str, pickled: bytes, *arguments: object) -> object:
    if version != VERSION:
        raise InputError(f"a worker has bdi-pomdp {VERSION}, not {version}; install the same there")
    return cloudpickle.loads(pickled)(*arguments)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import psutil

    def watch() -> None:
        while os.getppid() == parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
