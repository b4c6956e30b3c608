"""The graph of beliefs that a search has visited, and Bayes' rule on it.

A node is a sparse belief within one block. It has one edge for each branch of that block's
moves, and beliefs that agree to about eleven digits share a node.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp.arrays import (
    Array,
    Floats,
    enlarged,
    lean_kernel,
    record,
)
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes, most_branches

# The edge of branch k is `edge_base + k`.
NODE = record(
    block=np.int32,
    chained=np.int32,
    first=np.uint64,
    last=np.uint64,
    edge_base=np.int64,
    key=np.uint64,
)
SIZES = record(nodes=np.int64, entries=np.uint64, edges=np.int64)

# A belief is hashed with the last bits of each weight rounded away.
_DROPPED_BITS = np.uint64(16)
_HALF = np.uint64(2**15)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class BeliefGraph(NamedTuple):
    """Node 0 is the start. A child of 0 is one not yet made; an entry below `cut` is dropped."""

    nodes: Array
    places: Array
    weights: Floats
    children: Array
    buckets: Array
    sizes: Array
    cut: float
    most_entries: int
    most_edges: int


class Successors(NamedTuple):
    """The beliefs after one move, not normalised: the k-th sums to `masses[k]`, its chance."""

    first: Array
    blocks: Array
    masses: Floats
    places: Array
    weights: Floats
    predicted: Floats


def new_graph(model: BlockModel, cut: float) -> BeliefGraph:
    """A graph of the start alone."""
    weights = model.start.copy()
    edges = np.diff(model.branch_first[:: len(model.rewards)])
    nodes, sizes = np.zeros(1, NODE), np.zeros(1, SIZES)
    nodes["last"], sizes[0] = len(weights), (1, len(weights), edges[0])
    places, children = np.arange(len(weights), dtype=np.uint32), np.zeros(edges[0], np.int32)
    largest = int(block_sizes(model).max()), int(edges.max())
    return BeliefGraph(
        nodes, places, weights, children, np.zeros(1, np.int32), sizes, cut, *largest
    )


def with_room(graph: BeliefGraph) -> BeliefGraph:
    """The graph, in arrays that leave it room to grow."""
    nodes, entries, edges = (size + size // 8 for size in graph.sizes[0].item())
    entries += 16 * graph.most_entries
    graph = graph._replace(
        nodes=enlarged(graph.nodes, nodes + 256),
        places=enlarged(graph.places, entries),
        weights=enlarged(graph.weights, entries),
        children=enlarged(graph.children, edges + 16 * graph.most_edges),
    )
    if len(graph.buckets) < len(graph.nodes):
        graph = graph._replace(buckets=np.zeros(len(graph.nodes), np.int32))
        _rehash(graph)
    return graph


def new_successors(model: BlockModel) -> Successors:
    """Space for the successors of any move, or for any one belief."""
    width = most_branches(model)
    ends = np.append(model.branches["first"], len(model.arrivals))[model.branch_first]
    entries = max(np.diff(ends).max(), block_sizes(model).max()) + 1
    return Successors(
        np.zeros(width + 1, np.uint64),
        np.zeros(width, np.int32),
        np.zeros(width),
        np.zeros(entries, np.uint32),
        np.zeros(entries),
        np.zeros(model.rewards.shape[1]),
    )


@lean_kernel()
def has_room(graph: BeliefGraph) -> bool:
    """Whether one more node fits."""
    sizes = graph.sizes[0]
    return bool(
        sizes.nodes < len(graph.nodes)
        and np.int64(sizes.entries) + graph.most_entries <= len(graph.places)
        and sizes.edges + graph.most_edges <= len(graph.children)
    )


@lean_kernel()
def expand(model: BlockModel, graph: BeliefGraph, node: int, action: int, out: Successors) -> int:
    """b_o(t) = O(o|t, a) Σ_s T(t|s, a) b(s) for each branch. Returns the entries read."""
    own, rows = graph.nodes[node], model.transitions
    actions, state_count = model.rewards.shape
    states, work = model.states[model.state_first[own.block] :], 0
    for index in range(own.first, own.last):
        row, weight = action * state_count + states[graph.places[index]], graph.weights[index]
        for entry in range(rows.first[row], rows.first[row + 1]):
            out.predicted[rows.columns[entry]] += weight * rows.chances[entry]
            work += 1
    return work + observe(model, own.block * actions + action, out)


@lean_kernel()
def observe(model: BlockModel, move: int, out: Successors) -> int:
    """Split `out.predicted` among a move's branches, and clear it. Returns the entries read."""
    size, work = np.uint64(0), 0
    for column in range(model.branch_first[move + 1] - model.branch_first[move]):
        branch, mass = model.branches[model.branch_first[move] + column], 0.0
        for index in range(branch.first, branch.last):
            arrival = model.arrivals[index]
            weight = out.predicted[arrival.state] * arrival.chance
            # Always write, and advance only past a nonzero weight: an `if` here is mispredicted.
            out.places[size], out.weights[size] = arrival.place, weight
            size += np.uint64(weight > 1e-250)
            mass += weight
        out.blocks[column], out.first[column + 1] = branch.block, size
        out.masses[column] = mass if size > out.first[column] else 0.0
        work += branch.last - branch.first + 4
    for index in range(model.landing_first[move], model.landing_first[move + 1]):
        out.predicted[model.landings[index]] = 0.0
    return work


