"""The lower bound: point-based backups along trials through a graph of beliefs.

A trial either retraces one of the upper bound's, or is simulated: it follows the best policy so
far, with some steps taken at random or as if the state were seen (as in Shani, Brafman and
Shimony's forward search value iteration).
"""

import math
from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp import beliefs
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, lean_kernel, record, signed
from bdi_pomdp.solvers.pomdp.beliefs import (
    BeliefGraph,
    Successors,
    add_belief,
    draw,
    expand,
    expectation,
    observe,
    uniform,
)
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.flat_model import StackedMatrices
from bdi_pomdp.solvers.pomdp.plans import Plans, back_up_plan
from bdi_pomdp.solvers.pomdp.simd_dot import LANES
from bdi_pomdp.solvers.pomdp.vector_index import ScanScratch, VectorIndex, add_vector, match

# `depth` nodes are on the path. `cursor` is the next branch to retrace, while `retracing`.
STATUS = record(
    plans=np.int64,
    values=np.int64,
    backups=np.int64,
    changes=np.int64,
    work=np.int64,
    retraced=np.int64,
    depth=np.int64,
    cursor=np.int64,
    state=np.int64,
    guided=np.float64,
    random=np.float64,
    descending=np.bool_,
    retracing=np.bool_,
)
_RETRACING_SHARE = 0.5
# The shares of simulated trials that the upper bound guides, of their steps that it chooses, and of
# all steps that are random.
_GUIDED_TRIALS, _GUIDED_STEPS, _RANDOM_STEPS = 0.5, 0.8, 0.1


class LowerBound(NamedTuple):
    """`guide[action][state]` is an upper bound. A backup must gain `least_gain` to be kept.

    There is a match for each node, for each edge, and for each branch under a uniform belief.
    """

    graph: BeliefGraph
    plans: Plans
    vectors: VectorIndex
    node_matches: Array
    edge_matches: Array
    branch_matches: Array
    successors: Successors
    scan: ScanScratch
    observations: StackedMatrices
    guide: Floats
    path: Array
    stream: Array
    status: Array
    least_gain: float
    tolerance: float
    simulated_depth: int


@lean_kernel()
def _has_room(lower: LowerBound) -> bool:
    status, sizes, most = lower.status[0], lower.vectors.sizes[0], lower.graph.most_entries
    return (
        beliefs.has_room(lower.graph)
        and status.plans < len(lower.plans.records)
        and status.values + most <= len(lower.plans.values)
        and sizes.tiles < len(lower.vectors.records)
        and sizes.cells + most * LANES <= len(lower.vectors.cells)
    )


@lean_kernel()
def _match_node(lower: LowerBound, node: int) -> float:
    """The bound at a node: max_α α·b."""
    own, scratch, graph = lower.graph.nodes[node], lower.successors, lower.graph
    if lower.node_matches[node].seen <= lower.vectors.newest[own.block]:
        scratch.first[1] = own.last - own.first
        scratch.blocks[0], scratch.masses[0] = own.block, 1.0
        places, weights = graph.places[own.first :], graph.weights[own.first :]
        view = Successors(
            scratch.first, scratch.blocks, scratch.masses, places, weights, scratch.predicted
        )
        best = lower.node_matches[node : node + 1]
        lower.status[0].work += match(lower.plans, lower.vectors, lower.scan, view, best)
    return lower.node_matches[node].value


@lean_kernel()
def _add_plan(model: BlockModel, lower: LowerBound, node: int, action: int) -> None:
    """Add the plan that takes an action and then the best plan at each successor of a node."""
    own, status, scratch = lower.graph.nodes[node], lower.status[0], lower.successors
    move, plan = own.block * len(model.rewards) + action, status.plans
    first, last = model.branch_first[move], model.branch_first[move + 1]
    # An observation that cannot follow here may follow at other beliefs that use this plan.
    defaults, stale = lower.branch_matches[first:last], False
    for branch in range(first, last):
        newest = lower.vectors.newest[model.branches[branch].block]
        unmatched = lower.edge_matches[own.edge_base + branch].seen == 0
        stale |= unmatched and defaults[branch - first].seen <= newest
    if stale:
        for index in range(model.landing_first[move], model.landing_first[move + 1]):
            scratch.predicted[model.landings[index]] = 1 / len(scratch.predicted)
        status.work += observe(model, move, scratch)
        status.work += match(lower.plans, lower.vectors, lower.scan, scratch, defaults)
    for column in range(lower.plans.links.shape[1]):
        lower.plans.links[plan, column] = plan
    for branch in range(first, last):
        edge, default = lower.edge_matches[own.edge_base + branch], defaults[branch - first]
        lower.plans.links[plan, branch - first] = edge.plan if edge.seen else default.plan
        status.work += model.branches[branch].last - model.branches[branch].first
    new = lower.plans.records[plan]
    size = model.state_first[own.block + 1] - model.state_first[own.block]
    new.block, new.action, new.first = own.block, action, status.values
    back_up_plan(model, lower.plans, plan, 1.0, scratch.predicted, lower.plans.values)
    add_vector(model, lower.plans, lower.vectors, plan)
    status.plans, status.values = plan + 1, status.values + size
    status.work += 10 * size


