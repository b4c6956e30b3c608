"""Value and policy iteration for any Bellman operator. `auto` has loops of its own, for matrices.

The methods are those of Puterman, Markov Decision Processes, chapter 6. Each one ends on a plain
backup, and answers with the midpoint of the error bounds that the backup proves. Only plain value
iteration holds a second vector of values.
"""

import math
import pkgutil
from collections.abc import Callable
from functools import partial

import numpy as np

from bdi_pomdp.common.arguments import checked_tolerance, one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.models.operator import BellmanOperator, SelfEvaluating, Values
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import ErrorBounds
from bdi_pomdp.solvers.solution import Solution
from bdi_pomdp.solvers.table import MDP_SOLVERS, OPERATOR_SOLVERS

# Modified policy iteration improves its policy after this many sweeps, or this fall in the change.
_PARTIAL_SWEEPS = 20
_PARTIAL_FALL = 0.03


def solve_discounted(
    operator: BellmanOperator,
    solver: str,
    tolerance: float,
    *,
    initial: Values | None = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    progress: Callable[[Progress], object] | None = None,
    tie_margin: float = 0.0,
) -> Solution:
    """Find the operator's fixed point to within `tolerance` in every entry.

    `initial` is worked on in place, since a copy may not fit. In each state the policy takes the
    first action that is within `tie_margin` of the best, or within rounding if that is more.
    """
    solver, tolerance = one_of("solver", solver, OPERATOR_SOLVERS), checked_tolerance(tolerance)
    context = SolveContext(time_limit, max_iterations, progress)
    values = (
        operator.lower_bound() if initial is None else np.require(initial, np.float64, ["C", "W"])
    )
    if values.shape != (operator.size,):
        raise InputError(f"initial must hold {operator.size} values, not shape {values.shape}")
    bounds = ErrorBounds(operator, tolerance)
    with context.clock.running(catch_interrupt=False):
        values = iterate(operator, solver, values, bounds, context)
        values += bounds.middle
        policy = operator.greedy(values, max(tie_margin, 2 * operator.rounding(values)))
    return context.finish(Effort(solver, tolerance), Findings(values, bounds.bound, policy))


def iterate(
    operator: BellmanOperator,
    solver: str,
    values: Values,
    bounds: ErrorBounds,
    context: SolveContext,
) -> Values:
    """Run a solver from `values`, which it overwrites, until the error bounds are finished.

    Each row of `MDP_SOLVERS` names a function of the other four arguments. It returns the values
    of its last backup, not yet moved to the middle of the bounds.
    """
    method = pkgutil.resolve_name(f"{__package__}.{MDP_SOLVERS[solver].function}")
    return method(operator, values, bounds, context)


def value_iteration(
    operator: BellmanOperator, values: Values, bounds: ErrorBounds, context: SolveContext
) -> Values:
    following = np.empty_like(values)
    while True:
        bounds.update(values, operator.backup(values, following))
        context.count(bounds.bound)
        if bounds.finished or context.exhausted:
            return values
        values, following = following, values


def gauss_seidel(
    operator: BellmanOperator, values: Values, bounds: ErrorBounds, context: SolveContext
) -> Values:
    # A sweep that only raises values, by at most c, leaves a residual between 0 and β′c.
    bound_per_change = (bounds.horizon - 1) / 2
    previous, drift = math.inf, _Drift(values)
    while True:
        change = operator.sweep(values)
        forecast = change * bound_per_change
        context.count(forecast)
        stuck = previous <= change <= 100 * operator.rounding(values)
        previous = change
        if forecast > bounds.tolerance and not stuck and not context.exhausted:
            drift.extrapolate(change)
            continue
        bounds.update(values, operator.backup(values))
        if bounds.finished or context.exhausted or not change:
            return values
        bound_per_change = bounds.bound / change


class _Drift:
    """Aitken's extrapolation of the values' common level, which is what sweeps settle last.

    It watches a sample, since there may be no room for a second vector. A wrong guess costs sweeps
    but not correctness, and after one that did not pay it guesses no more.
    """

    def __init__(self, values: Values) -> None:
        self._values, self._sample = values, values[:: 1 + len(values) // 1009]
        self._levels: list[float] = []
        self._to_beat = math.inf

    def extrapolate(self, change: float) -> None:
        self._levels.append(float(self._sample.mean()))
        rises = np.diff(self._levels[-4:])
        if len(self._levels) == 4 and change > self._to_beat:
            self._to_beat = 0
        if len(rises) < 3 or not self._to_beat or not rises.all():
            return
        before, rate = rises[1:] / rises[:-1]
        if 0.5 < rate < 1 and abs(rate - before) < 0.1 * (1 - rate):
            self._values += rises[-1] * rate / (1 - rate)
            self._levels, self._to_beat = [], change * rate**4


def policy_iteration(
    operator: BellmanOperator,
    values: Values,
    bounds: ErrorBounds,
    context: SolveContext,
    modified: bool = False,
) -> Values:
    policy = operator.greedy(values, 0.0)
    while True:
        residual = operator.backup(values, policy=policy)
        bounds.update(values, residual)
        context.count(bounds.bound)
        if bounds.finished or context.exhausted:
            return values
        target = bounds.needed_residual / 2
        if modified:
            target = max(target, _PARTIAL_FALL * (residual.high - residual.low))
        _evaluate(operator.fixed(policy), values, target, modified, context)


modified_iteration = partial(policy_iteration, modified=True)


def _evaluate(
    fixed: BellmanOperator, values: Values, target: float, modified: bool, context: SolveContext
) -> None:
    """Move `values` toward those of a policy, until its residual is about `target`."""
    if isinstance(fixed, SelfEvaluating):
        fixed.evaluate(values, target, _PARTIAL_SWEEPS if modified else None)
        return
    sweeps, previous = 0, math.inf
    while context.seconds_left and not (modified and sweeps == _PARTIAL_SWEEPS):
        change = fixed.sweep(values)
        # A contraction's changes fall until only rounding is left.
        if not target < change < previous:
            return
        sweeps, previous = sweeps + 1, change
