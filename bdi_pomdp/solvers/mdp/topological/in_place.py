"""Solve the components that are not worth copying into a block, which are most of them."""

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs
from bdi_pomdp.solvers.mdp.error_bounds import EPSILON
from bdi_pomdp.solvers.mdp.topological.blocks import (
    BELOW_ONE,
    ONE,
    OUTSIDE,
    TINY,
    Reach,
    prefetch_states,
)

# In a larger cycle, a policy found without distances to the exits could wander for very long.
_SMALL_CYCLE = 64


@kernel(_nrt=False, fastmath={"contract"})
def solve_in_place(
    pairs: Pairs, reach: Reach, order: Indices, closes: Mask, place: int, end: int
) -> int:
    """Solve single states, and some cycles of chance 0 or 1. Returns the place reached."""
    bounds, is_chance, maximize = reach.bounds, reach.is_chance, reach.maximize
    while place < end:
        if not closes[np.uint64(place)]:
            beyond = _skip_hopeless(pairs, reach, order, closes, place) if is_chance else place
            if is_chance and beyond == place:
                beyond = _skip_certain(pairs, reach, order, closes, place)
            if beyond == place:
                break
            place = beyond
            continue
        prefetch_states(pairs, order, place, not is_chance)
        state, place = order[np.uint64(place)], place + 1
        lower = upper = -np.inf if maximize else np.inf
        pair = choice = np.uint64(pairs.first_pair[state])
        while pair < pairs.first_pair[state + ONE]:
            reward = 0.0 if is_chance else abs(pairs.reward[pair])
            low, high = row_bounds(pairs, pairs.row[pair], state, reward, is_chance, bounds)
            if maximize:
                choice = pair if low > lower else choice
                lower, upper = max(lower, low), max(upper, high)
            else:
                choice = pair if high < upper else choice
                lower, upper = min(lower, low), min(upper, high)
            pair += ONE
        bounds[state, 0], bounds[state, 1], reach.policy[state] = lower, upper, choice
    return place


@kernel(inline="always")
def row_bounds(
    pairs: Pairs, row: int, state: int, reward: float, is_chance: bool, bounds: Values
) -> tuple[float, float]:
    """Bounds on the value of taking a row until it leaves `state`, rounded outward."""
    entry, last = np.uint64(pairs.first_entry[row]), np.uint64(pairs.first_entry[row + ONE])
    if last - entry == ONE and not reward and pairs.successor[entry] != state:
        return bounds[pairs.successor[entry], 0], bounds[pairs.successor[entry], 1]
    low = high = most = reward
    moving, least, rounding = 0.0, np.inf, (2.0 * (last - entry) + 4) * EPSILON
    while entry < last:
        successor, chance, entry = pairs.successor[entry], pairs.probability[entry], entry + ONE
        if successor != state:
            lower, upper = bounds[successor, 0], bounds[successor, 1]
            low, high, moving = low + chance * lower, high + chance * upper, moving + chance
            least, most = min(least, lower), max(most, upper)
    if not moving:
        low = high = 0.0 if is_chance else np.inf
    elif is_chance and least == 1:
        low = high = 1.0
    elif most:
        scale = 1 / moving
        low, high = (
            max(low * scale * (1 - rounding), TINY),
            max(high * scale * (1 + rounding), TINY),
        )
        if is_chance:
            low, high = min(low, BELOW_ONE), min(high, 1.0)
    return low, high


@kernel(_nrt=False)
def _skip_hopeless(pairs: Pairs, reach: Reach, order: Indices, closes: Mask, first: int) -> int:
    """The place after the component at `first` if it leads only to chances of 0, else `first`."""
    place = first
    while True:
        prefetch_states(pairs, order, place, False)
        state = order[place]
        for pair in range(pairs.first_pair[state], pairs.first_pair[state + ONE]):
            row = pairs.row[pair]
            for entry in range(pairs.first_entry[row], pairs.first_entry[row + ONE]):
                if reach.bounds[pairs.successor[entry], 1]:
                    return first
        reach.policy[state], place = pairs.first_pair[state], place + 1
        if closes[place - 1]:
            return place


@kernel(_nrt=False)
def _skip_certain(pairs: Pairs, reach: Reach, order: Indices, closes: Mask, first: int) -> int:
    """The place after the small component at `first` if all its chances are 1, else `first`.

    A state is marked once some pair (if minimising, every pair) can lead to a marked state or out,
    and cannot lead out to a chance below 1.
    """
    end = first + 1
    while not closes[end - 1]:
        end += 1
        if end - first > _SMALL_CYCLE:
            return first
    for place in range(first, end):
        reach.slot[order[place]] = 0
    unmarked, before = end - first, end - first + 1
    while 0 < unmarked < before:
        before = unmarked
        for place in range(first, end):
            state = order[place]
            if not reach.bounds[state, 0] and _can_mark(pairs, reach, state):
                reach.bounds[state, 0], unmarked = 1.0, unmarked - 1
    for place in range(first, end):
        state = order[place]
        reach.slot[state] = OUTSIDE
        reach.bounds[state, 0] = reach.bounds[state, 1] = 0.0 if unmarked else 1.0
    return first if unmarked else end


@kernel(inline="always")
def _can_mark(pairs: Pairs, reach: Reach, state: int) -> bool:
    """If so, the state's policy is the pair likeliest to get to a marked state."""
    likeliest = 0.0
    for pair in range(pairs.first_pair[state], pairs.first_pair[state + ONE]):
        row, chance = pairs.row[pair], 0.0
        entry, last = np.uint64(pairs.first_entry[row]), pairs.first_entry[row + ONE]
        while entry < last:
            successor = pairs.successor[entry]
            if reach.bounds[successor, 0] == 1:
                chance += pairs.probability[entry]
            elif reach.slot[successor] == OUTSIDE:
                chance = -np.inf
            entry += ONE
        if chance > likeliest:
            likeliest, reach.policy[state] = chance, pair
        elif chance <= 0 and not reach.maximize:
            return False
    return likeliest > 0
