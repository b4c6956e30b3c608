"""The two halves of the search: each owns its arrays, grows them, and tidies them."""

import math
from typing import Any

import numpy as np

from bdi_pomdp.solvers.pomdp import beliefs, lower, tiles, upper
from bdi_pomdp.solvers.pomdp.clock import Clock
from bdi_pomdp.solvers.pomdp.layout import Layout, block_sizes, most_branches
from bdi_pomdp.solvers.pomdp.plans import Plans, blind_plans, reachable, renumbering, rooted, subset
from bdi_pomdp.solvers.pomdp.problem import Array, Floats, Problem, enlarged, value_range
from bdi_pomdp.solvers.pomdp.relaxations import inform, value_at_start
from bdi_pomdp.solvers.pomdp.tiles import MATCH, Tiles

MAX_DEPTH = 2**14
# A simulated trial ends after this many times Σ γᵗ steps, where γᵗ is about 0.05.
_SIMULATED_REACHES = 3
# A heuristic trial aims at this share of the gap at the start.
_TARGET_SHARE = 0.5
# Vectors are pruned when their number, and the graph is swept when the work, has grown so much.
_PRUNING_GROWTH, _SWEEPING_GROWTH = 1.5, 1.2


def allowance(problem: Problem, tolerance: float) -> float:
    """An error that may be made at every step without keeping the gap from the tolerance."""
    return 0.05 * tolerance / problem.reach


def size_in_bytes(part: Any) -> int:
    """The memory held by the arrays in nested tuples."""
    return sum(map(size_in_bytes, part)) if isinstance(part, tuple) else getattr(part, "nbytes", 0)


def _new_graph(problem: Problem, layout: Layout, tolerance: float) -> beliefs.Graph:
    floor, ceiling = value_range(problem)
    harmless = allowance(problem, tolerance) / max(ceiling - floor, tolerance)
    return beliefs.new_graph(layout, problem.start, harmless / block_sizes(layout).max())


class LowerSearcher:
    """Raises the lower bound. `blind` is [action][state] and `guide` is [state][action]."""

    def __init__(
        self,
        problem: Problem,
        layout: Layout,
        blind: Floats,
        guide: Floats,
        tolerance: float,
        seed: int,
    ) -> None:
        plans, slack = blind_plans(layout, blind), allowance(problem, tolerance)
        status = np.zeros(1, lower.STATUS)
        status["plans"], status["values"] = len(plans.records), len(plans.values)
        self.layout, self._trails = layout, np.zeros(0, np.int64)
        self._pruned_to = len(plans.records)
        self.data = lower.Lower(
            graph=_new_graph(problem, layout, tolerance),
            plans=plans,
            tiles=tiles.new_tiles(layout, plans, np.arange(len(plans.records))),
            node_matches=np.zeros(0, MATCH),
            edge_matches=np.zeros(0, MATCH),
            branch_matches=np.zeros(len(layout.branches), MATCH),
            successors=beliefs.new_successors(layout),
            scanner=tiles.new_scanner(most_branches(layout), slack),
            observations=problem.observations,
            guide=guide.T.copy(),
            path=np.zeros(MAX_DEPTH + 1, np.int64),
            stream=np.random.SeedSequence(seed).generate_state(1, np.uint64),
            status=status,
            least_gain=slack,
            tolerance=tolerance,
            simulated_depth=min(MAX_DEPTH, math.ceil(_SIMULATED_REACHES * problem.reach)),
        )
        self.make_room()
        lower.match_nodes(self.data, 0, 1)

    @property
    def value(self) -> float:
        """The bound at the start."""
        return float(self.data.node_matches["value"][0])

    @property
    def beliefs(self) -> int:
        """The number of nodes in the graph."""
        return int(self.data.graph.sizes["nodes"][0])

    @property
    def active(self) -> int:
        """The number of vectors that beliefs are compared with."""
        return int(self.data.tiles.sizes["active"][0])

    def count(self, name: str) -> int:
        """One of the counts in the status."""
        return int(self.data.status[name][0])

    def best_plans(self) -> Plans:
        """The plan that is best at the start, first, and all that it can lead to."""
        return rooted(self.layout, self._plans(), self.data.node_matches["plan"][0])

    def retrace(self, trails: Array) -> None:
        """Replace the trails that are waiting, unless one of them is being followed."""
        status = self.data.status
        if len(trails) and not (status["retracing"][0] and status["descending"][0]):
            self._trails, status["cursor"] = trails, 0

    def work(self, amount: int) -> None:
        """Run trials for about this much work."""
        lower.run_trials(self.layout, self.data, self._trails, self.count("work") + amount)

    def make_room(self) -> None:
        """Enlarge whatever is nearly full."""
        data = self.data
        graph, (records, links, values) = beliefs.with_room(data.graph), data.plans
        count = self.count("plans") * 9 // 8 + 256
        size = self.count("values") * 9 // 8 + 16 * graph.most_entries
        self.data = data._replace(
            graph=graph,
            plans=Plans(enlarged(records, count), enlarged(links, count), enlarged(values, size)),
            tiles=tiles.with_room(data.tiles, 16, 4 * graph.most_entries),
            node_matches=enlarged(data.node_matches, len(graph.nodes), 1),
            edge_matches=enlarged(data.edge_matches, len(graph.children), 1),
        )

    def prune(self, clock: Clock) -> bool:
        """Once there are many new vectors, retire those that are best at no node; say if it did.

        A retired vector is no longer compared with beliefs, but is kept while a plan links to it.
        """
        if self.active < _PRUNING_GROWTH * self._pruned_to + 64:
            return False
        data, plans, nodes = self.data, self._plans(), self.beliefs
        for first in range(0, nodes, 4096):
            if clock.stopped:
                return False
            lower.match_nodes(data, first, min(first + 4096, nodes))
        wanted = np.zeros(len(plans.records), bool)
        wanted[data.node_matches["plan"][:nodes]] = True
        wanted[: len(self.layout.branch_first) - 1] = True  # The blind plans: no block is empty.
        kept = np.sort(reachable(plans.links, np.flatnonzero(wanted)))
        numbers = renumbering(kept, len(wanted))
        for matches in (data.node_matches, data.edge_matches, data.branch_matches):
            tiles.renumber(matches, numbers, np.searchsorted(kept, np.arange(len(wanted) + 1)))
        plans = subset(self.layout, plans, kept)
        data.status["plans"], data.status["values"] = len(kept), len(plans.values)
        self.data = data._replace(
            plans=plans, tiles=tiles.new_tiles(self.layout, plans, numbers[wanted])
        )
        self._pruned_to = self.active
        return True

    def _plans(self) -> Plans:
        (records, links, values), count = self.data.plans, self.count("plans")
        return Plans(records[:count], links[:count], values[: self.count("values")])


