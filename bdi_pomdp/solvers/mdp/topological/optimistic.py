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
    Estimate,
    Reach,
    ceiling,
    pair_value,
)


@kernel(_nrt=False, fastmath={"contract"})
def sweep(block: Block, maximize: bool, values: Values, factor: float) -> float:
    """One Gauss-Seidel sweep of `factor` · T. Returns the largest relative change."""
    largest, pair = 0.0, np.uint64(0)
    for state in range(np.uint64(len(values))):
        best, pair = pair_value(block, pair, values), pair + ONE
        while pair < block.first_pair[state + ONE]:
            value, pair = pair_value(block, pair, values), pair + ONE
            best = max(best, value) if maximize else min(best, value)
        best = max(best * factor, TINY)
        largest = max(largest, abs(best - values[state]) / best)
        values[state] = best
    return largest


@kernel()
def guess_and_verify(block: Block, reach: Reach, work: Estimate, margin: float, tries: int) -> bool:
    """Whether bounds at a relative `margin` either side of the values can be proven."""
    guess = np.empty((len(work.values), 2))
    for state, value in enumerate(work.values):
        guess[state, 0], guess[state, 1] = value * (1 - margin), value * (1 + margin)
    return verify(block, reach, work, guess, tries)


@kernel()
def verify(block: Block, reach: Reach, work: Estimate, guess: Values, tries: int) -> bool:
    """Whether so many sweeps prove the bounds `guess`. If so they go into `work`, with a policy."""
    size, top = len(guess), ceiling(reach)
    greedy = np.empty(size, np.uint32)
    for state in range(size):
        guess[state, 1] = min(guess[state, 1], top)
    for _ in range(tries):
        failures = _tighten(block, reach.maximize, top, guess, greedy)
        if failures < 0 or reach.signals[STOP]:
            break
        if not failures:
            for state in range(size):
                work.bounds[state, 0], work.bounds[state, 1] = guess[state, 0], guess[state, 1]
                work.policy[state] = greedy[state]
            return True
    return False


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