@lean_kernel()
def expectation(model: BlockModel, graph: BeliefGraph, node: int, values: Floats) -> float:
    """Σ_s b(s) values[s]."""
    own, total = graph.nodes[node], 0.0
    states = model.states[model.state_first[own.block] :]
    for index in range(own.first, own.last):
        total += graph.weights[index] * values[states[graph.places[index]]]
    return total


@lean_kernel()
def add_belief(model: BlockModel, graph: BeliefGraph, successors: Successors, column: int) -> int:
    """The node of one successor, made if it is new. There must be room for it."""
    sizes, block = graph.sizes[0], successors.blocks[column]
    last, key, bits = sizes.entries, np.uint64(block), graph.weights.view(np.uint64)
    for index in range(successors.first[column], successors.first[column + 1]):
        weight = successors.weights[index] / successors.masses[column]
        if weight > graph.cut:
            graph.places[last], graph.weights[last] = successors.places[index], weight
            key = (key ^ (key >> np.uint64(29)) ^ graph.places[last]) * _MIXER
            key = (key ^ ((bits[last] + _HALF) >> _DROPPED_BITS)) * _MIXER
            last += np.uint64(1)
    bucket = (key >> np.uint64(20)) % np.uint64(len(graph.buckets))
    node = graph.buckets[bucket]
    # A collision of keys would cost tightness only: neither bound assumes that a child is exact.
    while node and (graph.nodes[node].key != key or graph.nodes[node].block != block):
        node = graph.nodes[node].chained
    if node:
        return node
    actions, new = len(model.rewards), graph.nodes[sizes.nodes]
    first_branch = model.branch_first[block * actions]
    new.block, new.first, new.last, new.key = block, sizes.entries, last, key
    new.edge_base, new.chained = sizes.edges - first_branch, graph.buckets[bucket]
    graph.buckets[bucket] = sizes.nodes
    sizes.nodes, sizes.entries = sizes.nodes + 1, last
    sizes.edges += model.branch_first[(block + 1) * actions] - first_branch
    return sizes.nodes - 1


@lean_kernel()
def uniform(state: Array) -> float:
    """The next number in [0, 1) of a SplitMix64 stream."""
    state[0] += _MIXER
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53


@lean_kernel()
def draw(weights: Floats, first: int, last: int, state: Array) -> int:
    """An index from first to last, in proportion to its weight; -1 if none is positive."""
    total, chosen = 0.0, -1
    for index in range(first, last):
        total += max(weights[index], 0.0)
    total *= uniform(state)
    for index in range(first, last):
        if weights[index] > 0 and total >= 0:
            chosen, total = index, total - weights[index]
    return chosen


@lean_kernel()
def _rehash(graph: BeliefGraph) -> None:
    for node in range(1, graph.sizes[0].nodes):
        bucket = (graph.nodes[node].key >> np.uint64(20)) % np.uint64(len(graph.buckets))
        graph.nodes[node].chained, graph.buckets[bucket] = graph.buckets[bucket], node
