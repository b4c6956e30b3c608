"""List the states that a factored model can reach, and their sparse matrices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.factored.factors import Numbers
from bdi_pomdp.models.factored.network import Network, Outcomes

# Solving takes some 200 bytes for each listed pair of a state and an action.
MAX_LISTED_PAIRS = 20_000_000
MAX_STEPS_FROM_START = 20_000


class Listing(NamedTuple):
    """`states` and `sights` are the codes of the states and observations that can occur."""

    states: Numbers
    sights: Numbers
    transitions: tuple[sparse.csr_array, ...]
    observations: tuple[sparse.csr_array, ...]
    rewards: NDArray[np.float64]


def first_states(network: Network) -> tuple[Numbers, NDArray[np.float64]]:
    """The codes of the states at the start, and their chances."""
    known, origins, chances = network.outcomes(network.start, {}, 1)
    codes = np.broadcast_to(network.codes(network.before, known), len(origins))
    return codes.astype(np.int32), np.broadcast_to(chances, len(origins))


def reachable_states(network: Network, start: Numbers) -> Numbers | None:
    """Their codes, in order; or None if they are too many to list."""
    actions = network.count(network.actions)
    reached, levels, count = np.zeros(network.count(network.before), bool), [start], len(start)
    reached[start] = True
    while len(frontier := levels[-1]) and count * actions <= MAX_LISTED_PAIRS:
        if count == len(reached):
            break
        if len(levels) > MAX_STEPS_FROM_START:
            raise InputError(
                f"{network.source}: some states lie over {MAX_STEPS_FROM_START:,} steps from the "
                "start, the limit; use a smaller model"
            )
        known, found = network.digits(network.before, frontier), []
        for action in range(actions):
            given = known | network.digits(network.actions, action)
            step = network.outcomes(network.transitions, given, len(frontier))
            codes = network.next_codes(frontier, step)
            found.append(np.unique(codes[~reached[codes]]))
            reached[found[-1]] = True
        levels.append(np.concatenate(found))
        count += len(levels[-1])
    return np.sort(np.concatenate(levels)) if count * actions <= MAX_LISTED_PAIRS else None


def listed(network: Network, states: Numbers) -> Listing:
    """The matrices over these states, which must be closed under the transitions."""
    count, actions = len(states), network.count(network.actions)
    before = network.digits(network.before, states)
    after = {new: before[old] for old, new in zip(network.before, network.after, strict=True)}
    complete = count == network.count(network.before)
    transitions, emissions, rewards = [], [], np.empty((actions, count))
    occurs = np.zeros(network.count(network.seen), bool)
    for action in range(actions):
        taken = network.digits(network.actions, action)
        step = network.outcomes(network.transitions, before | taken, count)
        targets = network.next_codes(states, step)
        targets = targets if complete else np.searchsorted(states, targets)
        transitions.append(_matrix(step, targets, count))
        rewards[action] = network.mean_rewards(before | taken, count)
        landed = np.zeros(count, bool)
        landed[targets] = True
        # Branching copies every column, so it is given only those that it reads.
        read = set(network.seen).union(
            *(each.parents for wave in network.observations for each in wave)
        )
        given = taken | {each: after[each] for each in read & after.keys()}
        sight = network.outcomes(network.observations, given, count, landed)
        emissions.append(_matrix(sight, network.codes(network.seen, sight.known), len(occurs)))
        occurs[emissions[-1].indices] = True
        entries = (transitions[-1].nnz + emissions[-1].nnz) * (actions - action - 1)
        require_memory(4 * entries, f"reading {network.source}", "use a smaller model")
    sights = np.flatnonzero(occurs) if network.observed else np.arange(len(occurs))
    if len(sights) < len(occurs):
        for action, each in enumerate(emissions):
            arrays = each.data, np.searchsorted(sights, each.indices).astype(np.int32), each.indptr
            emissions[action] = sparse.csr_array(arrays, shape=(count, len(sights)))
    return Listing(states, sights, tuple(transitions), tuple(emissions), rewards.T)


def _matrix(found: Outcomes, columns: int | Numbers, width: int) -> sparse.csr_array:
    size = len(found.origins)
    first = np.append(0, np.bincount(found.origins).cumsum()).astype(np.int32)
    arrays = np.full(size, found.chances), np.full(size, columns, np.int32), first
    matrix = sparse.csr_array(arrays, shape=(len(first) - 1, width))
    matrix.sort_indices()
    return matrix
