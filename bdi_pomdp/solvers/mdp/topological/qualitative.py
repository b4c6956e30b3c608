"""What a block's graph alone decides (Baier and Katoen, Principles of Model Checking, 10.6).

A set of `live` pairs stands for the part of the block that is still in play.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Mask
from bdi_pomdp.solvers.mdp.topological.blocks import ONE, OUTSIDE, Block
from bdi_pomdp.solvers.mdp.topological.strong_components import advance, new_search

UNDECIDED = -1.0


class Predecessors(NamedTuple):
    """The pairs that lead to each state, each pair's state, and room for a search's queue."""

    first: Indices
    pair: Indices
    owner: Indices
    rank: Indices
    queue: Indices


@kernel()
def predecessors(block: Block) -> Predecessors:
    size = len(block.first_pair) - 1
    first, arriving = np.zeros(size + 2, np.uint32), np.empty(len(block.column), np.uint32)
    owner = np.empty(len(block.leak), np.uint32)
    for column in block.column:
        first[column + np.uint64(2)] += 1
    for state in range(size):
        first[state + 2] += first[state + 1]
    for state in range(np.uint64(size)):
        pair = np.uint64(block.first_pair[state])
        while pair < block.first_pair[state + ONE]:
            owner[pair], entry = state, np.uint64(block.first_entry[pair])
            while entry < block.first_entry[pair + ONE]:
                following = block.column[entry] + ONE
                arriving[first[following]] = pair
                first[following] += 1
                entry += ONE
            pair += ONE
    return Predecessors(
        first, arriving, owner, np.empty(size, np.uint32), np.empty(size, np.uint32)
    )


@kernel(_nrt=False)
def prune(back: Predecessors, live: Mask) -> int:
    """Drop each pair that can lead to a state with no live pair. Returns the states that keep one.

    `back.rank` is left holding each state's number of live pairs.
    """
    first, arriving, owner, remaining, queue = back
    remaining[:] = 0
    for pair in range(len(live)):
        remaining[owner[pair]] += live[pair]
    lost = np.uint64(0)
    for state in range(len(remaining)):
        if not remaining[state]:
            queue[lost], lost = state, lost + ONE
    done = np.uint64(0)
    while done < lost < len(remaining):
        place, last = np.uint64(first[queue[done]]), first[queue[done] + ONE]
        done += ONE
        while place < last:
            dropped = arriving[place]
            place += ONE
            if live[dropped]:
                live[dropped] = False
                remaining[owner[dropped]] -= 1
                if not remaining[owner[dropped]]:
                    queue[lost], lost = owner[dropped], lost + ONE
    return len(remaining) - int(np.int64(lost))


@kernel(_nrt=False)
def attract(block: Block, back: Predecessors, live: Mask, seeds: Mask, policy: Indices) -> int:
    """Count the states whose live pairs can lead to one of the `seeds`, which are pairs.

    Each gets its distance in `back.rank`, and in `policy` the pair likeliest to bring it nearer.
    The others' rank is `OUTSIDE`.
    """
    first, arriving, owner, rank, queue = back
    rank[:] = OUTSIDE
    found = done = np.uint64(0)
    for pair in range(np.uint64(len(live))):
        if seeds[pair] and live[pair]:
            state = owner[pair]
            if rank[state]:
                rank[state], policy[state], queue[found], found = 0, pair, state, found + ONE
            elif block.leak[pair] > block.leak[policy[state]]:
                policy[state] = pair
    while done < found:
        state, done = queue[done], done + ONE
        place, last, further = np.uint64(first[state]), first[state + ONE], rank[state] + 1
        while place < last:
            via = np.uint64(arriving[place])
            place, source = place + ONE, owner[via]
            if not live[via] or rank[source] < further:
                continue
            if rank[source] == OUTSIDE:
                rank[source], policy[source], queue[found] = further, via, source
                found += ONE
            elif _nearer(block, rank, via, further) > _nearer(block, rank, policy[source], further):
                policy[source] = via
    return int(np.int64(found))


@kernel(inline="always")
def _nearer(block: Block, rank: Indices, pair: int | np.integer, than: int) -> float:
    chance, entry = 0.0, np.uint64(block.first_entry[pair])
    while entry < block.first_entry[pair + ONE]:
        chance += block.weight[entry] * (rank[block.column[entry]] < than)
        entry += ONE
    return chance


@kernel()
def _leaking(block: Block) -> Mask:
    mask = np.empty(len(block.leak), np.bool_)
    for pair in range(len(mask)):
        mask[pair] = block.leak[pair] > 0
    return mask


@kernel()
def _sure_to_leave(block: Block, back: Predecessors, live: Mask, policy: Indices) -> None:
    """Rank the states from which `policy`, by live pairs, leaves the block with chance 1."""
    exits = _leaking(block)
    while True:
        kept = prune(back, live)
        if not kept:
            back.rank[:] = OUTSIDE
            return
        if attract(block, back, live, exits, policy) == kept:
            return
        for pair in range(len(live)):
            live[pair] &= back.rank[back.owner[pair]] != OUTSIDE


@kernel(_nrt=False)
def _decide_ranked(back: Predecessors, value: float, values: Values) -> None:
    for state in range(len(values)):
        if back.rank[state] != OUTSIDE:
            values[state] = value


@kernel()
def decide(
    block: Block, is_chance: bool, maximize: bool, policy: Indices
) -> tuple[Values, Indices]:
    """The values that are exactly 0, 1 or infinite, and in `policy` pairs that achieve them.

    The other values are `UNDECIDED`. Also returns what `_end_components` does, if any must be
    merged. The block must be strongly connected.
    """
    size, count = len(policy), len(block.leak)
    values, merged = np.full(size, UNDECIDED), np.empty(0, np.uint32)
    free, live = np.empty(count, np.bool_), np.empty(count, np.bool_)
    all_free = all_certain = True
    any_exit = certain_exit = free_exit = False
    for pair in range(count):
        leaves, certain = block.leak[pair] > 0, block.certain[pair]
        free[pair], live[pair] = block.constant[pair] == 0, certain
        all_free, all_certain = all_free & free[pair], all_certain & certain
        any_exit, certain_exit = any_exit | leaves, certain_exit | (leaves & certain)
        free_exit |= leaves & free[pair]
    for state in range(size):
        policy[state] = block.first_pair[state]
    if all_free if is_chance else not any_exit:
        values[:] = 0.0 if is_chance else np.inf
        return values, merged
    back = predecessors(block)

    if is_chance and maximize:
        if certain_exit:
            _sure_to_leave(block, back, live, policy)
            _decide_ranked(back, 1.0, values)
    elif is_chance:
        # Every state can reach every other, so one that falls short of 1 makes them all.
        if prune(back, free):
            for pair in range(count):
                if free[pair]:
                    values[back.owner[pair]], policy[back.owner[pair]] = 0.0, pair
        elif all_certain:
            values[:] = 1.0
    elif maximize:
        for pair in range(count):
            live[pair] = block.leak[pair] == 0
        endless = prune(back, live) > 0
        if endless or not all_certain:
            for pair in range(count):
                live[pair], free[pair] = (endless and live[pair]) or not block.certain[pair], True
            attract(block, back, free, live, policy)
            values[:] = np.inf
        elif all_free:
            values[:] = 0.0
    else:
        if not all_certain:
            values[:] = np.inf
            _sure_to_leave(block, back, live, policy)
            _decide_ranked(back, UNDECIDED, values)
        if free_exit:
            _sure_to_leave(block, back, free, policy)
            _decide_ranked(back, 0.0, values)

    if maximize == is_chance:
        any_live = False
        for pair in range(count):
            stays_free = block.leak[pair] == 0 and block.constant[pair] == 0
            live[pair] = stays_free and values[back.owner[pair]] == UNDECIDED
            any_live |= live[pair]
        if any_live:
            merged = _end_components(block, back, live)
    return values, merged


@kernel()
def _end_components(block: Block, back: Predecessors, live: Mask) -> Indices:
    """For each state, the last state of its maximal end component, or itself. Empty if none is."""
    size = len(back.rank)
    first_edge, target = np.zeros(size + 1, np.uint32), np.empty(len(block.column), np.uint32)
    leader = np.empty(size, np.uint32)
    while prune(back, live):
        edges = 0
        for state in range(size):
            for pair in range(block.first_pair[state], block.first_pair[state + 1]):
                if live[pair]:
                    for entry in range(block.first_entry[pair], block.first_entry[pair + ONE]):
                        target[edges], edges = block.column[entry], edges + 1
            first_edge[state + 1] = edges
        search = new_search(first_edge, target, np.zeros(size, np.uint32))
        advance(search, size)
        start = last = 0
        for place in range(size):
            last = max(last, search.order[place])
            if search.closes[place]:
                for member in range(start, place + 1):
                    leader[search.order[member]] = last
                start, last = place + 1, 0
        split = False
        for pair in range(len(live)):
            if live[pair]:
                for entry in range(block.first_entry[pair], block.first_entry[pair + 1]):
                    if leader[block.column[entry]] != leader[back.owner[pair]]:
                        live[pair], split = False, True
        if not split:
            return leader
    return leader[:0]


@kernel()
def find_proper_policy(block: Block, policy: Indices) -> None:
    """A policy that is sure to leave the block, at a finite total."""
    finite = np.empty(len(block.leak), np.bool_)
    for pair in range(len(finite)):
        finite[pair] = block.constant[pair] < np.inf
    attract(block, predecessors(block), finite, _leaking(block), policy)


@kernel()
def steer_to_exits(block: Block, leader: Indices, exits: Mask, policy: Indices) -> None:
    """In each end component, make for the state whose pair is among `exits`, at no cost."""
    back, live = predecessors(block), exits.copy()
    for pair in range(len(live)):
        inside = block.leak[pair] == 0 and block.constant[pair] == 0
        for entry in range(block.first_entry[pair], block.first_entry[pair + 1]):
            inside &= leader[block.column[entry]] == leader[back.owner[pair]]
        live[pair] |= inside
    attract(block, back, live, exits, policy)
