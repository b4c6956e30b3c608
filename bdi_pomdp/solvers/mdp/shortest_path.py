"""Undiscounted models in which stopping can be made certain, and never stopping loses without end.

Such a model has one fixed point (Bertsekas and Tsitsiklis, 1991), which the discounted methods find
if they start from a policy that stops. The proof needs a stand-in for 1 / (1 − γ): a vector w ≥ 0
that counts the steps left. With a pair's advantage A = r + Pv − v and its drop D = w − Pw,

    A ≥ −εD and D > 0 for a policy's pairs   gives   v* ≥ v − εw,
    A ≤ εD for every pair                    gives   v* ≤ v + εw.
"""

import math

import numpy as np

from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.end_components import approach
from bdi_pomdp.solvers.mdp.error_bounds import EPSILON, ErrorBounds
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator

_ATTEMPTS = 8
_RIVALS = 100
# These solvers need about one sweep for each step of a run, so longer runs get one brief try.
_SWEEPING, _LONGEST_RUN = ("value-iteration", "gauss-seidel", "modified-policy-iteration"), 1e9


def solve_shortest_path(
    pairs: Pairs,
    solver: str,
    tolerance: float,
    initial: Values | None,
    longest_row: int,
    context: SolveContext,
) -> Bounded:
    """Pairs that stop have the discount 0, and the others 1.

    `longest_row` is that of the model before any merging, whose rounding the proof must cover.
    """
    operator = ExplicitOperator(pairs, context)
    stops = np.flatnonzero(pairs.discount == 0)
    policy = approach(pairs, pairs.discount > 0, pairs.owners()[stops])
    policy[pairs.owners()[stops]] = stops
    values = np.zeros(pairs.size) if initial is None else initial
    steps = np.zeros(pairs.size)
    if initial is None:
        # Start from the values of a policy that stops, which are a lower bound.
        _evaluate(operator, policy, pairs.reward[policy], values, tolerance / 1000)
    _evaluate(operator, policy, np.ones(pairs.size), steps, 0.1)

    horizon, best = max(2.0, steps.max()), Bounded(values, math.inf, policy)
    for _ in range(_ATTEMPTS):
        # Treat the expected steps as a discount's horizon. That only tells the method when to stop.
        operator.discounts = 0.0, 1 - 1 / min(horizon, 1e15)
        bounds = ErrorBounds(operator, tolerance / 2)
        hopeless = horizon > _LONGEST_RUN and solver in _SWEEPING
        with context.at_most(1000 + pairs.size if hopeless else math.inf):
            values, guess, greedy = operator.solve(solver, values.copy(), bounds)
        if hopeless and guess > tolerance / 2:
            context.obstacle = "runs take billions of steps, too many to sweep; try the solver auto"
        bound = _prove(operator, values, greedy, steps, longest_row)
        if bound <= best.bound:
            best = Bounded(values, bound, greedy.copy())
        if bound <= tolerance or context.exhausted or guess > tolerance / 2:
            break
        horizon *= min(max(4, 2 * bound / tolerance), 1e3)
    return best


def _evaluate(
    operator: ExplicitOperator, policy: Indices, reward: Values, values: Values, target: float
) -> None:
    """Move `values` toward a policy's total of `reward`."""
    chain = operator.pairs.select(policy)
    for _ in range(3):
        residual = reward + chain.discount * chain.expect(values) - values
        if np.abs(residual).max() <= target:
            return
        operator.evaluator.correct(values, policy, residual, target / 2)
        if len(operator.pairs.discount) == 1:
            # The evaluator drops constants under one discount, which here means one stopping pair.
            values[:] = reward


def _prove(
    operator: ExplicitOperator, values: Values, policy: Choices, steps: Values, longest_row: int
) -> float:
    """A bound on the error of `values`, or infinity. `steps` is a guess at w, and is updated."""
    pairs, owners = operator.pairs, operator.pairs.owners()
    precision = (2 * longest_row + 6) * EPSILON
    advantage = pairs.reward + pairs.discount * pairs.expect(values) - values[owners]
    doubt = precision * np.abs(values).max() + 2 * EPSILON * np.abs(pairs.reward)
    rival, below = policy.astype(np.uint32), None
    for _ in range(_RIVALS):
        _evaluate(operator, rival, np.ones(pairs.size), steps, 0.1)
        drop = steps[owners] - pairs.discount * pairs.expect(steps) - precision * steps.max()
        if not (steps.min() >= 0 and drop[rival].min() > 0.5):
            steps[:] = 0
            return math.inf
        if below is None:
            below = max(0.0, ((doubt - advantage)[policy] / drop[policy]).max()) * steps.max()
        falling = drop > 0.5
        scale = max(0.0, ((advantage + doubt)[falling] / drop[falling]).max())
        # A pair that is nearly as good but takes longer needs a larger w: follow it instead.
        slower = np.flatnonzero(~falling & (advantage + doubt > scale * drop))
        if not len(slower):
            return max(below, scale * steps.max()) * (1 + 8 * EPSILON)
        slower = slower[np.argsort(-drop[slower], kind="stable")]
        rival[owners[slower]] = slower
    return math.inf
