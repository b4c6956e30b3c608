"""What every part of one solve shares: its limits, its threads and its progress reports."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from bdi_pomdp.common.arguments import checked_time_limit, whole_number
from bdi_pomdp.common.errors import ConvergenceWarning
from bdi_pomdp.common.progress import Progress, checked_callback
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.solution import Solution

Result = TypeVar("Result")

ROUNDING = "rounding allows no smaller bound at this size of values; ask for a larger tolerance"


class Bounded(NamedTuple):
    """Values within `bound` of the truth, and the pair that each state takes."""

    values: Values
    bound: float
    policy: Choices


class SolveContext:
    """Counts iterations, tells the caller of them, and says when a limit is reached."""

    def __init__(
        self,
        time_limit: float | None = None,
        max_iterations: int | None = None,
        progress: Callable[[Progress], object] | None = None,
        threads: int | None = 1,
    ) -> None:
        self.iterations, self.threads = 0, thread_count(threads)
        # Matrix entries read: a measure of work that does not depend on the machine.
        self.entries = 0
        self._time_limit = checked_time_limit(time_limit)
        self._max_iterations = (
            math.inf if max_iterations is None else whole_number("max_iterations", max_iterations)
        )
        self._progress = checked_callback(progress)
        self._interrupted = False
        self._started = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def seconds_left(self) -> float:
        return 0.0 if self._interrupted else max(0.0, self._time_limit - self.seconds)

    @property
    def exhausted(self) -> bool:
        return self.iterations >= self._max_iterations or not self.seconds_left

    def count(self, estimated_error: float) -> None:
        """Record one iteration. The callback may raise `StopIteration` to end the solve."""
        self.iterations += 1
        if self._progress is not None:
            try:
                self._progress(Progress(self.seconds, self.iterations, float(estimated_error)))
            except StopIteration:
                self._interrupted = True

    def finish(
        self,
        solver: str,
        tolerance: float,
        values: Values,
        policy: Choices,
        bound: float,
        **extras: Any,
    ) -> Solution:
        """The solution, with a warning if its bound misses the tolerance."""
        bound = math.inf if math.isnan(bound) else float(bound)
        converged, cause = bool(bound <= tolerance), None
        if not converged:
            if self._interrupted:
                cause = "it was interrupted"
            elif self.iterations >= self._max_iterations:
                cause = f"it reached max_iterations={self._max_iterations}; raise that"
            elif not self.seconds_left:
                cause = f"it reached the time limit of {self._time_limit:g} s; raise that"
            else:
                cause = ROUNDING
            warnings.warn(
                f"{solver} stopped with an error bound of {bound:.3g}, above the tolerance of "
                f"{tolerance:g}: {cause}",
                ConvergenceWarning,
                stacklevel=3,
            )
        return Solution(
            values, policy, bound, converged, self.iterations, solver, self.seconds, cause, **extras
        )


def interruptibly(work: Callable[[], Result], seconds: float = math.inf) -> Result:
    """Wait for a library call that never looks for Ctrl-C, or raise `TimeoutError`.

    An abandoned call runs to its end in the background, and does not keep Python from exiting.
    """
    outcome: Future[Result] = Future()

    def call() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=call, daemon=True)
    deadline = time.perf_counter() + seconds
    worker.start()
    while worker.is_alive() and time.perf_counter() < deadline:
        worker.join(0.05)
    return outcome.result(timeout=0)
