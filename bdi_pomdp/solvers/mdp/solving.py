"""Solve an MDP: check the request, pick the objective, and put the answer in the user's terms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bdi_pomdp.common.arguments import checked_tolerance, one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Values
from bdi_pomdp.solvers.mdp.average import solve_average
from bdi_pomdp.solvers.mdp.bracket import Bracket
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.horizon import solve_horizon
from bdi_pomdp.solvers.mdp.methods import SOLVERS, settle
from bdi_pomdp.solvers.mdp.requests import checked_objective, state_values
from bdi_pomdp.solvers.mdp.run import Answer, Run
from bdi_pomdp.solvers.mdp.total import solve_total
from bdi_pomdp.solvers.solution import Solution

DEFAULT_TOLERANCE = 1e-6


def solve_mdp(
    model: MDP,
    solver: str = "auto",
    tolerance: float | None = None,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: Any = None,
    initial: Any = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
) -> Solution:
    """As `bdi_pomdp.solve`, for an MDP."""
    solver = one_of("solver", solver, SOLVERS)
    tolerance = DEFAULT_TOLERANCE if tolerance is None else checked_tolerance(tolerance)
    objective = checked_objective(model, objective, horizon, terminal_values)
    run, threads = Run(time_limit, max_iterations, progress), thread_count(threads)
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
        answer, schedule = solve_horizon(model, int(horizon), values, run, threads)
    elif objective == "average":
        if solver == "gauss-seidel":
            raise InputError("gauss-seidel may not converge under average reward; use auto")
        durations = model.pair_durations
        answer, bias = solve_average(model.pairs, durations, solver, tolerance, start, run, threads)
    elif objective == "total":
        answer = solve_total(model, solver, tolerance, start, run, threads)
    else:
        answer = _solve_discounted(model, solver, tolerance, start, run, threads)

    return run.finish(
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
    model: MDP, solver: str, tolerance: float, start: Values | None, run: Run, threads: int
) -> Answer:
    if model.pairs.discount.max() == 1:
        raise InputError(
            f"{model.describe(int(model.pairs.discount.argmax()))} is too short to be discounted "
            "at all; lengthen its duration, or lower the discount"
        )
    operator = ExplicitOperator(model.pairs, run, threads)
    if start is None:
        start = operator.lower_bound() if solver == "gauss-seidel" else np.zeros(operator.size)
    bracket = Bracket(operator, tolerance)
    answer = settle(operator, solver, start, bracket)
    values = answer.values + bracket.middle
    values[: model.n_states][model.terminal] = 0.0
    return answer._replace(values=values)


def _for_user(model: MDP, values: Values) -> Values:
    values = values[: model.n_states]
    return 0.0 - values if model.costs else values
