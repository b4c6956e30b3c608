"""Solve a meta-level model, and keep of the solution only what a running agent needs."""

from collections.abc import Callable, Mapping
from typing import Any

from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.table import Table
from bdi_pomdp.solvers.mdp.iterations import solve_discounted
from bdi_pomdp.solvers.solution import Solution

# In tolerances. A table acts unless deliberating is better by this much.
TIE_MARGIN = 2


def compile_table(
    operator: Any,
    solver: str,
    tolerance: float,
    *,
    made_by: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> tuple[Table, Solution]:
    """Solve a Bellman operator whose `space` numbers its states.

    The table deliberates only where that is better by more than the error in the values can
    explain, so a tie goes to acting.
    """
    solution = solve_discounted(
        operator,
        solver,
        tolerance,
        time_limit=time_limit,
        progress=progress,
        tie_margin=TIE_MARGIN * tolerance,
    )
    record = _record(made_by, solution, tolerance)
    return Table.from_choices(operator.space, META_ACTIONS, solution.policy, record), solution


def compile_controller(
    model: POMDP,
    solver: str,
    tolerance: float,
    *,
    made_by: Mapping[str, Any] | None = None,
    time_limit: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
) -> Controller:
    """Solve a POMDP, and fold its policy into a minimal finite-state controller."""
    from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

    solution = solve_pomdp(
        model, solver, tolerance, time_limit=time_limit, progress=progress, threads=threads
    )
    controller = solution.controller()
    bounds = {"lower": solution.lower, "upper": solution.upper}
    controller.made_by = _record(made_by, solution, tolerance) | bounds
    return controller


def _record(made_by: Mapping[str, Any] | None, solution: Any, tolerance: float) -> dict[str, Any]:
    return {
        **(made_by or {}),
        "solver": solution.solver,
        "tolerance": tolerance,
        "iterations": solution.iterations,
        "error_bound": float(solution.error_bound),
        "converged": bool(solution.converged),
        "release": VERSION,
    }
