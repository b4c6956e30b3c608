"""Every solver behind one call, with its answer in one form."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bdi_pomdp.common.kernels import always_compiled
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.compiler.solving import TIE_MARGIN
from bdi_pomdp.experiments.comparison.design import Configuration
from bdi_pomdp.experiments.comparison.isolation import Task
from bdi_pomdp.experiments.comparison.peers import PEER_SOLVERS, PEERS, Solve
from bdi_pomdp.experiments.comparison.sources import Family, Model, Source, WorldModel
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.mdp.iterations import solve_discounted
from bdi_pomdp.solvers.mdp.solving import solve_mdp
from bdi_pomdp.solvers.pomdp.solving import solve_pomdp
from bdi_pomdp.solvers.table import RELAXATIONS
from bdi_pomdp.worlds.meta_model import TableOperator

# A trace keeps a point only if it comes this much later than the last.
_TRACE_SPACING = 1.05
_WARM_UP_SECONDS = 0.05


class SolverOutput(NamedTuple):
    """What a solver claims. `values` is a POMDP's lower and upper bound; a peer claims no bound."""

    values: Any
    policy: Any
    iterations: float
    converged: bool = True
    error_bound: float = math.nan
    stopped: str = ""
    trace: tuple[tuple[float, float], ...] = ()
    """Seconds, and the solver's own estimate of its error."""
    earns_lower: bool = True
    """Whether a POMDP's policy is promised to earn the lower bound."""


def task_for(
    source: Source, model: Model, config: Configuration, seconds: float, seed: int
) -> Task:
    return Task(
        partial(warm_up, source, config),
        partial(_prepare, source, model, config, seconds, seed),
    )


@always_compiled()
def warm_up(source: Source, config: Configuration) -> None:
    """Load the solver's kernels by solving a small model. If that fails, so may the real run."""
    # A peer has no time limit, so it gets a model without the ties on which it might cycle.
    small = Family("garnet", 12, 0, 0.5) if config.solver in PEER_SOLVERS else source
    with suppress(Exception):
        _prepare(source, small.small(), config, _WARM_UP_SECONDS, 0)()


def _prepare(
    source: Source, model: Model, config: Configuration, seconds: float, seed: int
) -> Callable[[], SolverOutput]:
    threadpool_limits(config.threads)
    if isinstance(model, MDP) and config.solver in PEER_SOLVERS:
        peer, _, method = config.solver.partition(":")
        return partial(_solve_by_peer, PEERS[peer].prepare(model, method, config.tolerance))
    if isinstance(model, POMDP):
        return partial(_solve_pomdp, model, config, seconds, seed)
    if isinstance(source, WorldModel):
        model = source.build(threads=config.threads)
    return partial(_solve_mdp, model, config, seconds)


def _solve_by_peer(solve: Solve) -> SolverOutput:
    values, policy, iterations = solve()
    return SolverOutput(
        np.asarray(values, float),
        None if policy is None else np.asarray(policy),
        np.asarray(iterations).item(),
    )


def _solve_mdp(model: MDP | TableOperator, config: Configuration, seconds: float) -> SolverOutput:
    trace = _Trace()
    limits: dict[str, Any] = {"time_limit": seconds, "progress": trace}
    if isinstance(model, MDP):
        found = solve_mdp(model, config.solver, config.tolerance, threads=config.threads, **limits)
    else:
        margin = TIE_MARGIN * config.tolerance
        found = solve_discounted(
            model, config.solver, config.tolerance, tie_margin=margin, **limits
        )
    relative = isinstance(model, MDP) and model.query.get("relative")
    bound = found.relative_error_bound if relative else found.error_bound
    policy = found.policy if found.schedule is None else found.schedule
    claims = found.iterations, found.converged, bound, found.stopped or ""
    return SolverOutput(found.values, policy, *claims, trace.ending(bound))


def _solve_pomdp(model: POMDP, config: Configuration, seconds: float, seed: int) -> SolverOutput:
    trace = _Trace()
    found = solve_pomdp(
        model,
        config.solver,
        config.tolerance,
        time_limit=seconds,
        progress=trace,
        threads=config.threads,
        seed=seed,
    )
    claims = found.iterations, found.converged, found.error_bound, found.stopped or ""
    answer = SolverOutput(
        (found.lower, found.upper), found.policy, *claims, trace.ending(found.error_bound)
    )
    return answer._replace(earns_lower=found.solver not in RELAXATIONS)


class _Trace:
    """A progress callback that keeps a few points a doubling of the time."""

    def __init__(self) -> None:
        self._points: list[tuple[float, float]] = []
        self._began, self._due = time.perf_counter(), 0.0

    def __call__(self, progress: Progress) -> None:
        if (seconds := time.perf_counter() - self._began) >= self._due:
            self._points.append((seconds, progress.error))
            self._due = seconds * _TRACE_SPACING

    def ending(self, error: float) -> tuple[tuple[float, float], ...]:
        return (*self._points, (time.perf_counter() - self._began, float(error)))
