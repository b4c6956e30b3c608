"""Which states lead to which, and orders in which to visit them."""

import numpy as np
from scipy import sparse

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Choices
from bdi_pomdp.models.pairs import Indices, Mask, Pairs


def state_graph(pairs: Pairs, live: Mask | None = None) -> sparse.csr_array:
    """An edge from each state to every other that one of its live pairs can lead to."""
    live = np.ones(len(pairs.row), bool) if live is None else live
    first_edge, target = _edges(pairs, live, entry_count(pairs))
    arrays = np.ones(len(target), bool), target.view(np.int32), first_edge.view(np.int32)
    return sparse.csr_array(arrays, shape=(pairs.size, pairs.size))


@kernel(_nrt=False)
def entry_count(pairs: Pairs) -> int:
    """The entries that the pairs would have if they shared no rows."""
    count = 0
    for row in pairs.row:
        count += int(np.int64(pairs.first_entry[row + np.uint64(1)] - pairs.first_entry[row]))
    return count


def breadth_first(graph: sparse.csr_array, seeds: Choices) -> tuple[Indices, int]:
    """All states, nearest to the seeds first, and how many of them the seeds reach."""
    first_edge, target = (
        array.astype(np.int32, copy=False).view(np.uint32)
        for array in (graph.indptr, graph.indices)
    )
    return _breadth_first(first_edge, target, seeds.astype(np.uint32))


def ranks(order: Indices) -> Indices:
    """Each state's place in an order."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=np.uint32)
    return rank


@kernel()
def _edges(pairs: Pairs, live: Mask, capacity: int) -> tuple[Indices, Indices]:
    size = len(pairs.first_pair) - 1
    first_edge = np.zeros(size + 1, np.uint32)
    target = np.empty(capacity + 1, np.uint32)
    seen_from = np.full(size, -1, np.int32)
    count = 0
    for state in range(size):
        seen_from[state] = state
        for pair in range(pairs.first_pair[state], pairs.first_pair[state + 1]):
            if live[pair]:
                row = pairs.row[pair]
                for entry in range(pairs.first_entry[row], pairs.first_entry[row + 1]):
                    successor = pairs.successor[entry]
                    target[count] = successor
                    count += seen_from[successor] != state
                    seen_from[successor] = state
        first_edge[state + 1] = count
    return first_edge, target[:count]


@kernel()
def _breadth_first(first_edge: Indices, target: Indices, seeds: Indices) -> tuple[Indices, int]:
    size = len(first_edge) - 1
    order = np.empty(size, np.uint32)
    seen = np.zeros(size, np.bool_)
    for place, seed in enumerate(seeds):
        order[place], seen[seed] = seed, True
    count, reached, unseen = len(seeds), size, 0
    for place in range(size):
        if place == count:
            reached = min(reached, count)
            while seen[unseen]:
                unseen += 1
            order[count], seen[unseen] = unseen, True
            count += 1
        state = order[place]
        for edge in range(first_edge[state], first_edge[state + 1]):
            if not seen[target[edge]]:
                order[count], seen[target[edge]] = target[edge], True
                count += 1
    return order, reached
