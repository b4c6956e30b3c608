"""Plans: alpha vectors that know which vector follows each observation.

A set of plans is closed under its links, and each vector is at most the backup of its links.
Both following the links and acting greedily on the vectors therefore earn at least what the
vectors promise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from bdi_pomdp.solvers.pomdp.arrays import (
    Array,
    Floats,
    lean_kernel,
    offsets,
    ranges,
    record,
)
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes, most_branches

PLAN = record(block=np.int32, action=np.int32, first=np.int64)


class Plans(NamedTuple):
    """A plan's vector starts at `values[first]`. `links[plan][k]` follows its k-th branch.

    Links past a plan's last branch point to the plan itself.
    """

    records: Array
    links: Array
    values: Floats


def new_plans(model: BlockModel, blocks: Array, actions: Array, links: Array) -> Plans:
    """Plans whose vectors are still zero."""
    records, first = np.zeros(len(blocks), PLAN), offsets(block_sizes(model)[blocks])
    records["block"], records["action"], records["first"] = blocks, actions, first[:-1]
    return Plans(records, np.ascontiguousarray(links, np.int32), np.zeros(first[-1]))


def plan_branches(model: BlockModel, blocks: Array, actions: Array) -> tuple[Array, Array]:
    """Which cells of these plans' links are in use, and the branches that they stand for."""
    moves = blocks.astype(np.int64) * len(model.rewards) + actions
    columns = model.branch_first[moves, None] + np.arange(most_branches(model))
    used = columns < model.branch_first[moves + 1, None]
    return used, model.branches[columns[used]]


def improving(model: BlockModel, plans: Plans, blind: Floats) -> Array:
    """The plans that are better in some state than repeating their action, `blind[action]`."""
    better = np.zeros(len(plans.records), bool)
    _compare_with_blind(model, plans, blind, better)
    return np.flatnonzero(better)


def blind_plans(model: BlockModel, values: Floats) -> Plans:
    """For each move, the plan that repeats its action, with `values[action][state]`."""
    count = len(model.rewards)
    moves = np.arange(len(model.branch_first) - 1)
    blocks, actions = np.divmod(moves, count)
    used, branches = plan_branches(model, blocks, actions)
    links = np.repeat(moves[:, None], used.shape[1], axis=1)
    links[used] = branches["block"] * count + branches["action"]
    plans = new_plans(model, blocks, actions, links)
    sizes = block_sizes(model)[blocks]
    states = model.states[ranges(model.state_first[blocks], sizes)]
    plans.values[:] = values[np.repeat(actions, sizes), states]
    return plans


def reachable(links: Array, roots: Array) -> Array:
    """The rows of `links` that can be reached from the roots, breadth first, roots first."""
    count, width = links.shape
    targets = np.concatenate([links.ravel(), roots])
    first = np.append(np.arange(count + 1) * width, len(targets))
    graph = sparse.csr_array((np.ones(len(targets)), targets, first), shape=(count + 1, count + 1))
    return breadth_first_order(graph, count, return_predecessors=False)[1:]


def renumbering(kept: Array, count: int) -> Array:
    """The position in `kept` of each number below `count`, or -1."""
    numbers = np.full(count, -1, np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers


def subset(model: BlockModel, plans: Plans, kept: Array) -> Plans:
    """These plans, in this order. They must be closed under their links."""
    records = plans.records[kept]
    links = renumbering(kept, len(plans.links))[plans.links[kept]]
    chosen = new_plans(model, records["block"], records["action"], links)
    _copy_runs(plans.values, records["first"].copy(), chosen.values, chosen.records["first"].copy())
    return chosen


def rooted(model: BlockModel, plans: Plans, root: int) -> Plans:
    """The plans that one plan can lead to, with itself first."""
    return subset(model, plans, reachable(plans.links, np.array([root])))


def vectors_of(model: BlockModel, plans: Plans, members: Array) -> Floats:
    """[plan][place] for plans of one block."""
    block = plans.records["block"][members[0]]
    size = model.state_first[block + 1] - model.state_first[block]
    windows = np.lib.stride_tricks.sliding_window_view(plans.values, size)
    return windows[plans.records["first"][members]]


def by_block(plans: Plans, chosen: Array) -> list[Array]:
    """The chosen plans of each block that has any."""
    order = chosen[np.argsort(plans.records["block"][chosen], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(plans.records["block"][order], prepend=-1)))[1:]


@lean_kernel()
def _compare_with_blind(model: BlockModel, plans: Plans, blind: Floats, better: Array) -> None:
    for plan, own in enumerate(plans.records):
        states = model.states[model.state_first[own.block] : model.state_first[own.block + 1]]
        for place, state in enumerate(states):
            better[plan] |= plans.values[own.first + place] > blind[own.action, state]


@lean_kernel()
def _copy_runs(source: Floats, source_first: Array, target: Floats, target_first: Array) -> None:
    for run in range(len(target_first)):
        last = target_first[run + 1] if run + 1 < len(target_first) else len(target)
        for offset in range(last - target_first[run]):
            target[target_first[run] + offset] = source[source_first[run] + offset]


@lean_kernel()
def back_up_plan(
    model: BlockModel, plans: Plans, plan: int, paid: float, future: Floats, result: Floats
) -> None:
    """α(s) = paid · r(s, a) + γ Σ_t T(t|s, a) Σ_o O(o|t, a) α_o(t), written to `result`.

    `future`, one number for each state, is zero before and after.
    """
    own, rows = plans.records[plan], model.transitions
    actions, states = model.rewards.shape
    move = own.block * actions + own.action
    for column in range(model.branch_first[move + 1] - model.branch_first[move]):
        branch = model.branches[model.branch_first[move] + column]
        vector = plans.values[plans.records[plans.links[plan, column]].first :]
        for index in range(branch.first, branch.last):
            arrival = model.arrivals[index]
            future[arrival.state] += arrival.chance * vector[arrival.place]
    first = model.state_first[own.block]
    for place in range(model.state_first[own.block + 1] - first):
        state = model.states[first + place]
        row, total = own.action * states + state, 0.0
        for entry in range(rows.first[row], rows.first[row + 1]):
            total += rows.chances[entry] * future[rows.columns[entry]]
        result[own.first + place] = paid * model.rewards[own.action, state] + model.discount * total
    for index in range(model.landing_first[move], model.landing_first[move + 1]):
        future[model.landings[index]] = 0.0
