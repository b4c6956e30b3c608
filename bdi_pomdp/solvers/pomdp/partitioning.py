"""Find a model's blocks, and arrange it by them. `blocks` defines the terms.

Each kernel does one stride of work a call, so that the clock can stop it.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pairs import MAX_ENTRIES
from bdi_pomdp.solvers.pomdp.arrays import Array, lean_kernel, offsets, signed
from bdi_pomdp.solvers.pomdp.blocks import ARRIVAL, BRANCH, BlockModel
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP
from bdi_pomdp.solvers.pomdp.progress import STRIDE, POMDPClock


class _UnionFind(NamedTuple):
    """Sets of states. `roots` is -1 for a state not yet reached, and `ring` links a set in a cycle.

    `members` is the set to examine next, and `queue` holds the roots of those that have grown.
    The marks are the number of the last move that met each state and each observation, and
    `witnesses` has a state in which that move gave the observation.
    """

    roots: Array
    ring: Array
    members: Array
    queue: Array
    queued: Array
    state_marks: Array
    observation_marks: Array
    witnesses: Array
    counts: Array


class _MoveScratch(NamedTuple):
    """Each state's block and place, the number of arrivals before each move, and one move's lists.

    `is_landing` and `tally`, which counts each observation's arrivals, are zero between moves.
    """

    blocks: Array
    places: Array
    arrival_first: Array
    landings: Array
    is_landing: Array
    observed: Array
    tally: Array


def split(flat: FlatPOMDP, clock: POMDPClock) -> BlockModel:
    """The model in the smallest blocks. States that cannot be reached are in none."""
    support = np.flatnonzero(flat.start)
    roots = _find_blocks(flat, support, clock)
    reached = np.flatnonzero(roots >= 0)
    reached = reached[np.argsort(roots[reached], kind="stable")]
    sizes = np.bincount(roots[reached])
    sizes = np.append(len(support), sizes[sizes > 0])
    return _arranged(flat, np.concatenate([support, reached]), sizes, clock)


def whole(flat: FlatPOMDP, clock: POMDPClock) -> BlockModel:
    """The model with one block, of every state."""
    return _arranged(flat, np.arange(len(flat.start)), np.array([len(flat.start)]), clock)


def _find_blocks(flat: FlatPOMDP, support: Array, clock: POMDPClock) -> Array:
    """One state of each state's block, or -1 if it cannot be reached."""
    roots, ring, members, queue, queued, marks = np.zeros((6, len(flat.start) + 1), np.int64)
    observation_marks, witnesses = np.zeros((2, flat.observation_count), np.int64)
    roots[:], members[: len(support)] = -1, support
    counts = np.array([len(support), 0, 0, 0], np.int64)
    sets = _UnionFind(
        roots, ring, members, queue, queued, marks, observation_marks, witnesses, counts
    )
    while counts[0]:
        clock.spend(_grow_sets(flat, sets))
    _point_to_roots(roots)
    return roots[:-1]


