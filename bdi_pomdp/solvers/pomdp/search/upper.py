"""The upper bound: sawtooth interpolation, lowered along heuristic trials.

Each action's optimal value Q(·, a) is convex. So if c·p ≤ b for a visited belief p,

    Q(b, a) ≤ Σ_s b(s) corners(s, a) − c · gain(p, a),

where gain(p, a) is how far the bound at p lies below the same sum. Keeping corners and gains for
each action is tighter than the usual sawtooth on V alone.

A trial takes the action with the best upper bound and the observation with most weighted excess
gap, as in Smith and Simmons' heuristic search value iteration and in SARSOP (Kurniawati, Hsu and
Lee), and backs up on the way down and on the way back.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp import beliefs
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, lean_kernel, record, signed
from bdi_pomdp.solvers.pomdp.beliefs import BeliefGraph, Successors, add_belief, expand, expectation
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.vector_index import ScanScratch, VectorIndex, match

# The bound at an edge is `value`, which is at most `rest + ratio · V(anchor)`; all are weighted
# by the edge's chance. It has been compared with the first `seen` points of its block.
EDGE = record(value=np.float64, ratio=np.float64, rest=np.float64, anchor=np.int32, seen=np.int32)
# A point's `support` has a bit for each place (modulo 256); `peak` is its likeliest place.
POINT = record(support=(np.uint64, 4), inverse_peak=np.float64, peak=np.uint32, node=np.int32)
POINT_LIST = record(first=np.int64, count=np.int64, capacity=np.int64)
STATUS = record(
    points=np.int64,
    longest_list=np.int64,
    ready=np.int64,
    backups=np.int64,
    changes=np.int64,
    work=np.int64,
    depth=np.int64,
    threshold=np.float64,
    descending=np.bool_,
)


class UpperBound(NamedTuple):
    """`corners` is [action][state]; `bounds`, `gains` and `rewards` are [node][action].

    `values[node]` is the greatest of its bounds. The points of a block lie together in a list.
    `matches` holds the lower bound at each edge. `path` and `turns` are the nodes and branches of
    the trial under way. `dense`, `support` and `sums` are scratch space for one belief.
    """

    graph: BeliefGraph
    corners: Floats
    bounds: Floats
    gains: Floats
    rewards: Floats
    values: Floats
    edges: Array
    matches: Array
    points: Array
    point_lists: Array
    successors: Successors
    scan: ScanScratch
    dense: Floats
    support: Array
    sums: Floats
    path: Array
    turns: Array
    descents: Array
    status: Array
    least_gain: float


@lean_kernel()
def _add_point(model: BlockModel, upper: UpperBound, node: int) -> None:
    """Give a new node its first bounds, and make it a point of its block."""
    graph, status, own = upper.graph, upper.status[0], upper.graph.nodes[node]
    upper.values[node] = -np.inf
    for action in range(len(model.rewards)):
        upper.rewards[node, action] = expectation(model, graph, node, model.rewards[action])
        upper.bounds[node, action] = expectation(model, graph, node, upper.corners[action])
        upper.values[node] = max(upper.values[node], upper.bounds[node, action])
    listed = upper.point_lists[own.block]
    if listed.count == listed.capacity:
        for index in range(listed.count):
            upper.points[status.points + index] = upper.points[listed.first + index]
        listed.first, listed.capacity = status.points, 2 * listed.capacity + 4
        status.points += listed.capacity
        status.longest_list = max(status.longest_list, listed.capacity)
    point, peak = upper.points[listed.first + listed.count], own.first
    for index in range(own.first, own.last):
        place = graph.places[index]
        point.support[(place >> 6) & 3] |= np.uint64(1) << np.uint64(place & 63)
        peak = index if graph.weights[index] > graph.weights[peak] else peak
    point.node, point.peak, point.inverse_peak = node, graph.places[peak], 1 / graph.weights[peak]
    listed.count, status.ready = listed.count + 1, node + 1


@lean_kernel()
def _ratio(upper: UpperBound, node: int, least: float) -> float:
    """The greatest c with c·p ≤ b, for a node p and b in `dense`; or 0 if that is under `least`."""
    own, graph, ratio = upper.graph.nodes[node], upper.graph, np.inf
    for index in range(own.first, own.last):
        held = upper.dense[graph.places[index]]
        if held < ratio * graph.weights[index]:
            ratio = held / graph.weights[index]
            if ratio <= least:
                upper.status[0].work += signed(index - own.first) + 25
                return 0.0
    upper.status[0].work += signed(own.last - own.first) + 40
    return ratio


@lean_kernel()
def _apply_point(upper: UpperBound, node: int, ratio: float, top: int) -> int:
    """Lower each action's bound in `sums[1]` by one point. Returns the action now on top."""
    sums = upper.sums
    for action in range(sums.shape[1]):
        sums[1, action] = min(sums[1, action], sums[0, action] - ratio * upper.gains[node, action])
    for action in range(sums.shape[1]):
        top = action if sums[1, action] > sums[1, top] else top
    return top


