"""A road graph as flat arrays, on which driving and routing are cheap."""

import hashlib
import math
from collections.abc import Hashable, Sequence
from typing import Self

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

# Every action must take some time, also on a road of no length.
LEAST_SECONDS = 0.1


class Roads:
    """Junctions and one-way roads, each numbered from 0. It never changes, so copies share it.

    The graph is one that `formats.roads` describes. Roads are numbered in order of their start:
    those that leave junction j run from first[j] to first[j + 1] − 1.
    """

    def __init__(self, graph: nx.MultiDiGraph) -> None:
        self.junctions = len(graph)
        self.labels: list[Hashable] = list(graph)
        numbers = {label: number for number, label in enumerate(graph)}
        edges = list(graph.edges(data=True))
        # Python reads single numbers faster from lists; the kernels get arrays.
        self.start = [numbers[start] for start, _, _ in edges]
        self.end = [numbers[end] for _, end, _ in edges]
        self.length: list[float] = [road["length"] for *_, road in edges]
        self.seconds: list[float] = [
            max(3.6 * road["length"] / road["speed_kph"], LEAST_SECONDS) for *_, road in edges
        ]
        self.limit: list[float] = [road["speed_kph"] / 3.6 for *_, road in edges]
        self.signal: list[bool] = [signal for _, signal in graph.nodes(data="signal")]
        self.first: list[int] = np.searchsorted(self.start, range(self.junctions + 1)).tolist()
        self.arrays = np.array(self.first, np.int32), np.array(self.end, np.int32)
        self.entering: list[list[int]] = [[] for _ in graph]
        for road, end in enumerate(self.end):
            self.entering[end].append(road)
        self.names: list[str] = [road["name"] for *_, road in edges]
        self._addresses: list[str | None] = [text for _, text in graph.nodes(data="address")]

        places = _places(graph)
        spans = places[self.end] - places[self.start]
        straight = np.hypot(*spans.T)
        # Places are scaled to agree with the lengths, whatever unit they came in.
        scale = sum(self.length) / straight.sum() if straight.any() else 1.0
        self.places: list[tuple[float, float]] = [(x, y) for x, y in (scale * places).tolist()]
        self.runs_north_south: list[bool] = (abs(spans[:, 1]) > abs(spans[:, 0])).tolist()
        self.centre = int(np.hypot(*(places - places.mean(axis=0)).T).argmin())
        self.ends_at_signal = np.array(self.signal)[self.end]
        self.free_flow = np.array(self.seconds)
        parts = self.start, self.end, self.length, self.seconds, self.signal, places.round(3)
        content = b"".join(np.asarray(part, "<f4").tobytes() for part in parts)
        self.digest = hashlib.sha256(content).hexdigest()[:16]

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def leaving(self, junction: int) -> range:
        return range(self.first[junction], self.first[junction + 1])

    def ahead(self, junction: int, depth: int) -> Sequence[int]:
        """The roads on which a route of at most `depth` roads from the junction can run."""
        if depth == 1:
            return self.leaving(junction)
        junctions = {junction} if depth else set()
        for _ in range(depth - 1):
            junctions |= {self.end[road] for each in junctions for road in self.leaving(each)}
        return tuple(road for each in sorted(junctions) for road in self.leaving(each))

    def street(self, road: int) -> tuple[int, ...]:
        """A road and its opposite direction, if it has one."""
        back = self.start[road], self.length[road]
        others = (each for each in self.leaving(self.end[road]) if each != road)
        return road, *(each for each in others if (self.end[each], self.length[each]) == back)

    def approaches(self, junction: int) -> tuple[int, ...]:
        """The roads on which a queue for the junction stands: the last two of any route there."""
        junctions = {junction, *[self.start[road] for road in self.entering[junction]]}
        return tuple([road for each in sorted(junctions) for road in self.entering[each]])

    def distance(self, one: int, other: int) -> float:
        """Metres between two junctions, in a straight line."""
        return math.dist(self.places[one], self.places[other])

    def address(self, junction: int) -> str:
        roads = [*self.leaving(junction), *self.entering[junction]]
        streets = [name for name in dict.fromkeys(self.names[road] for road in roads) if name]
        corner = " at ".join(streets[:2])
        return self._addresses[junction] or corner or f"junction {self.labels[junction]}"


def _places(graph: nx.MultiDiGraph) -> NDArray[np.float64]:
    if all("x" in node for node in graph.nodes.values()):
        return np.array([(node["x"], node["y"]) for node in graph.nodes.values()], float)

    # FastMap (Faloutsos and Lin, 1995): each axis joins two junctions that are far apart.
    lengths = nx.to_scipy_sparse_array(graph, weight="length")
    # The oldest scipy that we admit searches only graphs with 32-bit indices.
    lengths.indices, lengths.indptr = np.int32(lengths.indices), np.int32(lengths.indptr)
    places = np.zeros((len(graph), 2))

    def squares_left(junction: int) -> NDArray[np.float64]:
        by_road = csgraph.dijkstra(lengths, directed=False, indices=junction)
        return np.maximum(by_road**2 - ((places - places[junction]) ** 2).sum(axis=1), 0)

    for axis in range(2):
        from_one = squares_left(int(squares_left(0).argmax()))
        from_other = squares_left(int(from_one.argmax()))
        places[:, axis] = (from_one - from_other) / (2 * math.sqrt(from_one.max()) or 1)
    return places