def _arranged(flat: FlatPOMDP, states: Array, sizes: Array, clock: POMDPClock) -> BlockModel:
    """One pass counts every move's landings, branches and arrivals, and a second lists them."""
    moves, state_first = len(sizes) * len(flat.rewards), offsets(sizes)
    blocks, places, landings, is_landing = np.zeros((4, len(flat.start)), np.int64)
    # No branch leads into block 0 unless it is the only one, and so gives every state its place.
    places[:], own = np.arange(len(places)), np.repeat(np.arange(1, len(sizes)), sizes[1:])
    blocks[states[sizes[0] :]] = own
    places[states[sizes[0] :]] = np.arange(sizes[0], len(states)) - state_first[own]
    landing_first, branch_first, arrival_first = (np.zeros(moves + 1, np.int64) for _ in range(3))
    observed, tally = np.zeros((2, flat.observation_count), np.int64)
    scratch = _MoveScratch(blocks, places, arrival_first, landings, is_landing, observed, tally)
    model = BlockModel(
        flat.transitions,
        flat.rewards,
        flat.discount,
        flat.effective_horizon,
        flat.observation_count,
        flat.start[states[: sizes[0]]],
        state_first,
        states.astype(np.uint32),
        landing_first.astype(np.uint32),
        np.zeros(0, np.uint32),
        branch_first,
        np.zeros(0, BRANCH),
        np.zeros(0, ARRIVAL),
    )
    _pass_over_moves(flat, model, scratch, False, clock)
    if arrival_first[-1] > MAX_ENTRIES:
        raise InputError(
            f"solving this model takes over {MAX_ENTRIES:,} entries; use a smaller one"
        )
    require_memory(40 * arrival_first[-1], "solving this model", "use a smaller one")
    model = model._replace(
        landings=np.zeros(model.landing_first[-1], np.uint32),
        branches=np.zeros(branch_first[-1], BRANCH),
        arrivals=np.zeros(arrival_first[-1], ARRIVAL),
    )
    _pass_over_moves(flat, model, scratch, True, clock)
    return model


def _pass_over_moves(
    flat: FlatPOMDP, model: BlockModel, scratch: _MoveScratch, fill: bool, clock: POMDPClock
) -> None:
    move = 0
    while move < len(model.branch_first) - 1:
        move, work = _arrange_moves(flat, model, scratch, move, fill)
        clock.spend(work)


@lean_kernel()
def _find_root(roots: Array, state: int) -> int:
    while roots[state] != state:
        roots[state] = roots[roots[state]]
        state = roots[state]
    return state


@lean_kernel()
def _point_to_roots(roots: Array) -> None:
    for state in range(len(roots)):
        if roots[state] >= 0:
            roots[state] = _find_root(roots, state)


@lean_kernel()
def _unite_landing(flat: FlatPOMDP, sets: _UnionFind, row: int, state: int, mark: int) -> int:
    """Unite a state with those in which this move gave the same observation.

    Returns the root of its set if that has grown, and otherwise -1.
    """
    roots, ring, emissions = sets.roots, sets.ring, flat.observations
    grown = roots[state] < 0
    if grown:
        roots[state] = ring[state] = state
    root = _find_root(roots, state)
    for emission in range(emissions.first[row], emissions.first[row + 1]):
        observation = emissions.columns[emission]
        if sets.observation_marks[observation] != mark:
            sets.observation_marks[observation], sets.witnesses[observation] = mark, state
        other = _find_root(roots, sets.witnesses[observation])
        if other != root:
            ring[root], ring[other] = ring[other], ring[root]
            roots[root], root, grown = other, other, True
    return root if grown else -1


@lean_kernel()
def _grow_sets(flat: FlatPOMDP, sets: _UnionFind) -> int:
    """Unite the states that one set can reach with the same action and observation.

    `counts` holds the number of `members`, which is 0 at the end, both ends of the queue, and the
    last mark. Returns the work done.
    """
    rows, emissions, queue, counts = flat.transitions, flat.observations, sets.queue, sets.counts
    size, head, tail, mark, work = counts[0], counts[1], counts[2], counts[3], 0
    while size and work < STRIDE:
        for offset in range(0, len(rows.first) - 1, len(flat.start)):
            mark += 1
            for row in sets.members[:size]:
                for entry in range(rows.first[offset + row], rows.first[offset + row + 1]):
                    state, work = signed(rows.columns[entry]), work + 2
                    if sets.state_marks[state] == mark:
                        continue
                    sets.state_marks[state], landed = mark, offset + state
                    root = _unite_landing(flat, sets, landed, state, mark)
                    work += 2 * signed(emissions.first[landed + 1] - emissions.first[landed]) + 5
                    if root >= 0 and not sets.queued[root]:
                        sets.queued[root], queue[tail], tail = 1, root, (tail + 1) % len(queue)
        size = 0
        while size == 0 and head != tail:
            root, head = queue[head], (head + 1) % len(queue)
            sets.queued[root], state = 0, root
            while sets.roots[root] == root and (size == 0 or state != root):
                sets.members[size], state, size = state, sets.ring[state], size + 1
    counts[0], counts[1], counts[2], counts[3] = size, head, tail, mark
    return work


