"""Solve an MDP: check the request, pick the objective, and put the answer in the user's terms."""

from typing import Unpack

import numpy as np

from bdi_pomdp.common.arguments import checked_tolerance, one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.solvers.mdp.arguments import MDPOptions, checked_objective, state_values
from bdi_pomdp.solvers.mdp.average import solve_average
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import ErrorBounds
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.horizon import solve_horizon
from bdi_pomdp.solvers.mdp.total import solve_total
from bdi_pomdp.solvers.solution import Solution
from bdi_pomdp.solvers.table import MDP_SOLVERS, MDP_TOLERANCE


def solve_mdp(
    model: MDP, solver: str = "auto", tolerance: float | None = None, **options: Unpack[MDPOptions]
) -> Solution:
    """As `bdi_pomdp.solve`, for an MDP."""
    solver = one_of("solver", solver, MDP_SOLVERS)
    tolerance = MDP_TOLERANCE if tolerance is None else checked_tolerance(tolerance)
    horizon, initial = options.get("horizon"), options.get("initial")
    terminal_values = options.get("terminal_values")
    objective = checked_objective(model, options.get("objective"), horizon, terminal_values)
    limits = options.get("time_limit"), options.get("max_iterations")
    context = SolveContext(*limits, options.get("progress"), options.get("threads"))
    if isinstance(initial, Solution):
        initial = initial.bias if objective == "average" else initial.values
    start = None if initial is None else state_values(model, "initial", initial, guess=True)

    schedule = bias = None
    if horizon is not None:
        if solver not in ("auto", "value-iteration") or initial is not None:
            raise InputError(
                "a finite horizon is solved exactly by backward induction; leave out solver and "
                "initial, and give any values after the last step as terminal_values"
            )
        last = 0.0 if terminal_values is None else terminal_values
        values = state_values(model, "terminal_values", last)
        answer, schedule = solve_horizon(model, int(horizon), values, context)
    elif objective == "average":
        if solver == "gauss-seidel":
            raise InputError("gauss-seidel may not converge under average reward; use auto")
        answer, bias = solve_average(model, solver, tolerance, start, context)
    elif objective == "total":
        answer = solve_total(model, solver, tolerance, start, context)
    else:
        answer = _solve_discounted(model, solver, tolerance, start, context)

    return context.finish(
        solver,
        tolerance,
        _for_user(model, answer.values),
        model.pair_actions[answer.policy[: model.n_states]],
        answer.bound,
        schedule=schedule,
        bias=None if bias is None else _for_user(model, bias),
        _states=model.state_names,
        _actions=model.action_names,
    )


def _solve_discounted(
    model: MDP, solver: str, tolerance: float, start: Values | None, context: SolveContext
) -> Bounded:
    if model.pairs.discount.max() == 1:
        where = model.describe(int(model.pairs.discount.argmax()))
        remedies = "lengthen its duration", "lower the discount"
        raise InputError(f"{where} is too short to be discounted at all", remedies=remedies)
    operator = ExplicitOperator(model.pairs, context)
    if start is None:
        start = operator.lower_bound() if solver == "gauss-seidel" else np.zeros(operator.size)
    bounds = ErrorBounds(operator, tolerance)
    answer = operator.solve(solver, start, bounds)
    values = answer.values + bounds.middle
    values[: model.n_states][model.terminal] = 0.0
    return answer._replace(values=values)


def _for_user(model: MDP, values: Values) -> Values:
    values = values[: model.n_states]
    return 0.0 - values if model.costs else values
