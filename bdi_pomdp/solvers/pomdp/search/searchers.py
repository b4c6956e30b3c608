"""The two halves of the search: each owns its arrays, grows them, and tidies them."""

import math

import numpy as np

from bdi_pomdp.solvers.pomdp import beliefs, vector_index
from bdi_pomdp.solvers.pomdp.arrays import Array, enlarged
from bdi_pomdp.solvers.pomdp.blocks import block_sizes, most_branches
from bdi_pomdp.solvers.pomdp.informed_bound import InformedBound
from bdi_pomdp.solvers.pomdp.plans import Plans, blind_plans, reachable, renumbering, rooted, subset
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.relaxations import value_at_start
from bdi_pomdp.solvers.pomdp.search import lower, upper
from bdi_pomdp.solvers.pomdp.search.space import SearchSpace
from bdi_pomdp.solvers.pomdp.vector_index import MATCH, VectorIndex, new_index, new_scratch

MAX_DEPTH = 2**14
# A simulated trial ends after this many effective horizons, where γᵗ is about 0.05.
_SIMULATED_HORIZONS = 3
# A heuristic trial aims at this share of the gap at the start.
_TARGET_SHARE = 0.5
# Vectors are pruned when their number, and the graph is swept when the work, has grown so much.
_PRUNING_GROWTH, _SWEEPING_GROWTH = 1.5, 1.2


def size_in_bytes(part: object) -> int:
    """The memory held by the arrays in nested tuples."""
    return sum(map(size_in_bytes, part)) if isinstance(part, tuple) else getattr(part, "nbytes", 0)


