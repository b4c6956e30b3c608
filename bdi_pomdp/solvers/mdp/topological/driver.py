"""Run the compiled solver, while Python watches the limits and reports progress.

With two threads, one solves the components that are complete while the other searches for more.
"""

import math
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import MAX_ENTRIES, Indices, Mask, Pairs
from bdi_pomdp.solvers.mdp.context import Findings, SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import SMALLEST_RELATIVE
from bdi_pomdp.solvers.mdp.graphs import entry_count
from bdi_pomdp.solvers.mdp.topological import strong_components
from bdi_pomdp.solvers.mdp.topological.blocks import (
    EPSILON,
    OUTSIDE,
    STOP,
    SWEEP_LIMIT,
    SWEEPS,
    UNDERFLOW,
    Reach,
    ceiling,
)
from bdi_pomdp.solvers.mdp.topological.components import solve_components
from bdi_pomdp.solvers.mdp.topological.in_place import solve_in_place

# A model with fewer entries is solved before a thread could start.
_SMALL = 10_000
# States handed over at a time, and the seconds between looks at the limits.
_BATCH, _POLL = 30_000, 0.05
_UNPROVEN = (
    "some states are left so rarely that rounding hides which action is best, or that the chance "
    "of leaving underflows"
)


class Aim(NamedTuple):
    """Whether values are chances or totals, which way to optimise, and how closely."""

    is_chance: bool
    maximize: bool
    tolerance: float
    relative: bool


class TopologicalSolver:
    """Solves a model for any values of the states where a run `ends`. The order is found once."""

    def __init__(self, pairs: Pairs, ends: Mask, aim: Aim, context: SolveContext) -> None:
        self._pairs, self._context, self._entries = pairs, context, entry_count(pairs)
        if self._entries > MAX_ENTRIES:
            raise InputError(f"{self._entries:,} transitions are over the limit of {MAX_ENTRIES:,}")
        # numpy asks for huge pages, and numba does not.
        first_edge, target = np.empty(pairs.size + 1, np.uint32), np.empty(self._entries, np.uint32)
        number = ends * np.uint32(strong_components.DONE)
        strong_components.list_edges(pairs, number, first_edge, target)
        self._search = strong_components.new_search(first_edge, target, number)
        self._count, self._listed = pairs.size - int(np.count_nonzero(ends)), 0
        # Errors add up along a path, so each state gets a share. A small model gets extra digits.
        allowance = aim.tolerance / 2 / max(pairs.size, 10_000)
        self._reach = Reach(
            aim.is_chance,
            aim.maximize,
            aim.relative or aim.is_chance,
            allowance,
            np.empty((0, 2)),
            np.empty(0),
            pairs.first_pair[:-1].copy(),
            np.full(pairs.size, OUTSIDE, np.uint32),
            first_edge,
            np.zeros(3, np.int64),
        )

    def solve(
        self, bounds: Values, start: Values | None = None, sweeps: float = math.inf
    ) -> Indices:
        """Fill in `bounds`, [state][lower, upper], which is 0 but at the ends. Returns the policy.

        `start` is a guess at the values. With no `sweeps`, only the graph's verdicts are exact.
        """
        context, signals = self._context, self._reach.signals
        reach = self._reach._replace(bounds=bounds, start=np.empty(0) if start is None else start)
        signals[STOP] = context.exhausted
        signals[SWEEP_LIMIT] = min(sweeps, context.max_iterations, 2**62)
        if self._entries < _SMALL:
            self._solve_between(reach, 0, self._list(self._count))
        else:
            with ThreadPoolExecutor(1) as worker:
                try:
                    self._solve_in_batches(reach, worker)
                finally:
                    signals[STOP] = True
        if self._listed < self._count:
            bounds[self._search.number != strong_components.DONE, 1] = ceiling(reach)
        return reach.policy

    @property
    def sweeps(self) -> int:
        """The most that any component took."""
        return max(1, int(self._reach.signals[SWEEPS]))

    def _solve_in_batches(self, reach: Reach, worker: ThreadPoolExecutor) -> None:
        context, first = self._context, 0
        jobs: list[Future[None]] = []
        # Alone, it searches further at a time, which is kinder to the cache.
        batch = _BATCH if context.threads > 1 else 100 * _BATCH
        while first < self._count and not reach.signals[STOP]:
            last = self._list(first + batch)
            jobs.append(worker.submit(self._solve_between, reach, first, last))
            first, reach.signals[STOP] = last, not context.seconds_left
            while (context.threads == 1 or first == self._count) and wait(
                jobs[-1:], _POLL
            ).not_done:
                context.tell(self.sweeps, math.inf)
                reach.signals[STOP] = not context.seconds_left
        for job in jobs:
            job.result()
        if not jobs:
            self._solve_between(reach, 0, self._listed)

    def _list(self, enough: int) -> int:
        self._listed = strong_components.advance(self._search, enough)
        return self._listed

    def _solve_between(self, reach: Reach, first: int, last: int) -> None:
        arguments = self._pairs, reach, self._search.order[:last], self._search.closes
        # A model without cycles is spared compiling the kernels for them.
        if (first := solve_in_place(*arguments, first, last)) < last:
            solve_components(*arguments, first, last)


def solve_topological(
    pairs: Pairs,
    query_ends: tuple[Mask, Mask],
    aim: Aim,
    start: Values | None,
    context: SolveContext,
) -> Findings:
    """The chance of reaching the first of two sets before the second, or the total of |reward|."""
    goal, avoid = query_ends
    solver, bounds = TopologicalSolver(pairs, goal | avoid, aim, context), np.zeros((pairs.size, 2))
    bounds[np.flatnonzero(goal if aim.is_chance else avoid)] = 1.0 if aim.is_chance else np.inf
    policy = solver.solve(bounds, None if start is None else np.abs(start))
    context.iterations = solver.sweeps
    return summarised(bounds, policy, aim, context)


def summarised(bounds: Values, policy: Choices, aim: Aim, context: SolveContext) -> Findings:
    """The middle of each state's bounds or, if they are far apart, what its policy achieves."""
    values, errors = np.empty(len(bounds)), np.empty(len(bounds))
    widest, unproven = _middles(bounds, aim.maximize, values, errors)
    if unproven:
        context.obstacle = _UNPROVEN
    context.tell(context.iterations, widest)
    return Findings(values, errors, policy)


@kernel(_nrt=False)
def _middles(bounds: Values, maximize: bool, values: Values, errors: Values) -> tuple[float, bool]:
    widest, unproven = 0.0, False
    for state in range(len(values)):
        lower, upper = bounds[state, 0], bounds[state, 1]
        value = (lower + upper) / 2
        if upper - lower > 1e-3 * lower or upper == np.inf:
            value = lower if maximize or upper == np.inf else upper
        if lower == upper and (lower == 0 or lower == 1 or lower == np.inf):
            error = 0.0
        else:
            # Only the graph may make a chance 1.
            value = lower if value == 1 else value
            error = max(upper - value, value - lower) * (1 + EPSILON) + UNDERFLOW
        values[state], errors[state], widest = value, error, max(widest, error)
        unproven |= upper > (1 + 1e-6) * lower + SMALLEST_RELATIVE
    return widest, unproven
