"""Evaluate a policy by eliminating states, with no subtraction (Grassmann, Taksar and Heyman).

A row's self-loop is dropped and the row is divided by the sum of the rest, so no digits cancel,
however rarely the chain leaves the block. By the Markov chain tree theorem each value is a ratio of
sums of products with one factor from each row. A relative error δ in one row therefore changes no
value by more than about 2δ, and adding these up over all row operations bounds the error.

Each round eliminates a set of states that cause little fill, no two of which are neighbours.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.topological.blocks import (
    EPSILON,
    ONE,
    OUTSIDE,
    STOP,
    UNDERFLOW,
    Block,
)

EVALUATED, TOO_COSTLY, NEVER_LEAVES = range(3)
# Below this a product loses digits, so its error is absolute and no longer relative.
_DENORMAL = 1e-306
# The most entries that fill may add, at 12 bytes each.
_MAX_FILL = 50_000_000
_KEPT, _NEIGHBOUR, _PIVOT = range(3)


class _Chain(NamedTuple):
    """Rows that can grow: `span` holds each one's start, end and the end of its room.

    `sides` holds each row's two constants and its leak. `order` lists the eliminated states, then
    the others. `arrivals` counts the latter's entries in each column. `place` is where a column
    lies in the row being built in `new_column` and `new_weight`, or `OUTSIDE`.
    """

    span: Indices
    column: Indices
    weight: Values
    sides: Values
    order: Indices
    arrivals: Indices
    role: np.ndarray
    place: Indices
    new_column: Indices
    new_weight: Values


@kernel()
def evaluate(
    block: Block, policy: Indices, values: Values, budget: Values, signals: np.ndarray
) -> tuple[int, Values, float]:
    """The policy's values, and beside them its expected sum of `values` over the states visited.

    Returns the outcome, those two columns, and a bound on the first's relative error. The entries
    that it reads are taken from `budget[0]`, and it gives up when none are left, or once it has
    read `budget[1]`.
    """
    size, used = len(policy), int(np.int64(0))
    span, sides = np.empty((size, 3), np.uint32), np.empty((size, 3))
    room = 2 * len(block.weight) + 16
    column, weight = np.empty(room, np.uint32), np.empty(room)
    order, arrivals = np.empty(size, np.uint32), np.zeros(size, np.uint32)
    for state in range(size):
        pair, span[state, 0] = policy[state], used
        for entry in range(block.first_entry[pair], block.first_entry[pair + ONE]):
            column[used], weight[used] = block.column[entry], block.weight[entry]
            arrivals[column[used]] += 1
            used += 1
        span[state, 1] = span[state, 2] = used
        sides[state, 0], sides[state, 1] = block.constant[pair], max(values[state], UNDERFLOW)
        sides[state, 2] = block.leak[pair]
    role, place = np.zeros(size, np.uint8), np.full(size, OUTSIDE, np.uint32)
    new_column, new_weight = np.empty(size, np.uint32), np.empty(size)
    chain = _Chain(
        span, column, weight, sides, order, arrivals, role, place, new_column, new_weight
    )
    gone, error, lost = _peel(chain), 2 * size * block.precision, 0.0
    least_left = max(0.0, budget[0] - budget[1])
    budget[0] -= 3 * used
    if budget[0] < least_left or signals[STOP]:
        return TOO_COSTLY, sides, np.inf
    while gone < size:
        gone, read = _choose_pivots(chain, gone)
        budget[0] -= read
        done = gone
        while done < size:
            done, used, read, added, underflow = _substitute(chain, done, used)
            lost += underflow
            budget[0], error = budget[0] - read, error + added
            if done < 0:
                return NEVER_LEAVES, sides, np.inf
            if budget[0] < least_left or signals[STOP] or used > len(block.weight) + _MAX_FILL:
                return TOO_COSTLY, sides, np.inf
            if done < size:
                column, weight = (
                    np.empty(2 * used + 2 * size, np.uint32),
                    np.empty(2 * used + 2 * size),
                )
                for entry in range(used):
                    column[entry], weight[entry] = chain.column[entry], chain.weight[entry]
                chain = _Chain(
                    span,
                    column,
                    weight,
                    sides,
                    order,
                    arrivals,
                    role,
                    place,
                    new_column,
                    new_weight,
                )
    error += _substitute_back(chain)
    if lost:
        error += lost * _amplification(sides, values)
    return EVALUATED, sides, error * (1 + error)


@kernel(_nrt=False)
def _peel(chain: _Chain) -> int:
    """Put first, at no cost, the states that no cycle leads to. Returns their number."""
    span, order, arrivals = chain.span, chain.order, chain.arrivals
    gone = done = 0
    for state in range(len(order)):
        if not arrivals[state]:
            order[gone], gone = state, gone + 1
    while done < gone:
        entry, last = np.uint64(span[order[done], 0]), span[order[done], 1]
        done += 1
        while entry < last:
            following, entry = chain.column[entry], entry + ONE
            arrivals[following] -= 1
            if not arrivals[following]:
                order[gone], gone = following, gone + 1
    for state in range(len(order)):
        if arrivals[state]:
            order[done], done = state, done + 1
    return gone


@kernel(_nrt=False)
def _choose_pivots(chain: _Chain, gone: int) -> tuple[int, int]:
    """Move the next pivots to the front of the states left. Markowitz's count measures fill."""
    span, order, arrivals, role = chain.span, chain.order, chain.arrivals, chain.role
    least, total, read = np.inf, 0.0, 0
    for state in order[gone:]:
        length = int(np.int64(span[state, 1] - span[state, 0]))
        fill, role[state] = float(arrivals[state]) * length, _KEPT
        least, total, read = min(least, fill), total + fill, read + length + 2
    enough = max(4.0, (least + total / (len(order) - gone)) / 2, least)
    for index in range(gone, len(order)):
        state = order[index]
        first, last = np.uint64(span[state, 0]), np.uint64(span[state, 1])
        if role[state] != _KEPT or float(arrivals[state]) * (last - first) > enough:
            continue
        entry = first
        while entry < last and role[chain.column[entry]] != _PIVOT:
            entry += ONE
        if entry == last:
            while first < last:
                following, first = chain.column[first], first + ONE
                role[following] = _NEIGHBOUR
                arrivals[following] -= 1
            role[state], order[index], order[gone] = _PIVOT, order[gone], state
            gone += 1
    return gone, read


