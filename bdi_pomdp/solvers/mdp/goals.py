"""The chance of reaching a goal, and the expected total until it is reached, with no deadline.

`topological` solves these whenever the numbers have one sign. A solver that is asked for by name,
or rewards of both signs, go through the shortest-path solvers instead.
"""

import copy
import warnings

import numpy as np

from bdi_pomdp.common.errors import Note
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.query import Query
from bdi_pomdp.solvers.mdp.relative import tightened
from bdi_pomdp.solvers.mdp.restating import facing, in_own_sense, stopping_at
from bdi_pomdp.solvers.mdp.topological.blocks import BELOW_ONE, TINY
from bdi_pomdp.solvers.mdp.topological.driver import Aim, TopologicalSolver, solve_topological
from bdi_pomdp.solvers.mdp.total import solve_total


def solve_chance(model: MDP, query: Query, effort: Effort, context: SolveContext) -> Findings:
    """x(s) = best_a Σ_t p(t | s, a) x(t), the least solution that is 1 in the goal."""
    aim, (goal, avoid) = Aim(True, not query.minimize, effort.tolerance, True), query.targets()
    if effort.solver == "auto":
        start = None if effort.start is None else np.minimum(np.abs(effort.start), 1.0)
        return solve_topological(model.pairs, (goal, avoid), aim, start, context)

    # Arriving where the chance is 1 pays 1, and states of chance 0 or 1 are terminal.
    bounds = np.zeros((model.pairs.size, 2))
    bounds[goal] = 1.0
    policy = TopologicalSolver(model.pairs, goal | avoid, aim, context).solve(bounds, sweeps=0)
    sure = bounds[:, 0] == 1
    exact = sure | (bounds[:, 1] == 0)
    paid = copy.copy(model)
    paid.costs, paid.pairs = (
        False,
        model.pairs._replace(reward=model.pairs.expect(sure.astype(float))),
    )
    paid = facing(stopping_at(paid, exact), query.minimize)
    found = tightened(paid, solve_total, effort._replace(start=None), query.relative, context)
    return Findings(
        np.where(exact, bounds[:, 0], found.values.clip(TINY, BELOW_ONE)),
        np.where(exact, 0.0, found.errors),
        np.where(exact, policy, found.policy),
    )


def solve_until_goal(model: MDP, query: Query, effort: Effort, context: SolveContext) -> Findings:
    """The best total among the policies that are sure to arrive.

    The greatest cost is a worst case, so it is infinite wherever any policy may never arrive.
    """
    pairs, (goal, avoid) = model.pairs, query.targets()
    worst_case = model.costs and not query.minimize
    low, high = in_own_sense(model, np.array([pairs.reward.min(), pairs.reward.max()]))
    found = None
    if effort.solver == "auto" and (min(low, high) >= 0 or max(low, high) <= 0):
        negative = min(low, high) < 0 or (not (low or high or query.minimize or worst_case))
        # For the best of the sure policies, the worst case serves only where all are sure.
        aim = Aim(False, query.minimize == negative, effort.tolerance, query.relative)
        if not (worst_case and negative):
            found = solve_topological(pairs, (goal, avoid), aim, effort.start, context)
            if aim.maximize and not worst_case and np.isinf(found.values[~avoid]).any():
                found = None
            elif negative:
                found = found._replace(values=0.0 - found.values)
    if found is None:
        found = _by_shortest_path(model, query, effort, context)
    if (endless := np.isinf(found.values)).any():
        found.values[endless] = np.inf if worst_case or query.minimize else -np.inf
        _note_endless(model, found.values, endless & ~avoid, worst_case)
    return found


def _by_shortest_path(model: MDP, query: Query, effort: Effort, context: SolveContext) -> Findings:
    goal, avoid = query.targets()
    endless = np.zeros_like(goal)
    policy: Choices = model.pairs.first_pair[:-1]
    if model.costs and not query.minimize:
        free, aim = (
            model.pairs._replace(reward=np.zeros(len(model.pairs.row))),
            Aim(False, True, 1, False),
        )
        totals = solve_topological(free, (goal, avoid), aim, None, context)
        endless, policy = np.isinf(totals.values), totals.policy
    stopped = facing(stopping_at(model, goal | avoid | endless), query.minimize)
    start = None if effort.start is None or stopped.costs == model.costs else -effort.start
    effort = effort if start is None else effort._replace(start=start)

    def solve(model: MDP, effort: Effort, context: SolveContext) -> Findings:
        return solve_total(model, effort, context, goal | endless)

    found = tightened(stopped, solve, effort, query.relative, context)
    return found._replace(
        values=np.where(endless, np.inf, found.values),
        policy=np.where(endless, policy, found.policy),
    )


def _note_endless(model: MDP, values: Values, endless: np.ndarray, worst_case: bool) -> None:
    listed = np.flatnonzero(endless[: model.n_states] & ~model.terminal)
    if len(listed):
        cause = "some policy may never reach" if worst_case else "no policy is sure to reach"
        warnings.warn(
            f"the total is {values[listed[0]]} in {len(listed):,} of the states, such as "
            f"{model.state_names[listed[0]]!r}: {cause} the goal from there",
            Note,
            stacklevel=2,
        )
