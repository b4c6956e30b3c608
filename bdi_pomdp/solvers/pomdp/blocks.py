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
from bdi_pomdp.solvers.pomdp.arrays import (
    Array,
    Floats,
    inner_kernel,
    offsets,
    ranges,
    record,
    signed,
)
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, StackedMatrices

BRANCH = record(
    first=np.uint32, last=np.uint32, block=np.int32, action=np.int32, observation=np.int32
)
ARRIVAL = record(state=np.uint32, place=np.uint32, chance=np.float64)


class BlockModel(NamedTuple):
    """A POMDP by blocks. `x_first[i]` and `x_first[i + 1]` delimit the x of block or move i.

    `start` holds the start belief by place in block 0. The other first fields are `FlatPOMDP`'s.
    """

    transitions: StackedMatrices
    rewards: Floats
    discount: float
    effective_horizon: float
    observation_count: int
    start: Floats
    state_first: Array
    states: Array
    landing_first: Array
    landings: Array
    branch_first: Array
    branches: Array
    arrivals: Array


def split(flat: FlatPOMDP) -> BlockModel:
    """The model in the smallest blocks. States that cannot be reached are in none."""
    support = np.flatnonzero(flat.start)
    roots = _find_blocks(flat, support)
    reached = np.flatnonzero(roots >= 0)
    reached = reached[np.argsort(roots[reached], kind="stable")]
    sizes = np.unique(roots[reached], return_counts=True)[1]
    return _lay_out(flat, np.concatenate([support, reached]), np.append(len(support), sizes))


def whole(flat: FlatPOMDP) -> BlockModel:
    """The model with one block, of every state."""
    return _lay_out(flat, np.arange(len(flat.start)), np.array([len(flat.start)]))


def block_sizes(model: BlockModel) -> Array:
    """The number of states in each block."""
    return np.diff(model.state_first)


def block_states(model: BlockModel, block: int) -> Array:
    """The states of one block."""
    return model.states[model.state_first[block] : model.state_first[block + 1]]


def most_branches(model: BlockModel) -> int:
    """The greatest number of branches of any move, and at least 1."""
    return max(1, int(np.diff(model.branch_first).max()))


def _lay_out(flat: FlatPOMDP, states: Array, sizes: Array) -> BlockModel:
    actions, state_count = flat.rewards.shape
    state_first, moves = offsets(sizes), len(sizes) * actions
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    # Later blocks overwrite block 0, into which no branch leads unless it is the only one.
    position = np.zeros(state_count, np.int64)
    np.maximum.at(position, states, np.arange(len(states)))

    rows = (np.arange(actions)[:, None] * state_count + states).ravel()
    row_moves = (np.arange(actions)[:, None] + blocks * actions).ravel()
    entries, counts = _entries(flat.transitions, rows)
    cells = np.repeat(row_moves, counts), flat.transitions.columns[entries]
    landing = sparse.csr_array((np.ones(len(entries), bool), cells), shape=(moves, state_count))

    landing_moves = np.repeat(np.arange(moves), np.diff(landing.indptr))
    rows = landing_moves % actions * state_count + landing.indices
    entries, counts = _entries(flat.observations, rows)
    keys = np.repeat(landing_moves * flat.observation_count, counts)
    keys += flat.observations.columns[entries]
    order = np.argsort(keys, kind="stable")
    arrivals = np.zeros(len(order), ARRIVAL)
    arrivals["state"] = arrived = np.repeat(landing.indices, counts)[order]
    arrivals["place"] = (position - state_first[blocks[position]])[arrived]
    arrivals["chance"] = flat.observations.chances[entries[order]]

    first = np.flatnonzero(np.diff(keys[order], prepend=-1))
    branches = np.zeros(len(first), BRANCH)
    branch_moves, branches["observation"] = np.divmod(keys[order[first]], flat.observation_count)
    branches["first"], branches["last"] = first, np.append(first, len(order))[1:]
    branches["block"], branches["action"] = blocks[position[arrived[first]]], branch_moves % actions
    return BlockModel(
        flat.transitions,
        flat.rewards,
        flat.discount,
        flat.effective_horizon,
        flat.observation_count,
        flat.start[states[: sizes[0]]],
        state_first,
        states.astype(np.uint32),
        landing.indptr.astype(np.uint32),
        landing.indices.astype(np.uint32),
        offsets(np.bincount(branch_moves, minlength=moves)),
        branches,
        arrivals,
    )


def _entries(matrix: StackedMatrices, rows: Array) -> tuple[Array, Array]:
    first = matrix.first[rows].astype(np.int64)
    counts = matrix.first[rows + 1] - first
    if counts.sum() > MAX_ENTRIES:
        raise InputError(
            f"solving this model takes over {MAX_ENTRIES:,} entries; use a smaller one"
        )
    require_memory(72 * counts.sum(), "solving this model", "use a smaller one")
    return ranges(first, counts), counts


@inner_kernel()
def _find_root(roots: Array, state: int) -> int:
    while roots[state] != state:
        roots[state] = roots[roots[state]]
        state = roots[state]
    return state


@kernel()
def _find_blocks(flat: FlatPOMDP, support: Array) -> Array:
    """One state of each state's block, or -1 if it cannot be reached.

    A union-find unites the states that one block can reach with the same action and observation,
    and a block that grows is examined again. `ring` links the members of a block in a cycle.
    """
    transitions, observations, states = flat.transitions, flat.observations, len(flat.start)
    roots, ring = np.empty(states, np.int64), np.empty(states, np.int64)
    members, queue = np.empty(states, np.int64), np.empty(states + 1, np.int64)
    queued, marks = np.empty(states, np.int64), np.empty(flat.observation_count, np.int64)
    witnesses = np.empty(flat.observation_count, np.int64)
    roots[:], queued[:], marks[:] = -1, 0, 0
    for place in range(len(support)):
        members[place] = support[place]
    size, head, tail, mark = len(support), 0, 0, 0
    while size:
        for offset in range(0, len(transitions.first) - 1, states):
            mark += 1
            for place in range(size):
                row = offset + members[place]
                for entry in range(transitions.first[row], transitions.first[row + 1]):
                    state = signed(transitions.columns[entry])
                    grown = roots[state] < 0
                    if grown:
                        roots[state] = ring[state] = state
                    root, landed = _find_root(roots, state), offset + state
                    for emission in range(
                        observations.first[landed], observations.first[landed + 1]
                    ):
                        observation = observations.columns[emission]
                        if marks[observation] != mark:
                            marks[observation], witnesses[observation] = mark, state
                        other = _find_root(roots, witnesses[observation])
                        if other != root:
                            ring[root], ring[other] = ring[other], ring[root]
                            roots[root], root, grown = other, other, True
                    if grown and not queued[root]:
                        queued[root], queue[tail], tail = 1, root, (tail + 1) % len(queue)
        size = 0
        while size == 0 and head != tail:
            root, head = queue[head], (head + 1) % len(queue)
            queued[root], state = 0, root
            while roots[root] == root and (size == 0 or state != root):
                members[size], state, size = state, ring[state], size + 1
    for state in range(states):
        if roots[state] >= 0:
            roots[state] = _find_root(roots, state)
    return roots
