"""Choose a method as the solve goes.

It starts as modified policy iteration, which needs no preparation and is best where chains mix
fast. If evaluation proves slow and the model has goals, or if improvement crawls, it tries
Gauss-Seidel sweeps outward from the best rewards, for as long as they make headway. Otherwise the
evaluator turns to elimination or a Krylov method.
"""

import functools
import math

import numpy as np

from bdi_pomdp.models.operator import Residual, Values
from bdi_pomdp.models.pairs import Pairs
from bdi_pomdp.solvers.mdp import sweeps
from bdi_pomdp.solvers.mdp.bracket import Bracket
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator

# Each evaluation cuts the residual by this factor, and by more as fewer states change their action.
FORCING = 0.03
# After this many iterations without a better bound, evaluate fully: policy iteration cannot cycle.
DOUBT = 10
_CRAWLING = 30
_POLICY_SWEEPS = 8


def solve_auto(operator: ExplicitOperator, values: Values, bracket: Bracket) -> None:
    """Improve `values` in place until the bracket settles. The policy is left in the operator."""
    run, evaluator = operator.run, operator.evaluator
    residual = operator.backup(values) if values.any() else operator.first_residual()
    may_sweep = not operator.shares_rows
    has_goals = functools.cache(lambda: _has_goals(operator.pairs))
    best, idle, iterations = math.inf, 0, 0
    while True:
        bracket.update(values, residual)
        run.count(bracket.bound)
        if bracket.settled or run.exhausted:
            return
        idle = idle + 1 if bracket.bound >= best or idle >= DOUBT else 0
        best, iterations = min(best, bracket.bound), iterations + 1
        target = bracket.needed_residual
        if residual.changed and idle < DOUBT:
            forcing = min(FORCING, 0.3 * residual.changed / operator.size)
            target = max(target, forcing * (residual.high - residual.low) / 2)

        was_slow = evaluator.slow
        if may_sweep and (iterations == _CRAWLING or (was_slow and has_goals())):
            _sweep_outward(operator, values, residual, bracket)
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
    operator: ExplicitOperator, values: Values, residual: Residual, bracket: Bracket
) -> None:
    """Modified policy iteration by Gauss-Seidel sweeps, from below, while the changes fall."""
    model, run = operator.ordered, operator.run
    # From below, the best action is one that leads to states already swept.
    if operator.pairs.discount.max() < 1:
        values += min(residual.low / (1 - discount) for discount in operator.discounts)
        np.maximum(values, operator.lower_bound(), out=values)
    moved, policy = values[model.order], np.empty_like(operator.policy)
    needed, compact = bracket.needed_residual, sweeps.room_for_policy(model)
    # News must cross the model before the changes fall, and a grid is √size wide.
    patience = 8 + math.isqrt(operator.size) // 20
    mark, idle, first = math.inf, 0, 0
    while idle < patience and not run.exhausted:
        swept = int(model.first_entry[-1] - model.first_entry[model.first_pair[first]])
        change, unsettled = sweeps.sweep(model, moved, policy, first, needed / 1000)
        run.entries += swept
        if change <= needed and not first:
            break
        mark, idle = (change, 0) if change < mark / 2 else (mark, idle + 1)
        # The states nearest the goal settle first. They are looked at again before the end.
        first = unsettled if change > needed else 0
        sweeps.sweep_policy(model, moved, policy, unsettled, _POLICY_SWEEPS, compact)
        run.entries += _POLICY_SWEEPS * swept * operator.size // len(model.reward)
        run.count(change * bracket.horizon)
    values[model.order] = moved