@lean_kernel()
def _gather(
    flat: FlatPOMDP, model: BlockModel, scratch: _MoveScratch, move: int
) -> tuple[int, int, int]:
    """List a move's landings and observations. Returns their numbers, and the work done."""
    rows, emissions, (actions, states) = flat.transitions, flat.observations, flat.rewards.shape
    block, offset = move // actions, move % actions * states
    landed = observed = work = 0
    for state in model.states[model.state_first[block] : model.state_first[block + 1]]:
        for entry in range(rows.first[offset + state], rows.first[offset + state + 1]):
            target, work = rows.columns[entry], work + 2
            if not scratch.is_landing[target]:
                scratch.is_landing[target], scratch.landings[landed], landed = 1, target, landed + 1
    for state in scratch.landings[:landed]:
        scratch.is_landing[state] = 0
        for entry in range(emissions.first[offset + state], emissions.first[offset + state + 1]):
            observation, work = emissions.columns[entry], work + 5
            if not scratch.tally[observation]:
                scratch.observed[observed], observed = observation, observed + 1
            scratch.tally[observation] += 1
    return landed, observed, work + 20


@lean_kernel()
def _arrange_moves(
    flat: FlatPOMDP, model: BlockModel, scratch: _MoveScratch, move: int, fill: bool
) -> tuple[int, int]:
    """Count, or else fill in, the moves from this one on. Returns the next, and the work done.

    Arrivals are put in order of observation by a counting sort.
    """
    emissions, (actions, states), tally, work = (
        flat.observations,
        flat.rewards.shape,
        scratch.tally,
        0,
    )
    while move < len(model.branch_first) - 1 and work < STRIDE:
        landed, count, spent = _gather(flat, model, scratch, move)
        landings, observed = scratch.landings[:landed], scratch.observed[:count]
        position = scratch.arrival_first[move]
        if fill:
            _sort(landings)
            _sort(observed)
        for observation in observed:
            position, tally[observation] = position + tally[observation], position
        model.landing_first[move + 1] = model.landing_first[move] + landed
        model.branch_first[move + 1] = model.branch_first[move] + count
        scratch.arrival_first[move + 1], position = position, scratch.arrival_first[move]
        for index in range(landed if fill else 0):
            state = model.landings[model.landing_first[move] + index] = landings[index]
            row = move % actions * states + state
            for entry in range(emissions.first[row], emissions.first[row + 1]):
                arrival = model.arrivals[tally[emissions.columns[entry]]]
                arrival.state, arrival.place = state, scratch.places[state]
                arrival.chance = emissions.chances[entry]
                tally[emissions.columns[entry]] += 1
        for index, observation in enumerate(observed):
            if fill:
                branch = model.branches[model.branch_first[move] + index]
                branch.block = scratch.blocks[model.arrivals[position].state]
                branch.action, branch.observation = move % actions, observation
                branch.first, branch.last, position = (
                    position,
                    tally[observation],
                    tally[observation],
                )
            tally[observation] = 0
        move, work = move + 1, work + spent
    return move, work


@lean_kernel()
def _sort(numbers: Array) -> None:
    """Shell's sort. Most lists are in order already, and numba's own is slow to compile."""
    gap = 0
    for index in range(1, len(numbers)):
        gap = len(numbers) // 3 + 1 if numbers[index] < numbers[index - 1] else gap
    while gap:
        for index in range(gap, len(numbers)):
            number, place = numbers[index], index
            while place >= gap and numbers[place - gap] > number:
                numbers[place], place = numbers[place - gap], place - gap
            numbers[place] = number
        gap = (gap + 1) // 3
