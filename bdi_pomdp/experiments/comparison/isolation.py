"""One run in a process of its own, under a time cap and a memory cap.

On Linux the process is a fork of one that has the kernels loaded, so a run costs no start-up.
"""

import contextlib
import ctypes
import gc
import math
import multiprocessing
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from numba.core import event

from bdi_pomdp.common.kernels import always_compiled
from bdi_pomdp.trials.workers import die_with_parent

# A solver that watches the clock gets this long, and a fifth of the cap, to hand in what it has.
GRACE_SECONDS = 0.5
# The time for building a solver's own form of the model is the cap and this much.
SETUP_SECONDS = 10.0
_POLL_SECONDS = 0.01
# Threads reserve address space that they never use.
_SPARE_ADDRESSES = 2**30
_LINUX = sys.platform == "linux"


class Attempt(NamedTuple):
    """What came of a run. Without an answer, `trouble` says why."""

    answer: Any = None
    seconds: float = math.nan
    memory: float = math.nan
    """How far the resident memory rose, in bytes."""
    trouble: str = ""
    late: bool = False


class Caps(NamedTuple):
    seconds: float
    memory: float


class Task(NamedTuple):
    """`warm_up()` and `prepare()` are off the clock; the function that `prepare` returns is on."""

    warm_up: Callable[[], object]
    prepare: Callable[[], Callable[[], Any]]


def attempt(task: Task, caps: Caps, *, fork: bool, abandoned: Callable[[], bool]) -> Attempt:
    """Run a task and wait for it. Its process is gone when this returns or raises."""
    context: Any = multiprocessing.get_context("fork" if fork and _LINUX else "spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(task, caps, sender), daemon=True)
    process.start()
    try:
        sender.close()
        return _supervise(process, receiver, caps, abandoned)
    finally:
        process.kill()
        process.join()
        process.close()
        receiver.close()


def _supervise(
    process: BaseProcess, receiver: Connection, caps: Caps, abandoned: Callable[[], bool]
) -> Attempt:
    allowed = {
        "untimed": math.inf,
        "preparing": caps.seconds + SETUP_SECONDS,
        "solving": 1.2 * caps.seconds + GRACE_SECONDS,
    }
    watched = psutil.Process(process.pid)
    phase, began, floor, risen = "untimed", time.perf_counter(), math.inf, 0.0
    try:
        while not abandoned():
            if receiver.poll(_POLL_SECONDS):
                message = receiver.recv()
                if isinstance(message, Attempt):
                    return message._replace(memory=max(risen, message.memory))
                (phase, floor), began = message, time.perf_counter()
                risen = risen if phase == "untimed" else 0.0
                continue
            risen = max(risen, watched.memory_info().rss - floor)
            if risen > caps.memory:
                return Attempt(memory=risen, trouble="over the memory cap")
            if (seconds := time.perf_counter() - began) > allowed[phase]:
                return Attempt(None, seconds, risen, f"stopped while {phase}", late=True)
    except (EOFError, OSError, psutil.Error):
        process.join(5)
        return Attempt(trouble=f"its process ended with status {process.exitcode}")
    raise SystemExit


@always_compiled()
def _work(task: Task, caps: Caps, sender: Connection) -> None:
    warnings.simplefilter("ignore")
    die_with_parent()
    try:
        task.warm_up()
        result = _measure(task, caps, sender)
        # The warm-up missed a kernel. It is loaded now, so a second run is clean.
        if result is None:
            result = _measure(task, caps, sender, last=True)
    except MemoryError:
        result = Attempt(memory=0, trouble="over the memory cap")
    except Exception as error:
        trouble = " ".join(f"{type(error).__name__}: {error}".split())
        result = Attempt(memory=0, trouble=trouble[:300])
    sender.send(result)


def _measure(task: Task, caps: Caps, sender: Connection, last: bool = False) -> Attempt | None:
    """Prepare and solve once. None if numba compiled or loaded a kernel on the clock."""
    with _addresses_capped(caps.memory):
        sender.send(("preparing", _settle_memory()))
        with event.install_listener("numba:compiler_lock", _Compiling(sender, "preparing")):
            solve = task.prepare()
        sender.send(("solving", floor := _settle_memory()))
        compiling = _Compiling(sender, "solving")
        with event.install_listener("numba:compiler_lock", compiling):
            began = time.perf_counter()
            answer = solve()
            seconds = time.perf_counter() - began
        risen = max(0, _peak_memory() - floor)
    sender.send(("untimed", math.inf))
    if compiling.happened and not last:
        return None
    if risen > caps.memory:
        return Attempt(None, seconds, risen, "over the memory cap")
    return Attempt(answer, seconds, risen, late=seconds > caps.seconds)


class _Compiling(event.Listener):
    """Lifts the caps while numba compiles or loads a kernel."""

    def __init__(self, sender: Connection, phase: str) -> None:
        self._sender, self._phase = sender, phase
        self._depth = 0
        self.happened = False

    def on_start(self, _: object) -> None:
        self._depth += 1
        self.happened = True
        if self._depth == 1:
            self._sender.send(("untimed", math.inf))

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._sender.send((self._phase, psutil.Process().memory_info().rss))


@contextlib.contextmanager
def _addresses_capped(memory: float) -> Iterator[None]:
    """Make an allocation far over the cap fail at once, before the supervisor could see it."""
    if not _LINUX:
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_AS)
    cap = int(process.memory_info().vms + memory + _SPARE_ADDRESSES)
    process.rlimit(
        psutil.RLIMIT_AS, (cap if soft == psutil.RLIM_INFINITY else min(cap, soft), hard)
    )
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, (soft, hard))


def _settle_memory() -> int:
    """Hand back free pages, which a solver could reuse unseen; return the resident memory."""
    gc.collect()
    if _LINUX:
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
    return int(psutil.Process().memory_info().rss)


def _peak_memory() -> int:
    """The peak since `_settle_memory`. Where the system keeps none, the supervisor's samples do."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1])
    return int(psutil.Process().memory_info().rss)
