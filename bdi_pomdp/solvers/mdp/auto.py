"""Choose a method as the solve goes.

It starts as modified policy iteration, which needs no preparation and is best where chains mix
fast. If evaluation proves slow and the model has goals, or after many iterations, it tries
Gauss-Seidel sweeps outward from the best rewards, for as long as they make headway. Otherwise the
evaluator turns to elimination or a Krylov method.
"""

import functools
import math

import numpy as np

from bdi_pomdp.models.operator import Residual, Values
from bdi_pomdp.models.pairs import Pairs
from bdi_pomdp.solvers.mdp.context import SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import ErrorBounds
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.kernels import gauss_seidel

# Each evaluation cuts the residual by this factor, and by more as fewer states change their action.
FORCING = 0.03
# After this many iterations without a better bound, evaluate fully: policy iteration cannot cycle.
STALL_LIMIT = 10
_ITERATIONS_BEFORE_SWEEPS = 30
_POLICY_SWEEPS = 8


def solve_auto(
    operator: ExplicitOperator, values: Values, bounds: ErrorBounds, context: SolveContext
) -> Values:
    """Improve `values` in place until `bounds` are finished. The operator keeps the policy."""
    evaluator = operator.evaluator
    residual = operator.backup(values) if values.any() else operator.first_residual()
    may_sweep = not operator.shares_rows
    has_goals = functools.cache(lambda: _has_goals(operator.pairs))
    best, idle, iterations = math.inf, 0, 0
    while True:
        bounds.update(values, residual)
        context.count(bounds.bound)
        if bounds.finished or context.exhausted:
            return values
        idle = idle + 1 if bounds.bound >= best or idle >= STALL_LIMIT else 0
        best, iterations = min(best, bounds.bound), iterations + 1
        target = bounds.needed_residual
        if residual.changed and idle < STALL_LIMIT:
            forcing = min(FORCING, 0.3 * residual.changed / operator.size)
            target = max(target, forcing * (residual.high - residual.low) / 2)

        was_slow = evaluator.slow
        if may_sweep and (iterations == _ITERATIONS_BEFORE_SWEEPS or (was_slow and has_goals())):
            _sweep_outward(operator, values, residual, bounds)
            may_sweep = False
        else:
            patient = was_slow or not may_sweep
            evaluator.correct(values, operator.policy, operator.residual, target, patient=patient)
        residual = operator.backup(values)


def _has_goals(pairs: Pairs) -> bool:
    """Whether some state is never left, or some pair ends the process."""
    single = np.flatnonzero(np.diff(pairs.first_entry) == 1)
    if not len(single) or not pairs.discount.all():
        return not pairs.discount.all()
    only_successor = np.full(len(pairs.first_entry) - 1, -1)
    only_successor[single] = pairs.successor[pairs.first_entry[single]]
    target = only_successor[pairs.row]
    first_pair = pairs.first_pair
    candidates = np.flatnonzero(target[first_pair[:-1]] == np.arange(pairs.size))
    return any(
        (target[first_pair[state] : first_pair[state + 1]] == state).all() for state in candidates
    )


def _sweep_outward(
    operator: ExplicitOperator, values: Values, residual: Residual, bounds: ErrorBounds
) -> None:
    """Modified policy iteration by Gauss-Seidel sweeps, from below, while the changes fall."""
    model, context = operator.ordered, operator.context
    # Start from a lower bound: the greedy action then leads to states already updated in a sweep.
    if operator.pairs.discount.max() < 1:
        values += min(residual.low / (1 - discount) for discount in operator.discounts)
        np.maximum(values, operator.lower_bound(), out=values)
    moved, policy = values[model.order], np.empty_like(operator.policy)
    needed, compact = bounds.needed_residual, gauss_seidel.room_for_policy(model)
    # The largest change falls only once values have spread across the model. That takes more sweeps
    # the greater its diameter, which for a grid is about √size.
    patience = 8 + math.isqrt(operator.size) // 20
    mark, idle, first = math.inf, 0, 0
    while idle < patience and not context.exhausted:
        swept = int(model.first_entry[-1] - model.first_entry[model.first_pair[first]])
        change, unsettled = gauss_seidel.sweep(model, moved, policy, first, needed / 1000)
        context.entries += swept
        if change <= needed and not first:
            break
        mark, idle = (change, 0) if change < mark / 2 else (mark, idle + 1)
        # The states nearest the goal settle first. They are looked at again before the end.
        first = unsettled if change > needed else 0
        gauss_seidel.sweep_policy(model, moved, policy, unsettled, _POLICY_SWEEPS, compact)
        context.entries += _POLICY_SWEEPS * swept * operator.size // len(model.reward)
        context.count(change * bounds.horizon)
    values[model.order] = moved
