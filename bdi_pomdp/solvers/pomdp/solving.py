"""Solve a POMDP: check the request, run a solver, and put its answer in the model's terms."""

import math
import warnings
from collections.abc import Callable
from functools import cache

import numpy as np

from bdi_pomdp.common.arguments import checked_time_limit, checked_tolerance, one_of, whole_number
from bdi_pomdp.common.errors import ConvergenceWarning, InputError
from bdi_pomdp.common.interrupts import noting_interrupt
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp import exact
from bdi_pomdp.solvers.pomdp.clock import STALLED, Clock
from bdi_pomdp.solvers.pomdp.controllers import named_vectors
from bdi_pomdp.solvers.pomdp.outcome import Outcome
from bdi_pomdp.solvers.pomdp.pbvi import pbvi
from bdi_pomdp.solvers.pomdp.problem import MAX_VALUE, Problem, discounted_steps, flatten
from bdi_pomdp.solvers.pomdp.relaxations import (
    blind_values,
    informed_values,
    qmdp_values,
    value_at_start,
)
from bdi_pomdp.solvers.pomdp.search import search
from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
from bdi_pomdp.solvers.table import POMDP_SOLVERS, POMDP_TOLERANCE, RELAXATIONS

SOLVERS, DEFAULT_TOLERANCE = tuple(POMDP_SOLVERS), POMDP_TOLERANCE
MAX_HORIZON = 100_000

# The work that `auto` allows an exact answer over a finite horizon, before it turns to search.
_EXACT_BUDGET = 3 * 10**8


def solve_pomdp(
    model: POMDP,
    solver: str = "auto",
    tolerance: float | None = None,
    *,
    horizon: int | None = None,
    time_limit: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
    seed: int = 0,
) -> POMDPSolution:
    """Bound the optimal value at the start to within `tolerance`, and find a policy.

    At the time limit, on Ctrl-C or when memory runs short, the best answer so far is returned,
    unconverged and with a `ConvergenceWarning`.
    """
    solver, threads = one_of("POMDP solver", solver, SOLVERS), thread_count(threads)
    tolerance = DEFAULT_TOLERANCE if tolerance is None else checked_tolerance(tolerance)
    time_limit, seed = checked_time_limit(time_limit), whole_number("seed", seed, 0)
    horizon = None if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
    _require_finite_values(model, horizon)
    if solver == "auto" and horizon is None:
        solver = "search"
    for each in ("exact", "search") if solver == "auto" else (solver,):
        _load_kernels(each)
    clock = Clock(time_limit, progress, model.costs)
    with noting_interrupt(clock.interrupted):
        solver, outcome = _run(model, solver, tolerance, horizon, clock, threads, seed)
        lower, upper = clock.bounds(outcome.lower, outcome.upper)
        converged = upper - lower <= tolerance
        made_by = {
            "solver": solver,
            "tolerance": tolerance,
            "discount": model.discount,
            "horizon": horizon,
            "costs": model.costs,
            "seed": seed,
            "lower": lower,
            "upper": upper,
            "converged": converged,
            "release": VERSION,
        }
        steps_left = outcome.steps_left if horizon else None
        policy = named_vectors(model, outcome.vectors, outcome.actions, steps_left, made_by)
    stopped = None if converged else outcome.stopped or STALLED
    if stopped:
        warnings.warn(
            f"{solver} stopped with a gap of {upper - lower:.3g}, above the tolerance of "
            f"{tolerance:g}: {stopped}",
            ConvergenceWarning,
            stacklevel=3,
        )
    return POMDPSolution(
        lower,
        upper,
        upper - lower,
        converged,
        outcome.iterations,
        solver,
        clock.seconds,
        stopped,
        policy,
        model,
        tolerance,
        outcome.plans,
    )


def _run(
    model: POMDP,
    solver: str,
    tolerance: float,
    horizon: int | None,
    clock: Clock,
    threads: int,
    seed: int,
) -> tuple[str, Outcome]:
    if solver == "exact" and horizon is None:
        return solver, exact.solve_discounted(model, tolerance, clock)
    if solver in ("auto", "exact") and horizon is not None:
        try:
            budget = _EXACT_BUDGET if solver == "auto" else math.inf
            return "exact", exact.solve_finite(model, horizon, tolerance, clock, budget)
        except exact.Stopped as stop:
            if solver == "exact":
                # Its stages are for fewer steps than were asked, so only the first bounds stand.
                first = search(flatten(model, horizon), tolerance, Clock(0), threads, seed)
                return solver, first._replace(stopped=str(stop))
    problem = flatten(model, horizon)
    if solver == "pbvi":
        return solver, pbvi(problem, tolerance, clock, seed)
    if solver in RELAXATIONS:
        return solver, _relaxation(problem, solver, tolerance, clock)
    return "search", search(problem, tolerance, clock, threads, seed)


def _relaxation(problem: Problem, solver: str, tolerance: float, clock: Clock) -> Outcome:
    """The upper bound's own vectors, unless a blind policy is already proven as good."""
    values = (qmdp_values if solver == "qmdp" else informed_values)(problem, tolerance / 10, clock)
    blind = blind_values(problem, tolerance / 10, clock)
    lower, upper = value_at_start(problem, blind.T), value_at_start(problem, values)
    clock.report(lower, upper, 1, len(blind))
    layers = problem.horizon or 1
    vectors = (blind if upper - lower <= tolerance else values.T).reshape(len(blind) * layers, -1)
    actions, layer = np.divmod(np.arange(len(vectors)), layers)
    stopped = clock.stopped or f"{solver} only bounds the value; the solver search closes the gap"
    return Outcome(lower, upper, 1, stopped, vectors, actions, layer + 1, None)


def toy_model() -> POMDP:
    """A state that stays, and may be heard or guessed. Solving it loads a solver's kernels."""
    stay, reset, hear = np.eye(2), np.full((2, 2), 0.5), np.array([[0.9, 0.1], [0.1, 0.9]])
    return POMDP([stay, reset, reset], [hear, reset, reset], [[0, 1, -4], [0, -4, 1]], discount=0.5)


@cache
def _load_kernels(solver: str) -> None:
    """Compiling must count against neither the time limit nor `seconds`."""
    _run(toy_model(), solver, DEFAULT_TOLERANCE, None, Clock(), 1, 0)


def _require_finite_values(model: POMDP, horizon: int | None) -> None:
    if horizon is None and model.discount == 1:
        raise InputError(
            "with discount 1 the total over an endless run need not be finite; "
            "give --horizon N, or a --discount below 1"
        )
    largest = float(np.abs(model.rewards).max())
    if largest * discounted_steps(model.discount, horizon) > MAX_VALUE:
        raise InputError(
            f"a reward of size {largest:g} allows values over {MAX_VALUE:g}, the limit; "
            "rescale the rewards"
        )