@lean_kernel()
def _interpolate(model: BlockModel, upper: UpperBound, column: int, index: int) -> None:
    """Lower the bound at an edge, whose belief is one of the successors, by the sawtooth rule."""
    edge, out, sums, support = upper.edges[index], upper.successors, upper.sums, upper.support
    first, last, block = out.first[column], out.first[column + 1], out.blocks[column]
    states, listed = model.states[model.state_first[block] :], upper.point_lists[block]
    top = signed(0)
    support[0] = support[1] = support[2] = support[3] = 0
    for entry in range(first, last):
        place = out.places[entry]
        upper.dense[place] = out.weights[entry]
        support[(place >> 6) & 3] |= np.uint64(1) << np.uint64(place & 63)
    for action in range(sums.shape[1]):
        corners, total = upper.corners[action], 0.0
        for entry in range(first, last):
            total += out.weights[entry] * corners[states[out.places[entry]]]
        sums[0, action] = sums[1, action] = total
        top = action if total > sums[0, top] else top
    anchor, anchor_ratio = signed(edge.anchor), edge.ratio
    top = _apply_point(upper, anchor, anchor_ratio, top)
    child = signed(upper.graph.children[index])
    if child and child != anchor:
        anchor, anchor_ratio = child, _ratio(upper, child, 0.0)
        top = _apply_point(upper, anchor, anchor_ratio, top)
    for position in range(listed.count - 1, max(edge.seen - 1, 0) - 1, -1):
        point = upper.points[listed.first + position]
        outside = (point.support[0] & ~support[0]) | (point.support[1] & ~support[1])
        if outside | (point.support[2] & ~support[2]) | (point.support[3] & ~support[3]):
            continue
        gain, needed = upper.gains[point.node, top], sums[0, top] - sums[1, top]
        if gain * upper.dense[point.peak] * point.inverse_peak > needed:
            ratio = _ratio(upper, signed(point.node), needed / gain)
            if ratio > 0:
                top = _apply_point(upper, signed(point.node), ratio, top)
                if not child:
                    anchor, anchor_ratio = signed(point.node), ratio
    upper.status[0].work += 2 * (listed.count - edge.seen) + 50
    upper.status[0].work += (sums.shape[1] + 3) * signed(last - first)
    edge.value = min(edge.value, sums[1, top]) if edge.ratio or edge.seen else sums[1, top]
    edge.anchor, edge.ratio, edge.rest, edge.seen = anchor, anchor_ratio, -np.inf, listed.count + 1
    for action in range(sums.shape[1]):
        at_anchor = upper.bounds[anchor, action] + upper.gains[anchor, action]
        edge.rest = max(edge.rest, sums[0, action] - anchor_ratio * at_anchor)
    for entry in range(first, last):
        upper.dense[out.places[entry]] = 0.0


@lean_kernel()
def _tighten(upper: UpperBound, node: int, action: int, value: float) -> int:
    """Lower one action's bound at a node. Returns the action now on top."""
    bounds, top = upper.bounds[node], action
    if value < bounds[action]:
        upper.status[0].changes += bounds[action] - value > upper.least_gain + 1e-14 * abs(value)
        upper.gains[node, action] += bounds[action] - value
        bounds[action] = value
    for other in range(len(bounds)):
        top = other if bounds[other] > bounds[top] else top
    upper.values[node] = bounds[top]
    return top


