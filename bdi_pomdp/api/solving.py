"""Solve a model, or evaluate a policy on it."""

from collections.abc import Callable
from typing import Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.mdp.following import following
from bdi_pomdp.solvers.mdp.requests import checked_objective
from bdi_pomdp.solvers.mdp.solving import solve_mdp
from bdi_pomdp.solvers.solution import Solution


def solve(
    model: MDP | POMDP,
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
    seed: int = 0,
) -> Any:
    """Find the best policy and its values, with a proven bound on their error.

    An MDP gives a `Solution`, and a POMDP bounds at its start belief. A solve that stops short of
    the tolerance warns, and its result is not `converged`.

    Args:
        solver: for an MDP, "auto", "value-iteration", "gauss-seidel", "policy-iteration",
            "modified-policy-iteration" or "linear-program". For a POMDP, "auto", "search", "exact",
            "pbvi", "fib" or "qmdp".
        tolerance: the error allowed; by default 1e-6 for an MDP and 1e-3 for a POMDP.
        objective: "average" for reward per unit of time. Otherwise it follows from the model's
            discount: "discounted" below 1, and "total" at 1. MDPs only.
        horizon: the number of decisions, if it is finite.
        terminal_values: each state's value after the last of them. MDPs only.
        initial: values or a `Solution` to start from. MDPs only.
        time_limit: in seconds.
        max_iterations: no limit by default. MDPs only.
        progress: called after each iteration with an object that has `seconds`, `iterations` and
            `error`, and for a POMDP `lower`, `upper` and `vectors`. It may raise `StopIteration`.
        threads: all cores by default. An MDP's result does not depend on it.
        seed: for the POMDP solvers that sample.
    """
    shared: dict[str, Any] = {
        "horizon": horizon,
        "time_limit": time_limit,
        "progress": progress,
        "threads": threads,
    }
    mdp_only = {
        "objective": objective,
        "terminal_values": terminal_values,
        "initial": initial,
        "max_iterations": max_iterations,
    }
    if not isinstance(model, POMDP):
        return solve_mdp(model, solver, tolerance, **shared, **mdp_only)
    for name, value in mdp_only.items():
        if value is not None:
            raise InputError(f"{name} is for MDPs, and this model is a POMDP; leave it out")
    from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

    return solve_pomdp(model, solver, tolerance, seed=seed, **shared)


def evaluate_policy(
    model: MDP,
    policy: Any,
    tolerance: float | None = None,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: Any = None,
    time_limit: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
) -> Solution:
    """The values of a given policy in an MDP, with a proven bound on their error.

    `policy` is a list of each state's action, a dict from states to actions, a [state][action]
    table of probabilities, or a `Solution`. The other arguments are those of `solve`.
    """
    objective = checked_objective(model, objective, horizon, terminal_values)
    if isinstance(policy, Solution):
        if policy.schedule is not None:
            raise InputError(
                "this solution's actions change with the step; pass its .policy to repeat the "
                "first step's, or verify the whole with check_solution"
            )
        policy = policy.policy
    return solve_mdp(
        following(model, policy, discounted=objective != "average"),
        tolerance=tolerance,
        objective=objective,
        horizon=horizon,
        terminal_values=terminal_values,
        time_limit=time_limit,
        progress=progress,
        threads=threads,
    )
