"""Optimistic value iteration (Hartmanns and Kaminski, CAV 2020), for both bounds.

A block's Bellman operator T is monotone, and has one fixed point once `qualitative` has done its
work. So Tu ≤ u proves that u is an upper bound, and Tl ≥ l that l is a lower one, wherever they
came from. Gauss-Seidel sweeps find an estimate, and the bounds are guessed either side of it.
"""

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.topological.blocks import (
    ONE,
    STOP,
    TINY,
    Block,
    BlockProgress,
    Reach,
    ceiling,
    pair_value,
)

# Plain ints would each be a type of their own, and have the kernels compiled again.
LOWER, UPPER, BOTH = np.arange(1, 4)
# Verification is given up after this many sweeps that leave no fewer states failing.
_PATIENCE = 300


@kernel(_nrt=False, fastmath={"contract"})
def sweep(block: Block, maximize: bool, values: Values, factor: float) -> tuple[float, float]:
    """One Gauss-Seidel sweep of `factor` · T. Returns the largest relative change, and the sum."""
    largest, total, pair = 0.0, 0.0, np.uint64(0)
    for state in range(np.uint64(len(values))):
        best, pair = pair_value(block, pair, values), pair + ONE
        while pair < block.first_pair[state + ONE]:
            value, pair = pair_value(block, pair, values), pair + ONE
            best = max(best, value) if maximize else min(best, value)
        best = max(best * factor, TINY)
        largest, total = (
            max(largest, abs(best - values[state]) / best),
            total + (best - values[state]),
        )
        values[state] = best
    return largest, total


@kernel()
def extrapolate(block: Block, reach: Reach, values: Values, rate: float) -> None:
    """Sweep, and add all later changes, each `rate` times the one before (Aitken's method)."""
    before = values.copy()
    sweep(block, reach.maximize, values, 1.0)
    for state, value in enumerate(values):
        limit = value + (value - before[state]) * rate / (1 - rate)
        values[state] = min(max(limit, value / 16), ceiling(reach))


@kernel()
def verify_margin(
    block: Block, reach: Reach, work: BlockProgress, margin: float, sides: np.integer, tries: int
) -> bool:
    """As `verify`, at a relative `margin` from the values."""
    spread = np.empty(len(work.values))
    for state, value in enumerate(work.values):
        spread[state] = value * margin
    return verify(block, reach, work, spread, sides, tries)


@kernel()
def verify(
    block: Block, reach: Reach, work: BlockProgress, spread: Values, sides: np.integer, tries: int
) -> bool:
    """Whether so many sweeps prove bounds at `spread` from the values, on the `sides` asked for.

    If so they go into `work`. The worse of the two comes with a policy that achieves it.
    """
    size, top, hopeful = len(spread), ceiling(reach), 1 if reach.maximize else 0
    guess, greedy = np.empty((size, 2)), np.empty(size, np.uint32)
    for state, value in enumerate(work.values):
        guess[state, 0] = max(value - spread[state], TINY) if sides & LOWER else TINY
        guess[state, 1] = min(value + spread[state], top) if sides & UPPER else top
    failures, fewest, idle = 1, size + 1, 0
    while failures > 0 and tries and idle < _PATIENCE and not reach.signals[STOP]:
        failures, tries = _tighten(block, reach.maximize, top, guess, greedy), tries - 1
        fewest, idle = min(failures, fewest), 0 if failures < fewest else idle + 1
    for state in range(0 if failures else size):
        if sides & (UPPER if reach.maximize else LOWER):
            known, proven = work.bounds[state, hopeful], guess[state, hopeful]
            work.bounds[state, hopeful] = min(known, proven) if hopeful else max(known, proven)
        if sides & (LOWER if reach.maximize else UPPER):
            work.bounds[state, 1 - hopeful], work.policy[state] = (
                guess[state, 1 - hopeful],
                greedy[state],
            )
    return not failures


@kernel(_nrt=False, fastmath={"contract"})
def _tighten(block: Block, maximize: bool, top: float, bounds: Values, policy: Indices) -> int:
    """Sweep l ← max(l, Tl) and u ← min(u, Tu), rounding outward. No value exceeds `top`.

    Returns the number of states at which T moved a bound outward, or -1 if the bounds crossed. At
    0 they are proven, and `policy`, which is greedy for the worse of them, achieves that one.
    """
    down, up = 1 - block.precision, 1 + block.precision
    failures, crossed, pair = 0, False, np.uint64(0)
    for state in range(np.uint64(len(policy))):
        lower = upper = -np.inf if maximize else np.inf
        choice = pair
        while pair < block.first_pair[state + ONE]:
            low = high = block.constant[pair]
            entry, last = np.uint64(block.first_entry[pair]), block.first_entry[pair + ONE]
            while entry < last:
                low += block.weight[entry] * bounds[block.column[entry], 0]
                high += block.weight[entry] * bounds[block.column[entry], 1]
                entry += ONE
            if maximize:
                choice = pair if low > lower else choice
                lower, upper = max(lower, low), max(upper, high)
            else:
                choice = pair if high < upper else choice
                lower, upper = min(lower, low), min(upper, high)
            pair += ONE
        lower, upper = max(lower * down, TINY), min(max(upper * up, TINY), top)
        failures += (lower < bounds[state, 0]) | (not upper <= bounds[state, 1])
        lower, upper = max(lower, bounds[state, 0]), min(upper, bounds[state, 1])
        bounds[state, 0], bounds[state, 1], policy[state] = lower, upper, choice
        crossed |= lower > upper
    return -1 if crossed else failures