@lean_kernel()
def _back_up(model: BlockModel, upper: UpperBound, node: int) -> int:
    """Q(b, a) ← r(b, a) + γ Σ_o V(b_ao) for the top action, until one stays on top; return it.

    Its successors are left in the scratch space.
    """
    own, status = upper.graph.nodes[node], upper.status[0]
    action, top = -1, _tighten(upper, node, signed(0), np.inf)
    while action != top:
        action, future = top, 0.0
        move = own.block * len(model.rewards) + action
        status.work += expand(model, upper.graph, node, action, upper.successors) + 50
        for column in range(model.branch_first[move + 1] - model.branch_first[move]):
            if upper.successors.masses[column] > 0:
                index = own.edge_base + model.branch_first[move] + column
                _interpolate(model, upper, column, index)
                future += upper.edges[index].value
        top = _tighten(upper, node, action, upper.rewards[node, action] + model.discount * future)
    status.backups += 1
    return action


@lean_kernel()
def _descend(
    model: BlockModel, upper: UpperBound, plans: Plans, vectors: VectorIndex, node: int, action: int
) -> bool:
    """Extend the path to a successor whose gap exceeds the threshold, if there is one."""
    graph, status, out = upper.graph, upper.status[0], upper.successors
    move = graph.nodes[node].block * len(model.rewards) + action
    first = graph.nodes[node].edge_base + model.branch_first[move]
    count = model.branch_first[move + 1] - model.branch_first[move]
    status.work += match(plans, vectors, upper.scan, out, upper.matches[first : first + count])
    status.threshold /= model.discount
    column, most = signed(-1), 0.0
    for each in range(count):
        gap = upper.edges[first + each].value - upper.matches[first + each].value
        excess = gap - out.masses[each] * status.threshold
        if excess > most:
            column, most = each, excess
    if column < 0 or status.depth == len(upper.path):
        return False
    if graph.children[first + column] == 0:
        graph.children[first + column] = add_belief(model, graph, out, column)
        if status.ready < graph.sizes[0].nodes:
            _add_point(model, upper, status.ready)
    upper.turns[status.depth - 1] = model.branch_first[move] + column
    upper.path[status.depth], status.depth = graph.children[first + column], status.depth + 1
    return True


@lean_kernel()
def run_trials(
    model: BlockModel,
    upper: UpperBound,
    plans: Plans,
    vectors: VectorIndex,
    target: float,
    until: int,
) -> int:
    """Go on with trials toward a gap of `target`, until the work reaches `until` or space ends.

    Writes the branches of each descent to `upper.descents`, ended by -1. Returns the length used.
    """
    status, written, changes = upper.status[0], 0, -1
    if status.ready == 0:
        _add_point(model, upper, status.ready)
    while (
        status.work < until
        and beliefs.has_room(upper.graph)
        and status.points + 2 * status.longest_list + 4 <= len(upper.points)
        and written + len(upper.path) <= len(upper.descents)
    ):
        if status.depth == 0:
            if changes == status.changes:
                break  # The last trial changed nothing, and so would the next.
            status.depth, status.descending, status.threshold = 1, True, target
            changes = status.changes
        node = upper.path[status.depth - 1]
        action = _back_up(model, upper, node)
        if status.descending:
            if _descend(model, upper, plans, vectors, node, action):
                continue
            upper.turns[status.depth - 1], status.descending = -1, False
            for step in range(status.depth):
                upper.descents[written + step] = upper.turns[step]
            written += status.depth
        status.depth -= 1
    return written


@lean_kernel()
def sweep(model: BlockModel, upper: UpperBound) -> float:
    """Back up every node from its edges' anchors, newest first. Returns the greatest change."""
    actions, change = len(model.rewards), 0.0
    for node in range(upper.status[0].ready - 1, -1, -1):
        own, before = upper.graph.nodes[node], upper.values[node]
        for action in range(actions):
            move, future, known = own.block * actions + action, 0.0, False
            for branch in range(model.branch_first[move], model.branch_first[move + 1]):
                edge = upper.edges[own.edge_base + branch]
                if edge.seen:
                    edge.value = min(edge.value, edge.rest + edge.ratio * upper.values[edge.anchor])
                    future, known = future + edge.value, True
            if known:
                value = upper.rewards[node, action] + model.discount * future
                _tighten(upper, node, action, value)
        change = max(change, before - upper.values[node])
    return change


@lean_kernel()
def rebase(model: BlockModel, upper: UpperBound) -> None:
    """Measure every gain again, after the corners have fallen."""
    for node in range(upper.status[0].ready):
        for action in range(len(model.rewards)):
            plane = expectation(model, upper.graph, node, upper.corners[action])
            _tighten(upper, node, action, plane)
            upper.gains[node, action] = plane - upper.bounds[node, action]