class LowerSearcher:
    """Raises the lower bound, from the blind policies."""

    def __init__(self, space: SearchSpace, seed: int) -> None:
        flat, model, blind, guide, tolerance = space
        plans, slack = blind_plans(model, blind), space.slack
        status = np.zeros(1, lower.STATUS)
        status["plans"], status["values"] = len(plans.records), len(plans.values)
        self.model, self._descents = model, np.zeros(0, np.int64)
        self._pruned_to = len(plans.records)
        self.data = lower.LowerBound(
            graph=space.new_graph(),
            plans=plans,
            vectors=new_index(model, plans, np.arange(len(plans.records))),
            node_matches=np.zeros(0, MATCH),
            edge_matches=np.zeros(0, MATCH),
            branch_matches=np.zeros(len(model.branches), MATCH),
            successors=beliefs.new_successors(model),
            scan=new_scratch(most_branches(model), slack),
            observations=flat.observations,
            guide=guide.T.copy(),
            path=np.zeros(MAX_DEPTH + 1, np.int64),
            stream=np.random.SeedSequence(seed).generate_state(1, np.uint64),
            status=status,
            least_gain=slack,
            tolerance=tolerance,
            simulated_depth=min(MAX_DEPTH, math.ceil(_SIMULATED_HORIZONS * flat.effective_horizon)),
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
        return int(self.data.vectors.sizes["active"][0])

    def count(self, name: str) -> int:
        """One of the counts in the status."""
        return int(self.data.status[name][0])

    def best_plans(self) -> Plans:
        """The plan that is best at the start, first, and all that it can lead to."""
        return rooted(self.model, self._plans(), self.data.node_matches["plan"][0])

    def retrace(self, descents: Array) -> None:
        """Replace the descents that are waiting, unless one of them is being followed."""
        status = self.data.status
        if len(descents) and not (status["retracing"][0] and status["descending"][0]):
            self._descents, status["cursor"] = descents, 0

    def work(self, amount: int) -> None:
        """Run trials for about this much work."""
        lower.run_trials(self.model, self.data, self._descents, self.count("work") + amount)

    def make_room(self) -> None:
        """Enlarge whatever is nearly full."""
        data = self.data
        graph, (records, links, values) = beliefs.with_room(data.graph), data.plans
        count = self.count("plans") * 9 // 8 + 256
        size = self.count("values") * 9 // 8 + 16 * graph.most_entries
        self.data = data._replace(
            graph=graph,
            plans=Plans(enlarged(records, count), enlarged(links, count), enlarged(values, size)),
            vectors=vector_index.with_room(data.vectors, 16, 4 * graph.most_entries),
            node_matches=enlarged(data.node_matches, len(graph.nodes), 1),
            edge_matches=enlarged(data.edge_matches, len(graph.children), 1),
        )

    def prune(self, clock: POMDPClock) -> bool:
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
        wanted[: len(self.model.branch_first) - 1] = True  # The blind plans: no block is empty.
        kept = np.sort(reachable(plans.links, np.flatnonzero(wanted)))
        numbers = renumbering(kept, len(wanted))
        for matches in (data.node_matches, data.edge_matches, data.branch_matches):
            vector_index.renumber(
                matches, numbers, np.searchsorted(kept, np.arange(len(wanted) + 1))
            )
        plans = subset(self.model, plans, kept)
        data.status["plans"], data.status["values"] = len(kept), len(plans.values)
        self.data = data._replace(
            plans=plans, vectors=new_index(self.model, plans, numbers[wanted])
        )
        self._pruned_to = self.active
        return True

    def _plans(self) -> Plans:
        (records, links, values), count = self.data.plans, self.count("plans")
        return Plans(records[:count], links[:count], values[: self.count("values")])


class UpperSearcher:
    """Lowers the upper bound, first to the fast informed bound and then by trials."""

    def __init__(self, space: SearchSpace) -> None:
        flat, model, _, corners, tolerance = space
        actions, width, slack = len(model.rewards), most_branches(model), space.slack
        self._flat, self._model, self._corners = flat, model, corners.copy()
        self._informed_bound = InformedBound(flat, self._corners)
        self._tolerance, self._informed, self._swept_at = tolerance, False, 0
        self.data = upper.UpperBound(
            graph=space.new_graph(),
            corners=corners.T.copy(),
            bounds=np.zeros((0, actions)),
            gains=np.zeros((0, actions)),
            rewards=np.zeros((0, actions)),
            values=np.zeros(0),
            edges=np.zeros(0, upper.EDGE),
            matches=np.zeros(0, MATCH),
            points=np.zeros(0, upper.POINT),
            point_lists=np.zeros(len(block_sizes(model)), upper.POINT_LIST),
            successors=beliefs.new_successors(model),
            scan=new_scratch(width, slack),
            dense=np.zeros(block_sizes(model).max()),
            support=np.zeros(4, np.uint64),
            sums=np.zeros((2, actions)),
            path=np.zeros(MAX_DEPTH, np.int64),
            turns=np.zeros(MAX_DEPTH, np.int64),
            descents=np.zeros(4 * MAX_DEPTH, np.int64),
            status=np.zeros(1, upper.STATUS),
            least_gain=slack / 16,
        )
        self.make_room()

    @property
    def value(self) -> float:
        """The bound at the start."""
        if self.count("ready"):
            return float(self.data.values[0])
        return value_at_start(self._flat, self._corners)

    def count(self, name: str) -> int:
        """One of the counts in the status."""
        return int(self.data.status[name][0])

    def work(self, amount: int, plans: Plans, vectors: VectorIndex, lower_value: float) -> Array:
        """Run trials for about this much work, and return their descents."""
        gap, status = self.value - lower_value, self.data.status
        if not self._informed:
            precision = 0.01 * max(gap, self._tolerance)
            self._informed = self._informed_bound.improve(precision, amount)
            self.data.corners[:] = self._corners.T
            status["changes"] += 1
            return self.data.descents[:0]
        if self.count("work") > _SWEEPING_GROWTH * self._swept_at:
            self._sweep(gap)
        target, until = max(_TARGET_SHARE * gap, 0.7 * self._tolerance), self.count("work") + amount
        written = upper.run_trials(self._model, self.data, plans, vectors, target, until)
        return self.data.descents[:written].copy()

    def forget_lower_bound(self) -> None:
        """Drop what is remembered of vectors that have been renumbered."""
        self.data.matches.view(np.uint8)[:] = 0

    def make_room(self) -> None:
        """Enlarge whatever is nearly full."""
        data = self.data
        graph = beliefs.with_room(data.graph)
        nodes, edges = len(graph.nodes), len(graph.children)
        points = self.count("points") + 4 * self.count("longest_list") + 256
        self.data = data._replace(
            graph=graph,
            bounds=enlarged(data.bounds, nodes, 1),
            gains=enlarged(data.gains, nodes, 1),
            rewards=enlarged(data.rewards, nodes, 1),
            values=enlarged(data.values, nodes, 1),
            edges=enlarged(data.edges, edges, 1),
            matches=enlarged(data.matches, edges, 1),
            points=enlarged(data.points, points),
        )

    def _sweep(self, gap: float) -> None:
        """Spread what the trials have found through the whole graph, and into the corners."""
        data, model = self.data, self._model
        budget = (self.count("work") - self._swept_at) // 8
        cost = 3 * int(data.graph.sizes["edges"][0]) + 5000
        for _ in range(1 + min(budget, 10**8) // cost):
            if upper.sweep(model, data) * self._flat.effective_horizon < 0.01 * gap:
                break
        nodes = data.graph.nodes[: self.count("ready")]
        certain = np.flatnonzero(
            (nodes["last"] - nodes["first"] == 1) & (data.graph.weights[nodes["first"]] == 1)
        )
        places = data.graph.places[nodes["first"][certain]]
        states = model.states[model.state_first[nodes["block"][certain]] + places]
        np.minimum.at(self._corners, states, data.bounds[certain])
        data.corners[:, states] = self._corners[states].T
        if budget > 4 * self._corners.size:
            self._informed_bound.improve(0.001 * gap, min(budget, 10**8))
            data.corners[:] = self._corners.T
        upper.rebase(model, data)
        # The points' bounds have fallen, so every edge must be compared with all of them again.
        np.minimum(data.edges["seen"], 1, out=data.edges["seen"])
        self._swept_at = self.count("work")
