"""Point-based value iteration (Pineau, Gordon and Thrun, 2003).

Backups sweep a set of beliefs until its values settle. Then each belief adds successors, by one
simulated step for each action, until the set has doubled. Nothing lowers the upper bound, which
is the fast informed bound.
"""

import numpy as np

from bdi_pomdp.solvers.pomdp import lower as lower_kernels
from bdi_pomdp.solvers.pomdp.clock import MEMORY, Clock
from bdi_pomdp.solvers.pomdp.layout import split
from bdi_pomdp.solvers.pomdp.outcome import Outcome, from_plans
from bdi_pomdp.solvers.pomdp.problem import Problem
from bdi_pomdp.solvers.pomdp.relaxations import blind_values, informed_values, value_at_start
from bdi_pomdp.solvers.pomdp.search import memory_limit
from bdi_pomdp.solvers.pomdp.searchers import LowerSearcher, size_in_bytes

MAX_BELIEFS = 2048
# The set is complete once this many simulated steps have barely enlarged it.
_PATIENCE = 256
_FINISHED = "pbvi does not lower its upper bound"


def pbvi(problem: Problem, tolerance: float, clock: Clock, seed: int) -> Outcome:
    """Raise the lower bound on up to `MAX_BELIEFS` beliefs, while simulation finds new ones."""
    layout, limit = split(problem), memory_limit()
    blind = blind_values(problem, tolerance / 10, clock)
    guide = informed_values(problem, tolerance / 10, clock)
    lower, upper = (
        LowerSearcher(problem, layout, blind, guide, tolerance, seed),
        value_at_start(problem, guide),
    )
    random, sweeps, fruitless, stopped = np.random.default_rng(seed), 0, 0, None
    while upper - lower.value > tolerance and not stopped:
        last = lower.beliefs >= MAX_BELIEFS or fruitless >= _PATIENCE
        gain, sweeps = _sweep(lower, clock), sweeps + 1
        clock.report(lower.value, upper, sweeps, lower.active)
        stopped = clock.stopped or (MEMORY if size_in_bytes(lower.data) > limit else None)
        if last and gain * problem.reach <= tolerance:
            stopped = stopped or _FINISHED
        elif not last and gain * problem.reach <= max(tolerance, (upper - lower.value) / 10):
            count = lower.beliefs
            _grow(lower, random)
            grew = lower.beliefs > 1.1 * count
            fruitless = 0 if grew else fruitless + count * len(blind)
    return from_plans(
        problem, layout, lower.best_plans(), blind, upper, sweeps, stopped, tidy=not clock.stopped
    )


def _sweep(lower: LowerSearcher, clock: Clock) -> float:
    """Back up every belief, newest first. Returns the greatest gain."""
    node, gain = lower.beliefs, 0.0
    while node and not clock.stopped:
        lower.make_room()
        node, gained = lower_kernels.sweep(
            lower.layout, lower.data, node, lower.count("work") + 10**7
        )
        gain = max(gain, gained)
    lower.prune(clock)
    return gain


def _grow(lower: LowerSearcher, random: np.random.Generator) -> None:
    """Add simulated successors until the set has doubled."""
    count, actions = lower.beliefs, len(lower.layout.rewards)
    for pair in random.permutation(count * actions).tolist():
        if lower.beliefs >= min(2 * count, MAX_BELIEFS):
            break
        lower.make_room()
        lower_kernels.add_successor(lower.layout, lower.data, *divmod(pair, actions))
