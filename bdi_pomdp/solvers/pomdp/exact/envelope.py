"""The upper envelope of a set of vectors over the belief simplex.

How far a vector w rises above a set V is the value of a matrix game:

    max_b min_v (w − v)·b  =  min_λ max_s (w − Σ_v λ_v v)(s).

A small dense simplex method solves it, in place of a general solver that costs a millisecond a
call. Its arithmetic is not trusted: the height is computed afresh from the mixture λ, and any
mixture gives an upper bound on it.
"""

from collections.abc import Callable

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats
from bdi_pomdp.solvers.pomdp.progress import STRIDE

_PIVOT = 1e-11


def undominated(vectors: Floats, margin: float, spend: Callable[[int], None]) -> Array:
    """Rows whose envelope is within `margin` of the whole set's. `spend` is told of the work."""
    order, counts = np.arange(len(vectors)), np.array([0, len(vectors)])
    vectors, kept = np.ascontiguousarray(vectors), np.empty(vectors.shape)
    while counts[0] < counts[1]:
        spend(_filter(vectors, margin, order, kept, counts))
    return order[: counts[0]]


def greatest_rise(vectors: Floats, others: Floats, spend: Callable[[int], None]) -> float:
    """An upper bound on how far the envelope of `vectors` rises above that of `others`."""
    greatest, belief = -np.inf, np.zeros(vectors.shape[1])
    for vector in vectors:
        height, work = _rise(vector, others, belief)
        greatest = max(greatest, height)
        spend(work)
    return greatest


@kernel()
def _pivot(table: Floats, row: int, column: int) -> None:
    """Exchange a basic and a free variable in a condensed tableau."""
    scale = 1 / table[row, column]
    table[row, column] = 1.0
    for each in range(table.shape[1]):
        table[row, each] *= scale
    for other in range(len(table)):
        factor = table[other, column]
        if other != row and factor != 0:
            table[other, column] = 0.0
            for each in range(table.shape[1]):
                table[other, each] -= factor * table[row, each]


@kernel()
def _rise(vector: Floats, others: Floats, belief: Floats) -> tuple[float, int]:
    """A bound on the height of a vector above the others, and the work done. Writes where it is.

    With M = 2 + (v − w) / spread, which is positive, the game is: maximise Σx, given Mx ≤ 1.
    """
    count, states = others.shape
    table, spread = np.empty((count + 1, states + 1)), 1e-300
    for row in range(count):
        for state in range(states):
            spread = max(spread, abs(others[row, state] - vector[state]))
    labels = np.arange(states + count)  # The variable of each column, then of each row.
    for row in range(count + 1):
        for state in range(states):
            table[row, state] = (
                2 + (others[row, state] - vector[state]) / spread if row < count else -1
            )
        table[row, states] = row < count
    pivots = 0
    while pivots < 20 * (count + states):
        column, row, least = -1, -1, -_PIVOT / 100
        for each in range(states):
            if table[count, each] < least:
                column, least = each, table[count, each]
        if column < 0:
            break
        # Of the rows that nearly tie, the one with the largest pivot is the most stable.
        reach, largest = np.inf, _PIVOT
        for each in range(count):
            if table[each, column] > _PIVOT:
                reach = min(reach, (max(table[each, states], 0.0) + 1e-14) / table[each, column])
        for each in range(count):
            if table[each, column] > largest and table[each, states] <= reach * table[each, column]:
                row, largest = each, table[each, column]
        if row < 0:
            break
        _pivot(table, row, column)
        labels[column], labels[states + row] = labels[states + row], labels[column]
        pivots += 1
    mixed, total, height = np.zeros(states), 0.0, -np.inf
    for column in range(states):
        belief[column] = 0.0
        if labels[column] >= states and table[count, column] > 0:
            total, rival = total + table[count, column], others[labels[column] - states]
            for state in range(states):
                mixed[state] += table[count, column] * (vector[state] - rival[state])
    for row in range(count):
        if labels[states + row] < states:
            belief[labels[states + row]] = max(table[row, states], 0.0) / table[count, states]
    for state in range(states):
        height = max(height, mixed[state] / total if total > 0 else spread)
    return height, (pivots + 3) * table.size // 2 + 300


@kernel()
def _best_at(
    vectors: Floats, order: Array, first: int, last: int, belief: Floats, margin: float
) -> int:
    """The position in `order` of the best vector at a belief; ties go lexicographically."""
    best, most = first, -np.inf
    for position in range(first, last):
        vector, rival, value = vectors[order[position]], vectors[order[best]], 0.0
        for state in range(len(belief)):
            value += belief[state] * vector[state]
        better = value > most + margin
        if not better and value >= most - margin:
            for state in range(len(belief)):
                if abs(vector[state] - rival[state]) > margin:
                    better = vector[state] > rival[state]
                    break
        if better:
            best, most = position, max(value, most)
    return best


@kernel()
def _filter(vectors: Floats, margin: float, order: Array, kept: Floats, counts: Array) -> int:
    """Lark's filter, for one stride of work. `order` holds the kept rows, then the undecided.

    An undecided vector is dropped if it never rises above the kept ones. If it does, the best
    undecided vector at that belief is kept. `counts` holds where the two groups end.
    """
    states, work = vectors.shape[1], 0
    belief = np.zeros(states)
    while counts[0] < counts[1] and work < STRIDE:
        vector, dominated = vectors[order[counts[1] - 1]], False
        for row in range(counts[0]):
            state = 0
            while state < states and vector[state] <= kept[row, state] + margin:
                state += 1
            work += state + 4
            dominated = state == states
            if dominated:
                break
        if counts[0] and not dominated:
            height, spent = _rise(vector, kept[: counts[0]], belief)
            dominated, work = height <= margin, work + spent
        if dominated:
            counts[1] -= 1
            continue
        best = _best_at(vectors, order, counts[0], counts[1], belief, margin / 64)
        order[counts[0]], order[best] = order[best], order[counts[0]]
        for state in range(states):
            kept[counts[0], state] = vectors[order[counts[0]], state]
        counts[0], work = counts[0] + 1, work + (counts[1] - counts[0]) * states
    return work
