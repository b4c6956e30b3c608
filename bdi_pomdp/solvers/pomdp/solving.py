"""Solve a POMDP: check the request, run a solver, and put its answer in the model's terms."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

import numpy as np

from bdi_pomdp.common.arguments import checked_time_limit, checked_tolerance, one_of, whole_number
from bdi_pomdp.common.errors import ConvergenceWarning, Give, InputError
from bdi_pomdp.common.interrupts import noting_interrupt
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.clock import STALLED, Clock
from bdi_pomdp.solvers.pomdp.controllers import named_vectors
from bdi_pomdp.solvers.pomdp.exact.incremental_pruning import Stopped, solve_finite
from bdi_pomdp.solvers.pomdp.flat_model import MAX_VALUE, discounted_steps
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.search.anytime import solve_search
from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
from bdi_pomdp.solvers.table import POMDP_SOLVERS, POMDP_TOLERANCE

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
    solver, threads = one_of("POMDP solver", solver, POMDP_SOLVERS), thread_count(threads)
    tolerance = POMDP_TOLERANCE if tolerance is None else checked_tolerance(tolerance)
    time_limit, seed = checked_time_limit(time_limit), whole_number("seed", seed, 0)
    horizon = None if horizon is None else whole_number("horizon", horizon, 1, MAX_HORIZON)
    _require_finite_values(model, horizon)
    for each in ("exact", "search") if solver == "auto" and horizon else (solver,):
        _load_kernels(each)
    clock = Clock(time_limit, progress, model.costs)
    with noting_interrupt(clock.interrupted):
        found = _run(solver, POMDPRequest(model, horizon, tolerance, threads, seed), clock)
        solver, (lower, upper) = found.solver or solver, clock.bounds(found.lower, found.upper)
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
        policy = named_vectors(model, found.policy, made_by)
    stopped = None if converged else found.stopped or STALLED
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
        found.iterations,
        solver,
        clock.seconds,
        stopped,
        policy,
        model,
        tolerance,
        found.plans,
    )


def _run(solver: str, request: POMDPRequest, clock: Clock) -> RawSolution:
    return resolve_name(f"{__package__}.{POMDP_SOLVERS[solver].function}")(request, clock)


def solve_auto(request: POMDPRequest, clock: Clock) -> RawSolution:
    """The exact answer over a finite horizon, if a fixed amount of work finds it; else search."""
    model, horizon, tolerance, *_ = request
    if horizon is not None:
        with suppress(Stopped):
            found = solve_finite(model, horizon, tolerance, clock, _EXACT_BUDGET)
            return found._replace(solver="exact")
    return solve_search(request, clock)._replace(solver="search")


def toy_model() -> POMDP:
    """A state that stays, and may be heard or guessed. Solving it loads a solver's kernels."""
    stay, reset, hear = np.eye(2), np.full((2, 2), 0.5), np.array([[0.9, 0.1], [0.1, 0.9]])
    return POMDP([stay, reset, reset], [hear, reset, reset], [[0, 1, -4], [0, -4, 1]], discount=0.5)


@cache
def _load_kernels(solver: str) -> None:
    """Compiling must count against neither the time limit nor `seconds`."""
    _run(solver, POMDPRequest(toy_model(), None, POMDP_TOLERANCE), Clock())


def _require_finite_values(model: POMDP, horizon: int | None) -> None:
    if horizon is None and model.discount == 1:
        raise InputError(
            "with discount 1 the total over an endless run need not be finite",
            setting="discount",
            remedies=[Give("horizon", "N"), Give("discount", "X", "below 1")],
        )
    largest = float(np.abs(model.rewards).max())
    if largest * discounted_steps(model.discount, horizon) > MAX_VALUE:
        raise InputError(
            f"a reward of size {largest:g} allows values over {MAX_VALUE:g}, the limit; "
            "rescale the rewards"
        )