class UpperSearcher:
    """Lowers the upper bound, from `corners[state][action]`: first to the informed bound."""

    def __init__(self, problem: Problem, layout: Layout, corners: Floats, tolerance: float) -> None:
        actions, width, slack = (
            len(layout.rewards),
            most_branches(layout),
            allowance(problem, tolerance),
        )
        self._problem, self._layout, self._corners = problem, layout, corners.copy()
        self._tolerance, self._informed, self._swept_at = tolerance, False, 0
        self._trails = np.zeros(4 * MAX_DEPTH, np.int64)
        self.data = upper.Upper(
            graph=_new_graph(problem, layout, tolerance),
            corners=corners.T.copy(),
            bounds=np.zeros((0, actions)),
            gains=np.zeros((0, actions)),
            rewards=np.zeros((0, actions)),
            values=np.zeros(0),
            edges=np.zeros(0, upper.EDGE),
            matches=np.zeros(0, MATCH),
            points=np.zeros(0, upper.POINT),
            shelves=np.zeros(len(block_sizes(layout)), upper.SHELF),
            successors=beliefs.new_successors(layout),
            scanner=tiles.new_scanner(width, slack),
            dense=np.zeros(block_sizes(layout).max()),
            support=np.zeros(4, np.uint64),
            sums=np.zeros((2, actions)),
            path=np.zeros(MAX_DEPTH, np.int64),
            turns=np.zeros(MAX_DEPTH, np.int64),
            status=np.zeros(1, upper.STATUS),
            least_gain=slack / 16,
        )
        self.make_room()

    @property
    def value(self) -> float:
        """The bound at the start."""
        if self.count("ready"):
            return float(self.data.values[0])
        return value_at_start(self._problem, self._corners)

    def count(self, name: str) -> int:
        """One of the counts in the status."""
        return int(self.data.status[name][0])

    def work(self, amount: int, plans: Plans, vectors: Tiles, lower_value: float) -> Array:
        """Run trials for about this much work, and return their trails."""
        gap, status = self.value - lower_value, self.data.status
        if not self._informed:
            self._informed = inform(
                self._problem, self._corners, 0.01 * max(gap, self._tolerance), amount
            )
            self.data.corners[:] = self._corners.T
            status["changes"] += 1
            return self._trails[:0]
        if self.count("work") > _SWEEPING_GROWTH * self._swept_at:
            self._sweep(gap)
        target, until = max(_TARGET_SHARE * gap, 0.7 * self._tolerance), self.count("work") + amount
        written = upper.run_trials(
            self._layout, self.data, plans, vectors, target, self._trails, until
        )
        return self._trails[:written].copy()

    def forget_lower_bound(self) -> None:
        """Drop what is remembered of vectors that have been renumbered."""
        self.data.matches.view(np.uint8)[:] = 0

    def make_room(self) -> None:
        """Enlarge whatever is nearly full."""
        data = self.data
        graph = beliefs.with_room(data.graph)
        nodes, edges = len(graph.nodes), len(graph.children)
        self.data = data._replace(
            graph=graph,
            bounds=enlarged(data.bounds, nodes, 1),
            gains=enlarged(data.gains, nodes, 1),
            rewards=enlarged(data.rewards, nodes, 1),
            values=enlarged(data.values, nodes, 1),
            edges=enlarged(data.edges, edges, 1),
            matches=enlarged(data.matches, edges, 1),
            points=enlarged(
                data.points, self.count("points") + 4 * self.count("largest_shelf") + 256
            ),
        )

    def _sweep(self, gap: float) -> None:
        """Spread what the trials have found through the whole graph, and into the corners."""
        data, layout = self.data, self._layout
        budget = (self.count("work") - self._swept_at) // 8
        cost = 3 * int(data.graph.sizes["edges"][0]) + 5000
        for _ in range(1 + min(budget, 10**8) // cost):
            if upper.sweep(layout, data) * self._problem.reach < 0.01 * gap:
                break
        nodes = data.graph.nodes[: self.count("ready")]
        certain = np.flatnonzero(
            (nodes["last"] - nodes["first"] == 1) & (data.graph.weights[nodes["first"]] == 1)
        )
        places = data.graph.places[nodes["first"][certain]]
        states = layout.states[layout.state_first[nodes["block"][certain]] + places]
        np.minimum.at(self._corners, states, data.bounds[certain])
        if budget > 4 * self._corners.size:
            inform(self._problem, self._corners, 0.001 * gap, min(budget, 10**8))
        data.corners[:] = self._corners.T
        upper.rebase(layout, data)
        # Points have fallen since the edges last saw them.
        np.minimum(data.edges["seen"], 1, out=data.edges["seen"])
        self._swept_at = self.count("work")
