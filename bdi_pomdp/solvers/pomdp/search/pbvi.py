"""Point-based value iteration (Pineau, Gordon and Thrun, 2003).

Backups sweep a set of beliefs until its values settle. Then each belief adds successors, by one
simulated step for each action, until the set has doubled. Nothing lowers the upper bound, which
is the fast informed bound.
"""

import numpy as np

from bdi_pomdp.solvers.pomdp.progress import MEMORY, STRIDE, POMDPClock, memory_limit
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.relaxations import informed_values, value_at_start
from bdi_pomdp.solvers.pomdp.search.lower import add_successor, sweep
from bdi_pomdp.solvers.pomdp.search.searchers import LowerSearcher, size_in_bytes
from bdi_pomdp.solvers.pomdp.search.space import SearchResult, SearchSpace, solve_by_points

MAX_BELIEFS = 2048
# The set is complete once this many simulated steps have barely enlarged it.
_PATIENCE = 256
_FINISHED = "pbvi does not lower its upper bound"


def solve_pbvi(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    """Raise the lower bound on up to `MAX_BELIEFS` beliefs, while simulation finds new ones."""
    return solve_by_points(request, clock, informed_values, _iterate)


def _iterate(space: SearchSpace, request: POMDPRequest, clock: POMDPClock) -> SearchResult:
    flat, tolerance, limit = space.flat, request.tolerance, memory_limit()
    lower, upper = LowerSearcher(space, request.seed), value_at_start(flat, space.guide)
    random, sweeps, fruitless, stopped = np.random.default_rng(request.seed), 0, 0, None
    while upper - lower.value > tolerance and not stopped:
        last = lower.beliefs >= MAX_BELIEFS or fruitless >= _PATIENCE
        gain, sweeps = _sweep(lower, clock) * flat.effective_horizon, sweeps + 1
        clock.report(lower.value, upper, sweeps, lower.active)
        stopped = clock.stopped or (MEMORY if size_in_bytes(lower.data) > limit else None)
        if last and gain <= tolerance:
            stopped = stopped or _FINISHED
        elif not last and gain <= max(tolerance, (upper - lower.value) / 10):
            count = lower.beliefs
            _grow(lower, random, clock)
            grew = lower.beliefs > 1.1 * count
            fruitless = 0 if grew else fruitless + count * len(flat.rewards)
    return SearchResult(lower.best_plans(), upper, sweeps, stopped, tidy=not clock.stopped)


def _sweep(lower: LowerSearcher, clock: POMDPClock) -> float:
    """Back up every belief, newest first. Returns the greatest gain."""
    node, gain = lower.beliefs, 0.0
    while node and not clock.stopped:
        lower.make_room()
        node, gained = sweep(lower.model, lower.data, node, lower.count("work") + STRIDE)
        gain = max(gain, gained)
    lower.prune(clock)
    return gain


def _grow(lower: LowerSearcher, random: np.random.Generator, clock: POMDPClock) -> None:
    """Add simulated successors until the set has doubled."""
    count, actions = lower.beliefs, len(lower.model.rewards)
    for pair in random.permutation(count * actions).tolist():
        if lower.beliefs >= min(2 * count, MAX_BELIEFS) or clock.stopped:
            break
        lower.make_room()
        add_successor(lower.model, lower.data, *divmod(pair, actions))
