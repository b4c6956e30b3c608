"""Place the nodes, curved arrows and labels of a small directed graph so that few of them meet."""

from typing import NamedTuple

import networkx
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

Points = NDArray[np.float64]
Edge = tuple[int, int]

# A layout spans this far to each side of the centre, across and up.
EXTENT = np.array([1.4, 1.0])

_ATTEMPTS = 24
_ALONG = np.linspace(0.1, 0.9, 33)[:, None]
# Text is wider than it is high, so a distance across counts for less.
_TEXT_SHAPE = np.array([0.45, 1.0])


class Placement(NamedTuple):
    """`bends` are in the units of matplotlib's `arc3`."""

    nodes: dict[int, Points]
    bends: dict[Edge, float]
    labels: dict[Edge, Points]


def lay_out(graph: networkx.DiGraph) -> Placement:
    """The least cluttered of several force-directed layouts of a graph without loops."""
    bends = {edge: 0.16 if graph.has_edge(*edge[::-1]) else 0.04 for edge in graph.edges}
    if len(graph) < 3:
        across = np.arange(len(graph)) - (len(graph) - 1) / 2
        nodes = {node: EXTENT * (x, 0) for node, x in zip(graph, across, strict=True)}
    else:
        attempts = (_attempt(graph, seed) for seed in range(_ATTEMPTS))
        nodes = min(attempts, key=lambda nodes: _clutter(nodes, _arcs(nodes, bends)))
    return Placement(nodes, bends, _label_places(nodes, _arcs(nodes, bends)))


def _attempt(graph: networkx.DiGraph, seed: int) -> dict[int, Points]:
    """One layout, turned to lie across the page with its first node on the left."""
    plain = graph.to_undirected()
    places = networkx.spring_layout(plain, seed=seed)
    if seed % 2:
        places = networkx.kamada_kawai_layout(plain, pos=places)
    points = np.array([places[node] for node in graph])
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    points *= np.where(points[0] > 0, -1, 1)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    points *= EXTENT / np.maximum(np.abs(points).max(axis=0), 0.3)
    return dict(zip(graph, points, strict=True))


def _arcs(nodes: dict[int, Points], bends: dict[Edge, float]) -> dict[Edge, Points]:
    """Points along each arrow's quadratic curve."""
    arcs = {}
    for edge, bend in bends.items():
        source, target = nodes[edge[0]], nodes[edge[1]]
        across, up = target - source
        control = (source + target) / 2 + bend * np.array([up, -across])
        rest = 1 - _ALONG
        arcs[edge] = rest**2 * source + 2 * rest * _ALONG * control + _ALONG**2 * target
    return arcs


def _clutter(nodes: dict[int, Points], arcs: dict[Edge, Points]) -> float:
    """Arrows that touch each other, and, worse, nodes that crowd an arrow or each other."""
    clutter = 0.0
    for edge, arc in arcs.items():
        clutter += sum(cdist(arc, other).min() < 0.04 for key, other in arcs.items() if key < edge)
        others = [place for node, place in nodes.items() if node not in edge]
        clutter += 30 * (0.17 - _distances(others, arc)).clip(min=0).sum()
    points = np.array(list(nodes.values())) * _TEXT_SHAPE
    return clutter + 30 * np.triu((0.33 - cdist(points, points)).clip(min=0), 1).sum()


def _label_places(nodes: dict[int, Points], arcs: dict[Edge, Points]) -> dict[Edge, Points]:
    """On each arrow, the point that is clearest of all else, and then the nearest its middle."""
    places: dict[Edge, Points] = {}
    for edge, arc in arcs.items():
        room = np.minimum(_distances(arc, [*nodes.values()]) - 0.12, 0.1)
        if others := [other for key, other in arcs.items() if key != edge]:
            room = np.minimum(room, _distances(arc, np.concatenate(others)))
        if places:
            room = np.minimum(room, _distances(arc, [*places.values()]) - 0.08)
        places[edge] = arc[(room - 0.03 * np.abs(_ALONG[:, 0] - 0.5)).argmax()]
    return places


def _distances(points: ArrayLike, obstacles: ArrayLike) -> Points:
    """From each point to the nearest obstacle."""
    return cdist(np.multiply(points, _TEXT_SHAPE), np.multiply(obstacles, _TEXT_SHAPE)).min(axis=1)
