"""Verify any solver's answer to an MDP, by solving it again with the methods of `reference`."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.arrays import numbers
from bdi_pomdp.models.matching import by_name
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import States
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.arguments import (
    CostBound,
    PolicyLike,
    followed,
    policy_pairs,
    state_values,
)
from bdi_pomdp.solvers.mdp.cost_bound import cost_levels
from bdi_pomdp.solvers.mdp.error_bounds import SMALLEST_RELATIVE
from bdi_pomdp.solvers.mdp.horizon import Follow
from bdi_pomdp.solvers.mdp.query import Query, checked_query
from bdi_pomdp.solvers.mdp.solving import schedule_shape, usual_query
from bdi_pomdp.solvers.reference.goals import GoalModel, GoalReference
from bdi_pomdp.solvers.reference.rewards import NOISE, RewardReference
from bdi_pomdp.solvers.solution import Solution


class Check(NamedTuple):
    """The values' greatest error, and the most that the policy loses in any state."""

    ok: bool
    value_error: float
    policy_loss: float | None

    def __bool__(self) -> bool:
        return self.ok


class _Truth(NamedTuple):
    """The optimum and the policy's values, both maximised.

    A loss in one step may add up over `steps`, and rounding over `conditioning` of them.
    """

    best: Values
    earned: Values
    steps: float
    conditioning: float


def check_solution(
    model: MDP,
    values: ArrayLike | Solution,
    policy: PolicyLike | None = None,
    tolerance: float = 1e-6,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: ArrayLike | None = None,
    goal: States = None,
    avoid: States = None,
    minimize: bool | None = None,
    cost_bound: CostBound | None = None,
    relative: bool = False,
) -> Check:
    """Measure a `Solution`, or values and perhaps a policy, against the optimum.

    The optimum v* is found again by policy iteration with direct solves, which stops when no action
    changes. The check is `ok` if `|values − v*|` is within `tolerance`, and the policy loses no
    more than values that close can explain: twice the tolerance a step.

    Args:
        model: an `MDP`.
        values: a value for each state, or a `Solution`, which also gives the policy.
        policy: each state's action. With a horizon or a cost bound, as `Solution.schedule`.
        tolerance: the error allowed.
        objective, horizon, terminal_values, goal, avoid, minimize, cost_bound: as in `solve`. A
            `Solution` brings its own goal.
        relative: whether errors and losses are shares of the optimal values.

    Returns:
        `ok`, the greatest `value_error`, and the greatest `policy_loss` if there is a policy.

    Example:
        >>> import bdi_pomdp as bp
        >>> model = bp.MDP([[[1]]], rewards=[[1]], discount=0.5)
        >>> bp.check_solution(model, [2.0]).ok, bp.check_solution(model, [2.5]).value_error
        (True, 0.5)
    """
    options: dict[str, object] = {"objective": objective, "goal": goal, "avoid": avoid}
    options["minimize"] = minimize
    options |= {"cost_bound": cost_bound, "relative": relative, "terminal_values": terminal_values}
    usual = usual_query(model, values)
    if isinstance(values, Solution):
        asked = any(each is not None for each in (objective, goal, avoid, minimize, cost_bound))
        if horizon is None and values._query is not None and (usual is None or asked):
            horizon = values._query.horizon
        if policy is None:
            policy = values.policy if values.schedule is None else values.schedule
        values = values.values
    query = checked_query(model, options | {"horizon": horizon}, usual)
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise InputError(f"tolerance must be a number, 0 or more, not {tolerance!r}")
    claimed = numbers("values", by_name("values", values, model.state_names))
    state_values(model, "values", np.zeros(claimed.shape))
    best, earned, steps, conditioning = _truth(model, query, policy, terminal_values)

    size, sizes = model.n_states, np.abs(best[np.isfinite(best)])
    scale, noise = np.ones(size), sizes.max(initial=np.abs(earned).min().clip(max=1))
    if query.relative:
        scale, noise = np.abs(best[:size]).clip(SMALLEST_RELATIVE, 1e300), 1.0
    elif query.objective == "discounted" and query.horizon is None:
        # Refinement leaves only the spread of the values to be magnified.
        conditioning = 1 + steps * np.ptp(best) / (noise or 1.0)
    noise *= NOISE * conditioning
    error = _distance(-claimed if query.minimize else claimed, best[:size], scale)
    loss = None if policy is None else _distance(earned[:size], best[:size], scale)
    # A policy that never arrives takes endless steps, which must not excuse its loss.
    allowed = 2 * tolerance * (steps if query.goal is None else min(steps, 1000))
    ok = error <= tolerance + noise and (loss is None or loss <= allowed + noise)
    return Check(bool(ok), error, loss)


