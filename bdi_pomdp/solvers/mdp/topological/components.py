"""Solve components in topological order, so that each finds the values of its exits proven."""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs
from bdi_pomdp.solvers.mdp.topological.blocks import (
    BELOW_ONE,
    EPSILON,
    OUTSIDE,
    STOP,
    SWEEP_LIMIT,
    SWEEPS,
    TINY,
    Block,
    BlockProgress,
    Reach,
    ceiling,
    extract,
)
from bdi_pomdp.solvers.mdp.topological.in_place import solve_in_place
from bdi_pomdp.solvers.mdp.topological.optimistic import BOTH, extrapolate, sweep, verify_margin
from bdi_pomdp.solvers.mdp.topological.policy_iteration import iterate_policies
from bdi_pomdp.solvers.mdp.topological.qualitative import UNDECIDED, decide, steer_to_exits

_FIRST_SWEEPS = 16
# About how many evaluations it takes to solve a Markov chain by elimination, and any other block.
_ONE_POLICY, _MANY_POLICIES = 3, 18


class _Trend(NamedTuple):
    """How the sweeps are going.

    `change` is the last one's, `rate` its ratio to the one before, and `left` the error if it goes
    on so. The last extrapolation was at the rate `slowest`, and the next waits for `to_beat`.
    """

    sweeps: int
    change: float
    left: float
    rate: float
    slowest: float
    to_beat: float


@kernel()
def solve_components(
    pairs: Pairs, reach: Reach, order: Indices, closes: Mask, first: int, last: int
) -> None:
    """Solve the states between these places of `order`, which must be ends of components."""
    while True:
        first = solve_in_place(pairs, reach, order, closes, first, last)
        if first == last:
            return
        end = first + 1
        while not closes[end - 1]:
            end += 1
        if reach.signals[STOP]:
            for state in order[first:end]:
                reach.bounds[state, 0], reach.policy[state] = 0.0, pairs.first_pair[state]
                reach.bounds[state, 1] = ceiling(reach)
        else:
            _solve_cycle(pairs, reach, order[first:end])
        first = end


@kernel(inline="always")
def _solve_cycle(pairs: Pairs, reach: Reach, members: Indices) -> None:
    """Decide what the graph can, merge end components, and solve for the rest."""
    size, slot = len(members), reach.slot
    for index in range(size):
        slot[members[index]] = index
    whole = block = extract(pairs, reach, members)
    policy = np.empty(size, np.uint32)
    exact, leader = decide(whole, reach.is_chance, reach.maximize, policy)
    rest, left = _number_undecided(reach, members, exact, leader)
    if left:
        if left < size or len(leader):
            block = extract(pairs, reach, rest[:left])
        values = np.zeros(len(block.first_pair) - 1)
        for state in rest[: left if len(reach.start) else 0]:
            values[slot[state]] = reach.start[state]
        _, bounds, choices = _solve_block(block, reach, values)
        for state in rest[:left]:
            lower, upper = bounds[slot[state], 0], bounds[slot[state], 1]
            lower, upper = (
                max(lower, TINY),
                max(min(upper * block.ratio + block.dust, (upper + block.gap)), TINY),
            )
            lower, upper = lower * (1 - EPSILON), upper * (1 + 2 * EPSILON)
            if reach.is_chance:
                lower, upper = min(lower, BELOW_ONE), min(upper, 1.0)
            reach.bounds[state, 0], reach.bounds[state, 1] = lower, upper
            reach.policy[state] = block.origin[choices[slot[state]]]
        if len(leader):
            exits = np.zeros(len(whole.leak), np.bool_)
            for index in range(size):
                for pair in range(whole.first_pair[index], whole.first_pair[index + 1]):
                    chosen = whole.origin[pair] == reach.policy[members[index]]
                    exits[pair] = chosen and exact[index] == UNDECIDED
            steer_to_exits(whole, leader, exits, policy)
    for index in range(size):
        slot[members[index]] = OUTSIDE
        if exact[index] != UNDECIDED or len(leader):
            reach.policy[members[index]] = whole.origin[policy[index]]


