"""Tarjan's search for strongly connected components, in Pearce's form with one number a state.

Components come out after all those that they can reach. Within one, states are in postorder, so a
sweep in that order reads an old value only along an edge that closes a cycle.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.pairs import Indices, Mask, Pairs

# The number of a state whose component is complete. An unseen state's is 0.
DONE = 2**32 - 1


class DepthFirst(NamedTuple):
    """A search that can be resumed.

    It lists states in `order`, and sets `closes` at the last place of each component. `stack` holds
    the path as (state, next edge, number on arrival), `waiting` the finished states of open
    components, and `counts` the next root, the lengths of these three, and the last number given.
    """

    first_edge: Indices
    target: Indices
    number: Indices
    order: Indices
    closes: Mask
    stack: Indices
    waiting: Indices
    counts: np.ndarray


@kernel()
def new_search(first_edge: Indices, target: Indices, number: Indices) -> DepthFirst:
    """`number` is 0 for each state to be listed, and `DONE` for each to be left out."""
    size = len(number)
    order, waiting = np.empty(size, np.uint32), np.empty(size, np.uint32)
    stack, counts = np.empty((size, 3), np.uint32), np.zeros(5, np.int64)
    closes = np.zeros(size, np.bool_)
    return DepthFirst(first_edge, target, number, order, closes, stack, waiting, counts)


@kernel(_nrt=False)
def advance(search: DepthFirst, enough: int) -> int:
    """Go on until `enough` states are listed, or all. Returns how many are."""
    first_edge, target, number, order, closes, stack, waiting, counts = search
    root, listed, depth, waited, given = counts[0], counts[1], counts[2], counts[3], counts[4]
    while listed < enough:
        if not depth:
            while root < len(number) and number[root]:
                root += 1
            if root == len(number):
                break
            given, depth = given + 1, 1
            number[root], stack[0, 0], stack[0, 1], stack[0, 2] = (
                given,
                root,
                first_edge[root],
                given,
            )
        top = np.uint64(depth - 1)
        state, edge = stack[top, 0], np.uint64(stack[top, 1])
        least, end = number[state], np.uint64(first_edge[state + np.uint64(1)])
        while edge < end:
            following = target[edge]
            if number[following]:
                least = min(least, number[following])
                edge += np.uint64(1)
                continue
            number[state], stack[top, 1] = least, edge
            given, top = given + 1, top + np.uint64(1)
            state, least = following, np.uint32(given)
            number[state], stack[top, 0], stack[top, 2] = least, state, least
            edge, end = np.uint64(first_edge[state]), np.uint64(first_edge[state + np.uint64(1)])
        depth = int(np.int64(top))
        if least < stack[top, 2]:
            number[state], waiting[waited] = least, state
            waited += 1
            continue
        first = waited
        while first and number[waiting[first - 1]] >= least:
            first -= 1
        for place in range(first, waited):
            order[listed], number[waiting[place]] = waiting[place], DONE
            listed += 1
        order[listed], closes[listed], number[state] = state, True, DONE
        listed, waited = listed + 1, first
    counts[0], counts[1], counts[2], counts[3], counts[4] = root, listed, depth, waited, given
    return listed


@kernel(_nrt=False)
def list_edges(pairs: Pairs, number: Indices, first_edge: Indices, target: Indices) -> None:
    """The successors of each state that is to be listed, one state after another."""
    count = np.uint64(0)
    for state in range(np.uint64(len(number))):
        first_edge[state] = count
        if number[state]:
            continue
        pair, end = np.uint64(pairs.first_pair[state]), pairs.first_pair[state + np.uint64(1)]
        while pair < end:
            row = np.uint64(pairs.row[pair])
            entry, last = np.uint64(pairs.first_entry[row]), pairs.first_entry[row + np.uint64(1)]
            while entry < last:
                target[count] = pairs.successor[entry]
                count, entry = count + np.uint64(1), entry + np.uint64(1)
            pair += np.uint64(1)
    first_edge[len(number)] = count
