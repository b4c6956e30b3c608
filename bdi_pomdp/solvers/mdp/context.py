"""What every part of one solve shares: its limits, its threads and its progress reports."""

import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import ConvergenceWarning
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.clock import INTERRUPTED, Clock
from bdi_pomdp.solvers.mdp.error_bounds import relative_bound
from bdi_pomdp.solvers.mdp.query import Query
from bdi_pomdp.solvers.solution import Solution

Result = TypeVar("Result")

ROUNDING = "rounding allows no smaller bound at this size of values; ask for a larger tolerance"
UNPROVEN = "no bound could be proven, since good policies may take too many steps to end"


class Effort(NamedTuple):
    """How to solve. `start` is a guess at the values, in the sense that `model.pairs` maximises."""

    solver: str
    tolerance: float
    start: Values | None = None


class Findings(NamedTuple):
    """Values in the user's sense, with a bound for each or for all, and each state's pair."""

    values: Values
    errors: Values | float
    policy: Choices
    schedule: Choices | None = None
    bias: Values | None = None
    cost_unit: float | None = None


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
        self.clock = Clock(time_limit, progress)
        self.max_iterations: float = (
            math.inf if max_iterations is None else whole_number("max_iterations", max_iterations)
        )
        # Why a solver gave up, where that was neither a limit nor plain rounding.
        self.obstacle: str | None = None
        self._watched = progress is not None

    @property
    def seconds_left(self) -> float:
        return self.clock.seconds_left

    @property
    def exhausted(self) -> bool:
        return self.iterations >= self.max_iterations or not self.seconds_left

    @contextmanager
    def at_most(self, iterations: float) -> Iterator[None]:
        """In the block, the solve is also `exhausted` after so many more iterations."""
        limit = self.max_iterations
        self.max_iterations = min(limit, self.iterations + iterations)
        try:
            yield
        finally:
            self.max_iterations = limit

    def count(self, estimated_error: float) -> None:
        """Record one iteration."""
        self.iterations += 1
        self.tell(self.iterations, estimated_error)

    def tell(self, iterations: int, estimated_error: float) -> None:
        """Call the user's callback, which may raise `StopIteration` to end the solve."""
        if self._watched:
            self.clock.tell(Progress(self.clock.seconds, iterations, float(estimated_error)))

    def finish(
        self, effort: Effort, found: Findings, model: MDP | None = None, query: Query | None = None
    ) -> Solution:
        """The solution, with a warning if it misses the tolerance. `found` holds actions by now."""
        errors = found.errors
        if math.isnan(bound := float(np.max(errors))):
            errors = bound = math.inf
        errors, kind = np.broadcast_to(errors, found.values.shape), "an error bound"
        reached, cause = bound, None
        if query is not None and query.relative:
            reached, kind = relative_bound(found.values, errors), "a relative error bound"
        if not reached <= effort.tolerance:
            cause = self._cause(found.values, errors, effort.tolerance, query)
            warnings.warn(
                f"{effort.solver} stopped with {kind} of {reached:.3g}, above the tolerance of "
                f"{effort.tolerance:g}: {cause}",
                ConvergenceWarning,
                stacklevel=5,
            )
        outcome = bound, cause is None, self.iterations, effort.solver, self.clock.seconds, cause
        extras = found.schedule, found.bias, found.cost_unit, errors, model, query
        return Solution(found.values, found.policy, *outcome, *extras)

    def _cause(self, values: Values, errors: Values, tolerance: float, query: Query | None) -> str:
        if self.clock.interrupted.is_set():
            return INTERRUPTED
        if self.iterations >= self.max_iterations:
            return f"it reached max_iterations={self.max_iterations}; raise that"
        if not self.seconds_left:
            return f"it reached the time limit of {self.clock.time_limit:g} s; raise that"
        if query is not None and not query.relative and relative_bound(values, errors) <= tolerance:
            return f"{ROUNDING}, or a relative one"
        if self.obstacle is None and errors.max() == math.inf:
            return UNPROVEN
        return self.obstacle or ROUNDING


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