@kernel()
def _number_undecided(
    reach: Reach, members: Indices, exact: Values, leader: Indices
) -> tuple[Indices, int]:
    """Store the exact values, and give the other states new slots: one for each end component.

    Returns those states in the order of their slots, and their number.
    """
    size = len(members)
    rest, following = np.empty(size, np.uint32), np.full(len(leader), OUTSIDE, np.uint32)
    left = slots = 0
    for index in range(size):
        state = members[index]
        if exact[index] != UNDECIDED:
            reach.bounds[state, 0] = reach.bounds[state, 1] = exact[index]
            reach.slot[state] = OUTSIDE
        elif len(leader) and leader[index] != index:
            following[index], following[leader[index]] = following[leader[index]], index
        else:
            member = index
            while member != OUTSIDE:
                rest[left], reach.slot[members[member]] = members[member], slots
                left, member = left + 1, following[member] if len(leader) else OUTSIDE
            slots += 1
    return rest, left


@kernel(inline="always")
def _solve_block(block: Block, reach: Reach, values: Values) -> BlockProgress:
    """Sweeps and policy iteration take turns, with twice the effort each time."""
    size, signals = len(block.first_pair) - 1, reach.signals
    work = BlockProgress(values, np.empty((size, 2)), np.empty(size, np.uint32))
    for state in range(size):
        work.bounds[state, 0], work.bounds[state, 1] = 0.0, ceiling(reach)
        work.policy[state] = block.first_pair[state]
    # `floor` is the least relative margin that rounding is thought to allow.
    floor, caution, effort = 16 * block.precision, 0.25, _FIRST_SWEEPS
    margin, trend = max(reach.allowance * size, floor), _Trend(0, 1.0, 1.0, 1.0, 0.0, np.inf)
    while floor < 1e-3:
        trend = _approach(block, reach, values, trend, trend.sweeps + effort, caution * margin)
        if signals[STOP] or trend.sweeps >= signals[SWEEP_LIMIT]:
            break
        scale, left, rate = 1.0, trend.left, trend.rate
        for value in values[: 0 if reach.relative else size]:
            scale = max(scale, value)
        margin = max(reach.allowance * size / scale, floor)
        if left <= caution * margin:
            if verify_margin(block, reach, work, margin, BOTH, trend.sweeps + _FIRST_SWEEPS):
                break
            caution, floor, left, rate = caution / 8, floor * (1 if left else 8), 1.0, 1.0
        # An evaluation may read the block more often, the more sweeps have been in vain.
        reads = 8 + trend.sweeps / 8
        cost = reads * (_ONE_POLICY if len(block.leak) == size else _MANY_POLICIES)
        # The rate says little while values are still spreading, and change by their whole size.
        if (trend.change < 0.5 or 4 * trend.sweeps > cost) and caution * margin < left * rate**cost:
            budget = np.empty(2)
            budget[0], budget[1] = cost * len(block.weight) + 1e5, reads * len(block.weight) + 1e4
            if iterate_policies(block, reach, work, margin, budget):
                break
        effort *= 2
    return work


@kernel()
def _approach(
    block: Block, reach: Reach, values: Values, trend: _Trend, until: int, enough: float
) -> _Trend:
    """Sweep `until` so many sweeps are done, or the error left seems to be small `enough`."""
    (sweeps, change, left, rate, slowest, to_beat), signals = trend, reach.signals
    total, decay, steady = 0.0, 0.0, 0
    while sweeps < min(until, signals[SWEEP_LIMIT]) and not signals[STOP]:
        previous, previous_total, previous_decay = change, total, decay
        change, total = sweep(block, reach.maximize, values, 1.0)
        sweeps, rate, decay = sweeps + 1, change / previous, total / previous_total
        signals[SWEEPS] = max(signals[SWEEPS], sweeps)
        left = 0.0 if change <= block.precision else change / max(1 - max(rate, slowest), 1e-12)
        if left <= enough:
            break
        steady = steady + 1 if abs(decay - previous_decay) < 0.01 * (1 - decay) else 0
        # After a jump that did not pay there is no other, so convergence stays certain.
        if steady >= 2 and decay > 0.3 and change < to_beat and sweeps + 2 < until:
            extrapolate(block, reach, values, decay)
            slowest, to_beat, total, steady = decay, change / 2, 0.0, 0
    return _Trend(sweeps, change, left, rate, slowest, to_beat)
