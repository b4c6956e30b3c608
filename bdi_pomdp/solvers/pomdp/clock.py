"""When a solve must stop, and what it reports on the way."""

import threading
import time
from collections.abc import Callable

from bdi_pomdp.common.arguments import checked_time_limit
from bdi_pomdp.common.memory import available_memory
from bdi_pomdp.common.progress import Progress, checked_callback

TIME_LIMIT = "the time limit was reached"
INTERRUPTED = "it was interrupted"
MEMORY = "it reached its memory limit"
STALLED = "the bounds stopped moving"


def memory_limit() -> int:
    """Bytes that a solver's arrays may take. Growing them, and the answer, need twice as much."""
    return available_memory() // 3


class Clock:
    """Solvers poll it between short steps, so that they always stop with their data whole."""

    def __init__(
        self,
        time_limit: float | None = None,
        progress: Callable[[Progress], object] | None = None,
        costs: bool = False,
    ) -> None:
        self._started = time.perf_counter()
        self._limit = checked_time_limit(time_limit)
        self._progress, self._costs = checked_callback(progress), costs
        self.interrupted = threading.Event()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def stopped(self) -> str | None:
        """Why the solve must stop now, if it must."""
        if self.interrupted.is_set():
            return INTERRUPTED
        return TIME_LIMIT if self.seconds >= self._limit else None

    def bounds(self, lower: float, upper: float) -> tuple[float, float]:
        """Bounds on reward in the model's own sense. Rounding may have made them cross."""
        lower, upper = float(lower), float(max(lower, upper))
        return (0.0 - upper, 0.0 - lower) if self._costs else (lower, upper)

    def report(self, lower: float, upper: float, iterations: int, vectors: int) -> None:
        """Pass bounds on reward to the user's callback, which may raise StopIteration."""
        if self._progress is not None:
            lower, upper = self.bounds(lower, upper)
            try:
                self._progress(
                    Progress(self.seconds, iterations, upper - lower, lower, upper, vectors)
                )
            except (KeyboardInterrupt, StopIteration):
                self.interrupted.set()
