"""Solve an MDP: check the request, pick the method, and put the answer in the user's terms."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np

from bdi_pomdp.common.arguments import checked_tolerance, one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.mdp.arguments import MDPOptions, PolicyLike, followed, state_values
from bdi_pomdp.solvers.mdp.average import solve_average
from bdi_pomdp.solvers.mdp.context import Effort, Findings, SolveContext
from bdi_pomdp.solvers.mdp.cost_bound import cost_levels, solve_within_both, solve_within_cost
from bdi_pomdp.solvers.mdp.error_bounds import ErrorBounds
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.goals import solve_chance, solve_until_goal
from bdi_pomdp.solvers.mdp.horizon import Follow, solve_horizon, solve_within_steps
from bdi_pomdp.solvers.mdp.induced_chain import induced_model, mixed_chances
from bdi_pomdp.solvers.mdp.query import Query, checked_query
from bdi_pomdp.solvers.mdp.relative import Method, solve_one_signed, tightened
from bdi_pomdp.solvers.mdp.restating import facing, in_own_sense, stopping_at, stopping_chances
from bdi_pomdp.solvers.mdp.total import solve_total
from bdi_pomdp.solvers.solution import Solution
from bdi_pomdp.solvers.table import MDP_SOLVERS, MDP_TOLERANCE


def solve_mdp(
    model: MDP, solver: str = "auto", tolerance: float | None = None, **options: Unpack[MDPOptions]
) -> Solution:
    """As `bdi_pomdp.solve`, for an MDP."""
    context, solver = _new_context(options), one_of("solver", solver, MDP_SOLVERS)
    with context.clock.running(catch_interrupt=False):
        query = checked_query(model, options)
        return _solve(model, query, Effort(solver, _tolerance(tolerance)), options, context)


def evaluate_mdp_policy(
    model: MDP, policy: PolicyLike | Solution, tolerance: float | None, options: MDPOptions
) -> Solution:
    """As `bdi_pomdp.evaluate_policy`."""
    context, effort = _new_context(options), Effort("auto", _tolerance(tolerance))
    with context.clock.running(catch_interrupt=False):
        query = checked_query(model, options, usual_query(model, policy))
        if isinstance(policy, Solution) and policy.schedule is not None:
            follow = followed(model, policy.schedule, schedule_shape(model, query))
            return _solve(model, query, effort, options, context, follow)
        policy = policy.policy if isinstance(policy, Solution) else policy
        chain = induced_model(model, policy, discounted=query.objective == "discounted")
        if query.cost_bound is not None and chain.rewards_averaged:
            raise InputError(
                "cost_bound needs each state's cost to be certain, and this policy mixes actions "
                "of different costs; give one action for each state"
            )
        solution = _solve(chain, query, effort, options, context)
        return replace(solution, _model=model, _pair_chances=mixed_chances(model, policy))


def usual_query(model: MDP, given: object) -> Query | None:
    """The query that a solution answers, if it has a goal or a sense that the model does not."""
    query = given._query if isinstance(given, Solution) and isinstance(model, MDP) else None
    if query is None or (query.goal is None and query.minimize == model.costs):
        return None
    if query.goal is not None and len(query.goal) != model.pairs.size:
        raise InputError("the solution is of a model with other states; give this model's goal")
    return query


def schedule_shape(model: MDP, query: Query) -> tuple[int, ...]:
    """The steps and the levels of cost, where the query has them."""
    steps = () if query.horizon is None else (query.horizon,)
    return steps if query.cost_bound is None else (*steps, cost_levels(model, query).top + 1)


def _new_context(options: MDPOptions) -> SolveContext:
    limits = options.get("time_limit"), options.get("max_iterations")
    return SolveContext(*limits, options.get("progress"), options.get("threads"))


def _tolerance(given: float | None) -> float:
    return MDP_TOLERANCE if given is None else checked_tolerance(given)


def _solve(
    model: MDP,
    query: Query,
    effort: Effort,
    options: MDPOptions,
    context: SolveContext,
    follow: Follow | None = None,
) -> Solution:
    if isinstance(initial := options.get("initial"), Solution):
        initial = initial.bias if query.objective == "average" else initial.values
    if initial is not None:
        effort = effort._replace(start=state_values(model, "initial", initial, guess=True))
    try:
        if query.horizon is not None or query.cost_bound is not None:
            found = _solve_bounded(model, query, effort, options, context, follow)
        elif query.is_chance:
            found = solve_chance(model, query, effort, context)
        elif query.goal is not None and query.objective == "total":
            found = solve_until_goal(model, query, effort, context)
        else:
            found = _solve_endless(model, query, effort, context)
    except Stopped:
        found = Findings(np.zeros(model.pairs.size), math.inf, model.pairs.first_pair[:-1])
    size = model.n_states
    found = found._replace(
        values=found.values[:size],
        errors=found.errors[:size] if isinstance(found.errors, np.ndarray) else found.errors,
        policy=model.pair_actions.take(found.policy[:size], mode="clip"),
        bias=None if found.bias is None else found.bias[:size],
    )
    solution = context.finish(effort, found, model, query)
    if (given := options.get("terminal_values")) is None:
        return solution
    last = in_own_sense(model, state_values(model, "terminal_values", given))
    return replace(solution, _terminal_values=last)


def _solve_bounded(
    model: MDP,
    query: Query,
    effort: Effort,
    options: MDPOptions,
    context: SolveContext,
    follow: Follow | None,
) -> Findings:
    if effort.solver not in ("auto", "value-iteration") or effort.start is not None:
        raise InputError(
            "a horizon or a cost bound is solved by backward induction; leave out solver and "
            "initial, and give any values after the last step as terminal_values"
        )
    if query.horizon is None:
        return solve_within_cost(model, query, effort.tolerance, follow, context)
    if query.cost_bound is not None:
        return solve_within_both(model, query, follow, context)
    faced, given = facing(model, query.minimize), options.get("terminal_values")
    last = state_values(faced, "terminal_values", 0.0 if given is None else given)
    if query.goal is None and follow is None and not query.relative:
        return solve_horizon(faced, query.horizon, last, context)
    return solve_within_steps(faced, query, last, follow, context)


def _solve_endless(model: MDP, query: Query, effort: Effort, context: SolveContext) -> Findings:
    """Discounted, total or average reward. Under a discount, a goal is a terminal state."""
    if query.minimize != model.costs and effort.start is not None:
        effort = effort._replace(start=-effort.start)
    model = facing(model if query.goal is None else stopping_at(model, query.goal), query.minimize)
    if query.objective == "discounted" and model.pairs.discount.max() == 1:
        where = model.describe(int(model.pairs.discount.argmax()))
        remedies = "lengthen its duration", "lower the discount"
        raise InputError(f"{where} is too short to be discounted at all", remedies=remedies)
    if query.objective == "average" and effort.solver == "gauss-seidel":
        raise InputError("gauss-seidel may not converge under average reward; use auto")
    one_by_one = query.relative and effort.solver == "auto" and query.objective != "average"
    if one_by_one and (found := solve_one_signed(model, effort, context)) is not None:
        return found
    return tightened(model, _METHODS[query.objective], effort, query.relative, context)


def _solve_discounted(model: MDP, effort: Effort, context: SolveContext) -> Findings:
    operator, start = ExplicitOperator(model.pairs, context), effort.start
    if start is None:
        start = (
            operator.lower_bound() if effort.solver == "gauss-seidel" else np.zeros(operator.size)
        )
    stopping = stopping_chances(model)
    bounds = ErrorBounds(operator, effort.tolerance, (stopping.max(), stopping.min()))
    answer = operator.solve(effort.solver, start, bounds)
    values: Values = answer.values + bounds.middle
    errors = np.full(operator.size, answer.bound)
    ended = np.r_[np.flatnonzero(model.terminal), model.n_states : operator.size]
    values[ended] = errors[ended] = 0.0
    return Findings(in_own_sense(model, values), errors, answer.policy)


_METHODS: dict[str, Method] = {
    "discounted": _solve_discounted,
    "total": solve_total,
    "average": solve_average,
}
