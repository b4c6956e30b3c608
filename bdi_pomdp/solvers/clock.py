"""The one clock of every solver: when a solve must stop, and how long it has taken."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Self

from bdi_pomdp.common.arguments import checked_time_limit
from bdi_pomdp.common.interrupts import noting_interrupt
from bdi_pomdp.common.kernels import waits
from bdi_pomdp.common.progress import Progress, checked_callback

TIME_LIMIT = "the time limit was reached"
INTERRUPTED = "it was interrupted"


class Stopped(Exception):
    """Work that has no partial answer must end now. The argument says why."""


class Clock:
    """Solvers poll it between short steps, so that they always stop with their data whole.

    Make it before any setting up, and solve within `running()`.
    """

    def __init__(
        self, time_limit: float | None = None, progress: Callable[[Progress], object] | None = None
    ) -> None:
        self.time_limit = checked_time_limit(time_limit)
        self.interrupted = threading.Event()
        self._progress = checked_callback(progress)
        self._stopwatch = _Stopwatch()

    @contextmanager
    def running(self, catch_interrupt: bool = True) -> Iterator[Self]:
        """In the block, time stands still while kernels are compiled, loaded or interpreted.

        With `catch_interrupt`, a first Ctrl-C only sets `interrupted`, and a second one raises.
        """
        with (
            waits.watching(self._stopwatch),
            noting_interrupt(self.interrupted) if catch_interrupt else nullcontext(),
        ):
            yield self

    @property
    def seconds(self) -> float:
        return self._stopwatch.read()

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted.is_set() else max(0.0, self.time_limit - self.seconds)

    @property
    def stopped(self) -> str | None:
        """Why the solve must stop now, if it must."""
        if self.interrupted.is_set():
            return INTERRUPTED
        return TIME_LIMIT if self.seconds >= self.time_limit else None

    def check(self) -> None:
        """Raise `Stopped` if the solve must stop now."""
        if reason := self.stopped:
            raise Stopped(reason)

    def tell(self, progress: Progress) -> None:
        """Call the user's callback, which may end the solve by raising `StopIteration`."""
        if self._progress is not None:
            try:
                self._progress(progress)
            except StopIteration:
                self.interrupted.set()


class _Stopwatch:
    """Pauses while any thread waits for a kernel. Waits nest."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.Lock(), 0
        self._origin = self._paused_at = time.perf_counter()

    def read(self) -> float:
        with self._lock:
            return (self._paused_at if self._depth else time.perf_counter()) - self._origin

    def pause(self) -> None:
        with self._lock:
            if not self._depth:
                self._paused_at = time.perf_counter()
            self._depth += 1

    def resume(self) -> None:
        with self._lock:
            if self._depth == 1:
                self._origin += time.perf_counter() - self._paused_at
            # Another thread may have begun its wait before this one watched.
            self._depth = max(self._depth - 1, 0)