@kernel(_nrt=False, fastmath={"contract"})
def _substitute(chain: _Chain, done: int, used: int) -> tuple[int, int, int, float, float]:
    """Replace the pivots by their rows, in the rows from place `done` of the order on.

    Returns the place reached (short of the end if room ran out, -1 on finding a closed cycle), the
    room used, the entries read, the relative error added, and the weight lost to underflow.
    """
    span, column, weight, sides, order, arrivals, role, place, new_column, new_weight = chain
    read, error, lost = 0, 0.0, 0.0
    while done < len(order) and used + 2 * len(order) <= len(column):
        state, done = order[done], done + 1
        entry, last = np.uint64(span[state, 0]), np.uint64(span[state, 1])
        while entry < last and role[column[entry]] != _PIVOT:
            entry += ONE
        if entry == last:
            continue
        constant, extra, leak = sides[state, 0], sides[state, 1], sides[state, 2]
        smallest = 1.0
        length, terms, entry = np.uint64(0), 0, np.uint64(span[state, 0])
        while entry < last:
            via, share = column[entry], 1.0
            inner, end, entry = entry, entry + ONE, entry + ONE
            if role[via] == _PIVOT:
                share, inner, end = weight[inner], np.uint64(span[via, 0]), np.uint64(span[via, 1])
                constant, extra = constant + share * sides[via, 0], extra + share * sides[via, 1]
                leak += share * sides[via, 2]
                smallest = min(
                    smallest, share * (sides[via, 0] or 1.0), share * (sides[via, 2] or 1.0)
                )
            else:
                arrivals[via] -= 1
            terms += int(np.int64(end - inner)) + 1
            while inner < end:
                following, chance = column[inner], share * weight[inner]
                inner, smallest = inner + ONE, min(smallest, chance)
                if place[following] != OUTSIDE:
                    new_weight[place[following]] += chance
                elif following != state:
                    place[following], new_column[length], new_weight[length] = (
                        length,
                        following,
                        chance,
                    )
                    length += ONE
        moving = leak
        for index in range(length):
            moving += new_weight[index]
        if not moving:
            return -1, used, read, error, lost
        if span[state, 0] + length > span[state, 2]:
            span[state, 0], used = used, used + 2 * int(np.int64(length))
            span[state, 2] = used
        first, scale = np.uint64(span[state, 0]), 1 / moving
        for index in range(length):
            following = new_column[index]
            column[first + index], weight[first + index] = following, new_weight[index] * scale
            place[following] = OUTSIDE
            arrivals[following] += 1
        span[state, 1] = first + length
        sides[state, 0], sides[state, 1], sides[state, 2] = (
            constant * scale,
            extra * scale,
            leak * scale,
        )
        read, error = read + terms, error + (terms + 4) * EPSILON
        if smallest < _DENORMAL:
            lost += (terms + 2) * _DENORMAL * scale
    return done, used, read, error, lost


@kernel(_nrt=False)
def _amplification(sides: Values, summed: Values) -> float:
    """The most by which a small absolute error in one row changes a value, as a share of it.

    The error counts once for each visit, and the second column over the least of `summed` bounds
    the visits. It is an error in a constant, or in the weight of some value.
    """
    largest, least, visits = 1.0, np.inf, 0.0
    for state in range(len(summed)):
        largest, least = max(largest, sides[state, 0]), min(least, max(summed[state], UNDERFLOW))
        visits = max(visits, sides[state, 1] / sides[state, 0])
    return 2 * largest * visits / least


@kernel(_nrt=False, fastmath={"contract"})
def _substitute_back(chain: _Chain) -> float:
    """Turn the constants into values, last state first. Returns the error added."""
    span, sides, error = chain.span, chain.sides, 0.0
    for index in range(len(chain.order) - 1, -1, -1):
        state = chain.order[index]
        value, extra = sides[state, 0], sides[state, 1]
        entry, last = np.uint64(span[state, 0]), np.uint64(span[state, 1])
        error += (last - entry + 2.0) * EPSILON
        while entry < last:
            value += chain.weight[entry] * sides[chain.column[entry], 0]
            extra += chain.weight[entry] * sides[chain.column[entry], 1]
            entry += ONE
        sides[state, 0], sides[state, 1] = value, extra
    return error