def _distance(left: Values, right: Values, scale: Values) -> float:
    with np.errstate(invalid="ignore", over="ignore"):
        gaps = np.where(left == right, 0.0, np.abs(left - right) / scale)
    return float(np.where(np.isnan(gaps), np.inf, gaps).max())


def _truth(model: MDP, query: Query, policy: object, terminal_values: object) -> _Truth:
    shape, first = schedule_shape(model, query), model.pairs.first_pair[:-1].astype(np.int64)
    follow: Follow = lambda _: first  # noqa: E731
    if policy is not None:
        follow = followed(model, policy, shape) if shape else lambda _: policy_pairs(model, policy)
    reference: RewardReference | GoalReference
    if query.is_chance or (query.goal is not None and query.objective == "total" and not shape):
        goal_model, levels = _goal_model(model, query), shape[-1] if query.cost_bound else 1
        worst_case = query.minimize if query.is_chance else model.costs and not query.minimize
        reference = GoalReference(goal_model, worst_case, query.relative)
        at_level, count = follow, len(model.pairs.row)

        def follow(step: int) -> Choices:
            chosen = [at_level(step * levels + spent) + spent * count for spent in range(levels)]
            return np.concatenate([*chosen, [levels * count]])[: len(goal_model.goal)]

    else:
        reference = RewardReference(model, query)
    if query.horizon is not None:
        last = state_values(
            model, "terminal_values", 0 if terminal_values is None else terminal_values
        )
        return _induct(reference, query, last if query.minimize == model.costs else -last, follow)
    chosen = follow(0)
    best = reference.improve(chosen)
    steps = reference.steps(chosen)
    # Small goal models are solved without cancellation, however long the runs.
    conditioning = steps if query.goal is None else min(max(steps, 100), 1e6)
    return _Truth(reference.worth(best), reference.worth(chosen), steps, conditioning)


def _induct(
    reference: RewardReference | GoalReference, query: Query, last: Values, follow: Follow
) -> _Truth:
    if isinstance(reference, GoalReference):
        moves, last = reference.moves, np.where(reference.goal, 1.0 - 2 * query.minimize, 0.0)
        reward, ends = np.zeros(moves.shape[0]), reference.ends
    else:
        moves, reward = reference.weights, reference.reward
        ends = np.zeros(len(last), bool) if query.goal is None else query.goal
        last = np.where(ends, 0.0, last)
    best, earned, steps = last, last, query.horizon or 0
    for step in reversed(range(steps)):
        best = np.where(ends, last, reference.best(reward + moves @ best))
        earned = np.where(ends, last, (reward + moves @ earned)[follow(step)])
    return _Truth(best, earned, steps, steps)


def _goal_model(model: MDP, query: Query) -> GoalModel:
    """Under a cost bound, with a copy of the states for each amount spent."""
    pairs, (goal, avoid) = model.pairs, query.targets()
    moves, owner = pairs.rows()[pairs.row], pairs.owners()
    if query.cost_bound is None:
        reward = pairs.reward if query.minimize == model.costs else -pairs.reward
        return GoalModel(moves, owner, None if query.is_chance else reward, goal, avoid)
    levels, entries = cost_levels(model, query), moves.tocoo()
    spent = np.arange(levels.top + 1)[:, None]
    reached = spent + levels.cost[entries.row]
    rows = spent * len(owner) + entries.row
    columns = np.minimum(reached, levels.top) * pairs.size + entries.col
    # One more state, with one pair, stands for having overspent.
    shape = len(spent) * len(owner) + 1, len(spent) * pairs.size + 1
    columns[(reached > levels.top) & levels.capped] = shape[1] - 1
    data = np.broadcast_to(entries.data, rows.shape).ravel()
    return GoalModel(
        sparse.csr_array((data, (rows.ravel(), columns.ravel())), shape),
        np.append(spent * pairs.size + owner, shape[1] - 1),
        None,
        np.append((spent >= levels.least) & goal, False),
        np.append(np.tile(avoid, len(spent)), True),
    )