@lean_kernel()
def _back_up(model: BlockModel, lower: LowerBound, node: int) -> tuple[int, float]:
    """V(b) ← max_a r(b, a) + γ Σ_o max_α α·b_ao. Returns the best action and the guide's gap."""
    own, status, graph = lower.graph.nodes[node], lower.status[0], lower.graph
    known, actions = _match_node(lower, node), len(model.rewards)
    best, ceiling = -np.inf, known
    chosen = signed(lower.plans.records[lower.node_matches[node].plan].action)
    for action in range(actions):
        optimistic = expectation(model, graph, node, lower.guide[action])
        status.work += 2 * signed(own.last - own.first) + 20
        ceiling = max(ceiling, optimistic)
        if optimistic <= max(best, known):
            continue
        move = own.block * actions + action
        first, last = model.branch_first[move], model.branch_first[move + 1]
        matches = lower.edge_matches[own.edge_base + first : own.edge_base + last]
        status.work += expand(model, graph, node, action, lower.successors)
        status.work += match(lower.plans, lower.vectors, lower.scan, lower.successors, matches)
        value = expectation(model, graph, node, model.rewards[action])
        for column in range(len(matches)):
            value += model.discount * matches[column].value
        if value > best:
            best, chosen = value, action
    if best > known + lower.least_gain + 1e-14 * abs(known):
        _add_plan(model, lower, node, chosen)
        status.changes += 1
    status.backups += 1
    return chosen, ceiling - max(best, known)


@lean_kernel()
def _child(model: BlockModel, lower: LowerBound, node: int, branch: int) -> int:
    """The node that a branch leads to, or 0 if it cannot be taken."""
    own, graph = lower.graph.nodes[node], lower.graph
    action, edge = signed(model.branches[branch].action), own.edge_base + branch
    if graph.children[edge] == 0:
        lower.status[0].work += expand(model, graph, node, action, lower.successors)
        column = branch - model.branch_first[own.block * len(model.rewards) + action]
        if lower.successors.masses[column] > 0:
            graph.children[edge] = add_belief(model, graph, lower.successors, column)
    return graph.children[edge]


@lean_kernel()
def _draw_state(model: BlockModel, lower: LowerBound, node: int) -> int:
    own, graph = lower.graph.nodes[node], lower.graph
    entry = draw(graph.weights, signed(own.first), signed(own.last), lower.stream)
    return model.states[model.state_first[own.block] + graph.places[entry]]


@lean_kernel()
def _simulate(model: BlockModel, lower: LowerBound, node: int, action: int) -> int:
    """Advance the trial's hidden state, and return the branch taken, or -1 at the horizon."""
    status, rows, emissions = lower.status[0], model.transitions, lower.observations
    actions, states = model.rewards.shape
    chance = uniform(lower.stream)
    if chance < status.guided:
        for other in range(actions):
            if lower.guide[other, status.state] > lower.guide[action, status.state]:
                action = other
    elif chance > 1 - status.random:
        action = int(uniform(lower.stream) * actions)
    row = action * states + status.state
    entry = draw(rows.chances, signed(rows.first[row]), signed(rows.first[row + 1]), lower.stream)
    if entry < 0:
        return -1
    status.state = rows.columns[entry]
    row = action * states + status.state
    first, last = signed(emissions.first[row]), signed(emissions.first[row + 1])
    observation = emissions.columns[draw(emissions.chances, first, last, lower.stream)]
    branch = model.branch_first[lower.graph.nodes[node].block * actions + action]
    while model.branches[branch].observation != observation:
        branch += 1
    return branch


@lean_kernel()
def run_trials(model: BlockModel, lower: LowerBound, descents: Array, until: int) -> None:
    """Go on with trials until the work reaches `until` or an array is full.

    `descents` holds the branches of trials to retrace, each ended by -1. They get half the work.
    """
    status = lower.status[0]
    while status.work < until and _has_room(lower):
        if status.depth == 0:
            due = status.retraced < _RETRACING_SHARE * status.work
            status.retracing = due and status.cursor < len(descents)
            status.state = _draw_state(model, lower, signed(0))
            status.guided = _GUIDED_STEPS if uniform(lower.stream) < _GUIDED_TRIALS else 0.0
            status.random = _RANDOM_STEPS
            status.depth, status.descending = 1, True
        node, before = lower.path[status.depth - 1], status.work
        if status.descending and status.retracing:
            branch, status.cursor = descents[status.cursor], status.cursor + 1
        else:
            action, gap = _back_up(model, lower, node)
            open_gap = gap * math.pow(model.discount, status.depth) > lower.tolerance
            going = status.descending and open_gap and status.depth < lower.simulated_depth
            branch = _simulate(model, lower, node, action) if going else -1
        child = _child(model, lower, node, branch) if branch >= 0 else 0
        if child:
            lower.path[status.depth], status.depth = child, status.depth + 1
        elif status.descending and status.retracing:
            while descents[status.cursor - 1] >= 0:
                status.cursor += 1
            status.descending = False
        else:
            status.depth, status.descending = status.depth - 1, False
        status.retraced += status.retracing * (status.work - before)
    _match_node(lower, signed(0))


@lean_kernel()
def match_nodes(lower: LowerBound, first: int, last: int) -> None:
    """Bring the bound at these nodes up to date."""
    for node in range(first, last):
        _match_node(lower, node)


@lean_kernel()
def sweep(model: BlockModel, lower: LowerBound, node: int, until: int) -> tuple[int, float]:
    """Back up the nodes before this one, last first, while work and room allow.

    Returns the last node done, and the greatest gain.
    """
    gain = 0.0
    while node and lower.status[0].work < until and _has_room(lower):
        node -= 1
        before = _match_node(lower, node)
        _back_up(model, lower, node)
        gain = max(gain, _match_node(lower, node) - before)
    return node, gain


@lean_kernel()
def add_successor(model: BlockModel, lower: LowerBound, node: int, action: int) -> None:
    """Add the belief that one simulated step leads to. There must be room for it."""
    lower.status[0].state = _draw_state(model, lower, node)
    branch = _simulate(model, lower, node, action)
    if branch >= 0:
        _child(model, lower, node, branch)
