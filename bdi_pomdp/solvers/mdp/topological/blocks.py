"""The equations of one strongly connected component, copied so that they lie together in memory."""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs
from bdi_pomdp.solvers.mdp.error_bounds import EPSILON
from bdi_pomdp.solvers.mdp.kernels.prefetch import prefetch

# A value that is not exactly 0 is kept above this, and a chance that is not exactly 1 below that.
TINY, BELOW_ONE = 1e-300, 1 - EPSILON / 2
# Every error bound allows this much for that, and for products that underflow.
UNDERFLOW, _DUST = 1e-280, 1e-262
OUTSIDE = 2**32 - 1
ONE, _AHEAD = np.uint64(1), np.uint64(8)
# The places of `Reach.signals`, through which a running kernel and Python talk.
STOP, SWEEP_LIMIT, SWEEPS = range(3)


class Reach(NamedTuple):
    """What is asked of a model, and the answer so far.

    A total is infinite for a policy that may never arrive. `bounds` holds each state's lower and
    upper bound, which start as 0 but for the states where a run ends. Only exact values have a
    lower bound of infinity or (for a chance) 1, or an upper bound of 0. Each state of a cycle may
    add an error of `allowance`. `start` is a guess at the values, or empty. `slot` is `OUTSIDE` for
    all but the states of the block in hand. `first_edge` counts the entries before each state's.
    """

    is_chance: bool
    maximize: bool
    relative: bool
    allowance: float
    bounds: Values
    start: Values
    policy: Indices
    slot: Indices
    first_edge: Indices
    signals: np.ndarray


class Block(NamedTuple):
    """x(s) = best over its pairs of: constant + Σ weight · x(column).

    Self-loops are divided out. `leak` is a pair's chance of leaving the block, and `origin` its
    number in the model. `certain` says that all its exits have a chance of exactly 1, or a finite
    total. Constants come from the exits' lower bounds: their upper bounds would raise a value by at
    most `gap`, and by at most a factor of `ratio` plus `dust`, which is for exits that
    underflowed. `precision` bounds the relative rounding error of a pair's value.
    """

    first_pair: Indices
    first_entry: Indices
    column: Indices
    weight: Values
    constant: Values
    leak: Values
    certain: Mask
    origin: Indices
    gap: float
    ratio: float
    dust: float
    precision: float


class BlockProgress(NamedTuple):
    """The work on a block so far: its values, proven bounds on them, and each state's pair."""

    values: Values
    bounds: Values
    policy: Indices


@kernel(inline="always")
def ceiling(reach: Reach) -> float:
    """The upper bound that needs no proof."""
    return 1.0 if reach.is_chance else np.inf


@kernel(inline="always")
def prefetch_states(pairs: Pairs, states: Indices, place: int, with_rewards: bool) -> None:
    """Each look-up on the way to a state's rows needs the one before, so they go in stages."""
    here = np.uint64(place)
    if here + 4 * _AHEAD < len(states):
        prefetch(pairs.first_pair, states[here + np.uint64(4) * _AHEAD])
        pair = pairs.first_pair[states[here + np.uint64(3) * _AHEAD]]
        prefetch(pairs.row, pair)
        if with_rewards:
            prefetch(pairs.reward, pair)
        prefetch(pairs.first_entry, pairs.row[pairs.first_pair[states[here + _AHEAD + _AHEAD]]])
        entry = pairs.first_entry[pairs.row[pairs.first_pair[states[here + _AHEAD]]]]
        prefetch(pairs.successor, entry)
        prefetch(pairs.probability, entry)


