"""When a solve must stop, and what it reports on the way."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

TIME_LIMIT = "the time limit was reached"
INTERRUPTED = "it was interrupted"
MEMORY = "it reached its memory limit"
STALLED = "the bounds stopped moving"


class Progress(NamedTuple):
    """Valid bounds on the optimal value at the start, and the work behind them."""

    seconds: float
    lower: float
    upper: float
    iterations: int
    vectors: int


class Clock:
    """Solvers poll it between short steps, so that they always stop with their data whole."""

    def __init__(
        self,
        time_limit: float | None = None,
        progress: Callable[[Progress], object] | None = None,
        costs: bool = False,
    ) -> None:
        self._started = time.perf_counter()
        self._limit = math.inf if time_limit is None else time_limit
        self._progress, self._costs = progress, costs
        self._interrupted = False

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def stopped(self) -> str | None:
        """Why the solve must stop now, if it must."""
        if self._interrupted:
            return INTERRUPTED
        return TIME_LIMIT if self.seconds >= self._limit else None

    def bounds(self, lower: float, upper: float) -> tuple[float, float]:
        """Bounds on reward in the model's own sense. Rounding may have made them cross."""
        lower, upper = float(lower), float(max(lower, upper))
        return (0.0 - upper, 0.0 - lower) if self._costs else (lower, upper)

    def report(self, lower: float, upper: float, iterations: int, vectors: int) -> None:
        """Pass bounds on reward to the user's callback, which may raise StopIteration."""
        if self._progress is not None:
            try:
                self._progress(
                    Progress(self.seconds, *self.bounds(lower, upper), iterations, vectors)
                )
            except (KeyboardInterrupt, StopIteration):
                self._interrupted = True

    @contextmanager
    def catching_interrupts(self) -> Iterator[None]:
        """Turn a first Ctrl-C into a request to stop. A second one raises as usual."""
        in_main = threading.current_thread() is threading.main_thread()
        if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def interrupt(*_: object) -> None:
            self._interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
