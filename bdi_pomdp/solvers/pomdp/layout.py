"""Split the states into blocks such that every reachable belief lies within one.

Where part of the state is in effect observed (a robot's own position, the steps left), a block
is far smaller than the model, and beliefs and vectors are stored and compared within it alone.
Block 0 holds the states of the start, and may overlap the others, which are disjoint.

A *move* is a block and an action, numbered `block * actions + action`. It *lands* on some states,
and has one *branch* for each observation that it can give. A branch leads to one block, and its
*arrivals* are the states in which its observation can be made. A *place* is a state's position
within a block.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pairs import MAX_ENTRIES
from bdi_pomdp.solvers.pomdp.problem import (
    Array,
    Floats,
    Problem,
    Rows,
    inner_kernel,
    offsets,
    ranges,
    record,
    signed,
)

BRANCH = record(
    first=np.uint32, last=np.uint32, block=np.int32, action=np.int32, observation=np.int32
)
ARRIVAL = record(state=np.uint32, place=np.uint32, chance=np.float64)


class Layout(NamedTuple):
    """`x_first[i]` and `x_first[i + 1]` delimit the x of block or move i."""

    transitions: Rows
    rewards: Floats
    discount: float
    state_first: Array
    states: Array
    landing_first: Array
    landings: Array
    branch_first: Array
    branches: Array
    arrivals: Array


def split(problem: Problem) -> Layout:
    """The layout with the smallest blocks. States that cannot be reached are in none."""
    opening = np.flatnonzero(problem.start)
    leaders = _find_blocks(
        problem.transitions,
        problem.observations,
        opening,
        len(problem.start),
        problem.observation_count,
    )
    reached = np.flatnonzero(leaders >= 0)
    reached = reached[np.argsort(leaders[reached], kind="stable")]
    sizes = np.unique(leaders[reached], return_counts=True)[1]
    return _lay_out(problem, np.concatenate([opening, reached]), np.append(len(opening), sizes))


def whole(problem: Problem) -> Layout:
    """The layout with one block, of every state."""
    return _lay_out(problem, np.arange(len(problem.start)), np.array([len(problem.start)]))


def block_sizes(layout: Layout) -> Array:
    """The number of states in each block."""
    return np.diff(layout.state_first)


def block_states(layout: Layout, block: int) -> Array:
    """The states of one block."""
    return layout.states[layout.state_first[block] : layout.state_first[block + 1]]


def most_branches(layout: Layout) -> int:
    """The greatest number of branches of any move, and at least 1."""
    return max(1, int(np.diff(layout.branch_first).max()))


def _lay_out(problem: Problem, states: Array, sizes: Array) -> Layout:
    actions, state_count = problem.rewards.shape
    state_first, moves = offsets(sizes), len(sizes) * actions
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    # Later blocks overwrite block 0, into which no branch leads unless it is the only one.
    position = np.zeros(state_count, np.int64)
    np.maximum.at(position, states, np.arange(len(states)))

    rows = (np.arange(actions)[:, None] * state_count + states).ravel()
    row_moves = (np.arange(actions)[:, None] + blocks * actions).ravel()
    entries, counts = _entries(problem.transitions, rows)
    landing = sparse.csr_array(
        (
            np.ones(len(entries), bool),
            (np.repeat(row_moves, counts), problem.transitions.columns[entries]),
        ),
        shape=(moves, state_count),
    )

    landing_moves = np.repeat(np.arange(moves), np.diff(landing.indptr))
    entries, counts = _entries(
        problem.observations, landing_moves % actions * state_count + landing.indices
    )
    keys = np.repeat(landing_moves * problem.observation_count, counts)
    keys += problem.observations.columns[entries]
    order = np.argsort(keys, kind="stable")
    arrivals = np.zeros(len(order), ARRIVAL)
    arrivals["state"] = arrived = np.repeat(landing.indices, counts)[order]
    arrivals["place"] = (position - state_first[blocks[position]])[arrived]
    arrivals["chance"] = problem.observations.chances[entries[order]]

    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    branches = np.zeros(len(first), BRANCH)
    branch_moves, branches["observation"] = np.divmod(keys[order[first]], problem.observation_count)
    branches["first"], branches["last"] = first, np.append(first, len(order))[1:]
    branches["block"], branches["action"] = blocks[position[arrived[first]]], branch_moves % actions
    return Layout(
        problem.transitions,
        problem.rewards,
        problem.discount,
        state_first,
        states.astype(np.uint32),
        landing.indptr.astype(np.uint32),
        landing.indices.astype(np.uint32),
        offsets(np.bincount(branch_moves, minlength=moves)),
        branches,
        arrivals,
    )


def _entries(matrix: Rows, rows: Array) -> tuple[Array, Array]:
    first = matrix.first[rows].astype(np.int64)
    counts = matrix.first[rows + 1] - first
    if counts.sum() > MAX_ENTRIES:
        raise InputError(
            f"solving this model takes over {MAX_ENTRIES:,} entries; use a smaller one"
        )
    require_memory(72 * counts.sum(), "solving this model", "use a smaller one")
    return ranges(first, counts), counts


@inner_kernel()
def _leader(leaders: Array, state: int) -> int:
    while leaders[state] != state:
        leaders[state] = leaders[leaders[state]]
        state = leaders[state]
    return state


@kernel()
def _find_blocks(
    transitions: Rows, observations: Rows, opening: Array, states: int, observation_count: int
) -> Array:
    """One state of each state's block, or -1 if it cannot be reached.

    States that one block can reach with the same action and observation are united, and a block
    that grows is examined again. The members of a block form a ring through `following`.
    """
    leaders, following = np.empty(states, np.int64), np.empty(states, np.int64)
    members, queue = np.empty(states, np.int64), np.empty(states + 1, np.int64)
    queued, marks = np.empty(states, np.int64), np.empty(observation_count, np.int64)
    witnesses = np.empty(observation_count, np.int64)
    leaders[:], queued[:], marks[:] = -1, 0, 0
    for place in range(len(opening)):
        members[place] = opening[place]
    size, head, tail, mark = len(opening), 0, 0, 0
    while size:
        for offset in range(0, len(transitions.first) - 1, states):
            mark += 1
            for place in range(size):
                row = offset + members[place]
                for entry in range(transitions.first[row], transitions.first[row + 1]):
                    state = signed(transitions.columns[entry])
                    grown = leaders[state] < 0
                    if grown:
                        leaders[state] = following[state] = state
                    leader, landed = _leader(leaders, state), offset + state
                    for sight in range(observations.first[landed], observations.first[landed + 1]):
                        observation = observations.columns[sight]
                        if marks[observation] != mark:
                            marks[observation], witnesses[observation] = mark, state
                        other = _leader(leaders, witnesses[observation])
                        if other != leader:
                            following[leader], following[other] = (
                                following[other],
                                following[leader],
                            )
                            leaders[leader], leader, grown = other, other, True
                    if grown and not queued[leader]:
                        queued[leader], queue[tail], tail = 1, leader, (tail + 1) % len(queue)
        size = 0
        while size == 0 and head != tail:
            leader, head = queue[head], (head + 1) % len(queue)
            queued[leader], state = 0, leader
            while leaders[leader] == leader and (size == 0 or state != leader):
                members[size], state, size = state, following[state], size + 1
    for state in range(states):
        if leaders[state] >= 0:
            leaders[state] = _leader(leaders, state)
    return leaders