@kernel()
def extract(pairs: Pairs, reach: Reach, members: Indices) -> Block:
    """The block of `members`, whose slots are set, and count up from 0. Some may share a slot."""
    count = entries = 0
    for state in members:
        count += int(np.int64(pairs.first_pair[state + ONE] - pairs.first_pair[state]))
        entries += int(np.int64(reach.first_edge[state + ONE] - reach.first_edge[state]))
    first_pair = np.zeros(reach.slot[members[-1]] + 2, np.uint32)
    first_entry, origin = np.empty(count + 1, np.uint32), np.empty(count, np.uint32)
    column, weight = np.empty(entries, np.uint32), np.empty(entries)
    constant, leak, certain = np.empty(count), np.empty(count), np.empty(count, np.bool_)
    room = Block(
        first_pair, first_entry, column, weight, constant, leak, certain, origin, 0.0, 1.0, 0.0, 0.0
    )
    gap, ratio, dust, longest = _fill(pairs, reach, members, room)
    count = first_pair[-1]
    entries, precision = first_entry[count], (2 * longest + 4) * EPSILON
    return Block(
        first_pair,
        first_entry[: count + 1],
        column[:entries],
        weight[:entries],
        constant[:count],
        leak[:count],
        certain[:count],
        origin[:count],
        gap,
        ratio * (1 + precision) if gap else 1.0,
        dust,
        precision,
    )


@kernel(_nrt=False)
def _fill(
    pairs: Pairs, reach: Reach, members: Indices, block: Block
) -> tuple[float, float, float, int]:
    slot, bounds = reach.slot, reach.bounds
    count = place = np.uint64(0)
    gap, ratio, dust, longest, block.first_entry[0] = 0.0, 1.0, 0.0, 0, 0
    for index, state in enumerate(members):
        prefetch_states(pairs, members, index, not reach.is_chance)
        own, previous = slot[state], np.int64(-1)
        for pair in range(pairs.first_pair[state], pairs.first_pair[state + ONE]):
            row = pairs.row[pair]
            low = high = 0.0 if reach.is_chance else abs(pairs.reward[pair])
            # An action that only repeats the one before would be a tie that no proof can break.
            if previous == row and (
                reach.is_chance or pairs.reward[pair] == pairs.reward[pair - ONE]
            ):
                continue
            previous, start = np.int64(row), place
            leak, moving, least, most = 0.0, 0.0, np.inf, 0.0
            entry, last = np.uint64(pairs.first_entry[row]), pairs.first_entry[row + ONE]
            longest = max(longest, int(np.int64(last - entry)))
            while entry < last:
                successor, chance = pairs.successor[entry], pairs.probability[entry]
                entry += ONE
                if slot[successor] == OUTSIDE:
                    lower, upper = bounds[successor, 0], bounds[successor, 1]
                    least, most = min(least, lower), max(most, upper)
                    if upper > lower:
                        gap = max(gap, upper - lower)
                        if upper < _DUST:
                            dust, upper = max(dust, upper), lower
                    low, high, leak = low + chance * lower, high + chance * upper, leak + chance
                elif slot[successor] != own:
                    block.column[place], block.weight[place] = slot[successor], chance
                    place, moving = place + ONE, moving + chance
            moving += leak
            if not moving:
                # Staying for ever is the worst outcome. Only an adversary would choose it.
                if reach.maximize == reach.is_chance:
                    continue
                low = high = least = 0.0 if reach.is_chance else np.inf
                leak = moving = 1.0
            elif most:
                low = max(low, TINY)
            if high > low:
                ratio = max(ratio, high / low)
            if moving != 1.0:
                low, leak = low / moving, leak / moving
                for copied in range(start, place):
                    block.weight[copied] /= moving
            block.constant[count], block.leak[count], block.origin[count] = low, leak, pair
            block.certain[count] = least >= 1 if reach.is_chance else low < np.inf
            count += ONE
            block.first_entry[count] = place
        block.first_pair[own + ONE] = count
    return gap, ratio, dust, longest


@kernel(inline="always")
def pair_value(block: Block, pair: int | np.integer, values: Values) -> float:
    value = block.constant[pair]
    entry, last = np.uint64(block.first_entry[pair]), block.first_entry[pair + ONE]
    while entry < last:
        value += block.weight[entry] * values[block.column[entry]]
        entry += ONE
    return value


@kernel(inline="always")
def better(value: float, other: float, maximize: bool) -> bool:
    return value > other if maximize else value < other
