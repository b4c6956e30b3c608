"""Plans: alpha vectors that know which vector follows each observation.

A set of plans is closed under its links, and each vector is at most the backup of its links.
Both following the links and acting greedily on the vectors therefore earn at least what the
vectors promise.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from bdi_pomdp.solvers.pomdp.layout import Layout, block_sizes, most_branches
from bdi_pomdp.solvers.pomdp.problem import (
    Array,
    Floats,
    inner_kernel,
    offsets,
    outer_kernel,
    ranges,
    record,
)

PLAN = record(block=np.int32, action=np.int32, first=np.int64)


class Plans(NamedTuple):
    """A plan's vector starts at `values[first]`. `links[plan][k]` follows its k-th branch.

    Links past a plan's last branch point to the plan itself.
    """

    records: Array
    links: Array
    values: Floats


def new_plans(layout: Layout, blocks: Array, actions: Array, links: Array) -> Plans:
    """Plans whose vectors are still zero."""
    records, first = np.zeros(len(blocks), PLAN), offsets(block_sizes(layout)[blocks])
    records["block"], records["action"], records["first"] = blocks, actions, first[:-1]
    return Plans(records, np.ascontiguousarray(links, np.int32), np.zeros(first[-1]))


def plan_branches(layout: Layout, blocks: Array, actions: Array) -> tuple[Array, Array]:
    """Which cells of these plans' links are in use, and the branches that they stand for."""
    moves = blocks.astype(np.int64) * len(layout.rewards) + actions
    columns = layout.branch_first[moves, None] + np.arange(most_branches(layout))
    used = columns < layout.branch_first[moves + 1, None]
    return used, layout.branches[columns[used]]


def plan_states(layout: Layout, plans: Plans) -> tuple[Array, Array]:
    """The plan and the state of each entry of `values`."""
    blocks = plans.records["block"]
    sizes = block_sizes(layout)[blocks]
    owners = np.repeat(np.arange(len(blocks)), sizes)
    return owners, layout.states[ranges(layout.state_first[blocks], sizes)]


def blind_plans(layout: Layout, values: Floats) -> Plans:
    """For each move, the plan that repeats its action, with `values[action][state]`."""
    count = len(layout.rewards)
    moves = np.arange(len(layout.branch_first) - 1)
    blocks, actions = np.divmod(moves, count)
    used, branches = plan_branches(layout, blocks, actions)
    links = np.repeat(moves[:, None], used.shape[1], axis=1)
    links[used] = branches["block"] * count + branches["action"]
    plans = new_plans(layout, blocks, actions, links)
    owners, states = plan_states(layout, plans)
    plans.values[:] = values[actions[owners], states]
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


def subset(layout: Layout, plans: Plans, kept: Array) -> Plans:
    """These plans, in this order. They must be closed under their links."""
    records = plans.records[kept]
    links = renumbering(kept, len(plans.links))[plans.links[kept]]
    chosen = new_plans(layout, records["block"], records["action"], links)
    _copy_runs(plans.values, records["first"].copy(), chosen.values, chosen.records["first"].copy())
    return chosen


def rooted(layout: Layout, plans: Plans, root: int) -> Plans:
    """The plans that one plan can lead to, with itself first."""
    return subset(layout, plans, reachable(plans.links, np.array([root])))


def vectors_of(
    layout: Layout, plans: Plans, members: Array, values: Floats | None = None
) -> Floats:
    """[plan][place] for plans of one block, from `values` or else from their own vectors."""
    block = plans.records["block"][members[0]]
    size = layout.state_first[block + 1] - layout.state_first[block]
    windows = np.lib.stride_tricks.sliding_window_view(
        plans.values if values is None else values, size
    )
    return windows[plans.records["first"][members]]


def by_block(plans: Plans, order: Array | None = None) -> list[Array]:
    """The plans of each block that has any, each in the given order."""
    order = np.arange(len(plans.records)) if order is None else order
    order = order[np.argsort(plans.records["block"][order], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(plans.records["block"][order])) + 1)


@outer_kernel()
def _copy_runs(source: Floats, source_first: Array, target: Floats, target_first: Array) -> None:
    for run in range(len(target_first)):
        last = target_first[run + 1] if run + 1 < len(target_first) else len(target)
        for offset in range(last - target_first[run]):
            target[target_first[run] + offset] = source[source_first[run] + offset]


@inner_kernel()
def back_up_plan(
    layout: Layout, plans: Plans, plan: int, paid: float, future: Floats, result: Floats
) -> None:
    """α(s) = paid · r(s, a) + γ Σ_t T(t|s, a) Σ_o O(o|t, a) α_o(t), written to `result`.

    `future`, one number for each state, is zero before and after.
    """
    own, rows = plans.records[plan], layout.transitions
    actions, states = layout.rewards.shape
    move = own.block * actions + own.action
    for column in range(layout.branch_first[move + 1] - layout.branch_first[move]):
        branch = layout.branches[layout.branch_first[move] + column]
        vector = plans.values[plans.records[plans.links[plan, column]].first :]
        for index in range(branch.first, branch.last):
            arrival = layout.arrivals[index]
            future[arrival.state] += arrival.chance * vector[arrival.place]
    first = layout.state_first[own.block]
    for place in range(layout.state_first[own.block + 1] - first):
        state = layout.states[first + place]
        row, total = own.action * states + state, 0.0
        for entry in range(rows.first[row], rows.first[row + 1]):
            total += rows.chances[entry] * future[rows.columns[entry]]
        result[own.first + place] = (
            paid * layout.rewards[own.action, state] + layout.discount * total
        )
    for index in range(layout.landing_first[move], layout.landing_first[move + 1]):
        future[layout.landings[index]] = 0.0
