"""Solve a POMDP: check the request, run a solver, and put its answer in the model's terms."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pkgutil import resolve_name
from typing import TypeGuard

import numpy as np

from bdi_pomdp.common.arguments import checked_time_limit, checked_tolerance, one_of, whole_number
from bdi_pomdp.common.errors import ConvergenceWarning, Give, InputError
from bdi_pomdp.common.kernels import always_compiled
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.common.threads import thread_count
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.models.factored.model import FactoredPOMDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.controllers import named_vectors
from bdi_pomdp.solvers.pomdp.exact.incremental_pruning import solve_finite
from bdi_pomdp.solvers.pomdp.flat_model import MAX_VALUE, discounted_steps
from bdi_pomdp.solvers.pomdp.observed_start import solve_from_observed_start
from bdi_pomdp.solvers.pomdp.progress import STALLED, POMDPClock
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.relaxations import reward_solution
from bdi_pomdp.solvers.pomdp.search.anytime import solve_search
from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
from bdi_pomdp.solvers.pomdp.unlisted.search import solve_unlisted
from bdi_pomdp.solvers.table import POMDP_SOLVERS, POMDP_TOLERANCE

MAX_HORIZON = 100_000

# The work that `auto` allows an exact answer over a finite horizon, before it turns to search.
_EXACT_BUDGET = 3 * 10**8
# With more states than this, a solve nearly always needs compiled kernels.
_SMALL_MODEL = 200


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
    if model.n_states > _SMALL_MODEL and not _is_unlisted(model):
        for each in ("exact", "search") if solver == "auto" and horizon else (solver,):
            _load_kernels(each)
    clock = POMDPClock(time_limit, progress, model.costs, _rounding(model, horizon))
    with clock.running():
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
    largest = _largest_reward(model)
    if (
        stopped == STALLED
        and 1e-12 * largest * discounted_steps(model.discount, horizon) > tolerance
    ):
        stopped += (
            f", as rounding is too coarse beside a reward of size {largest:g}; "
            "raise the tolerance, or shrink that reward"
        )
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
        horizon,
        found.plans,
        clock.time_limit,
    )


def _run(solver: str, request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    model = request.model
    if _is_unlisted(model) and solver in ("auto", "search") and request.horizon is None:
        return solve_unlisted(model, request, clock)._replace(solver="search")
    if model._seen_at_start() is not None:
        return solve_from_observed_start(request, lambda opened: _run(solver, opened, clock))
    try:
        return resolve_name(f"{__package__}.{POMDP_SOLVERS[solver].function}")(request, clock)
    except Stopped as stop:
        return reward_solution(request, str(stop))._replace(
            solver="search" if solver == "auto" else ""
        )


def solve_auto(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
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
    """Compile before the clock runs, so that Ctrl-C need not wait for the compiler."""
    with always_compiled():
        _run(solver, POMDPRequest(toy_model(), None, POMDP_TOLERANCE), POMDPClock())


def _rounding(model: POMDP, horizon: int | None) -> Callable[[float], float]:
    """How far rounding may move a bound of a given value. A penalty that is avoided adds none."""
    steps = discounted_steps(model.discount, horizon)
    if _is_unlisted(model):
        return lambda value: 1e-12 * steps * (abs(value) + steps * _largest_reward(model))
    gains = steps * float(np.abs(model.rewards.max(axis=1)).max())
    return lambda value: 1e-12 * steps * (abs(value) + gains)


def _is_unlisted(model: POMDP) -> TypeGuard[FactoredPOMDP]:
    return isinstance(model, FactoredPOMDP) and model._listing is None


def _largest_reward(model: POMDP) -> float:
    rewards = np.array(model._network.reward_range()) if _is_unlisted(model) else model.rewards
    return float(max(-rewards.min(), rewards.max()))


def _require_finite_values(model: POMDP, horizon: int | None) -> None:
    if horizon is None and model.discount == 1:
        raise InputError(
            "with discount 1 the total over an endless run need not be finite",
            setting="discount",
            remedies=[Give("horizon", "N"), Give("discount", "X", "below 1")],
        )
    largest = _largest_reward(model)
    if largest * discounted_steps(model.discount, horizon) > MAX_VALUE:
        raise InputError(
            f"a reward of size {largest:g} allows values over {MAX_VALUE:g}, the limit; "
            "rescale the rewards"
        )
