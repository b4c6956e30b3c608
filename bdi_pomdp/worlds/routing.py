"""A* search in a graph that is given as a function, so that it visits only what it needs.

Planners search what their agent believes, which changes between searches. A graph library would
have the whole graph built for each.
"""

import heapq
import math
from collections.abc import Callable, Hashable, Iterable
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from bdi_pomdp.worlds.grid import EIGHT_MOVES, FOUR_MOVES, Cell, Grid, chebyshev, manhattan

Node = TypeVar("Node", bound=Hashable)


class Route(NamedTuple, Generic[Node]):
    nodes: list[Node]
    """From the start to the goal, with both."""
    cost: float


def cheapest_route(
    start: Node,
    is_goal: Callable[[Node], bool],
    edges: Callable[[Node], Iterable[tuple[Node, float]]],
    estimate: Callable[[Node], float] = lambda node: 0,
) -> Route[Node] | None:
    """The cheapest route to any goal, or None. `estimate` must never exceed the cost that is left.

    `edges` gives a node's neighbours, each with a cost of 0 or more. An infinite one is barred.
    """
    costs, order = {start: 0.0}, count()
    parents: dict[Node, Node] = {}
    # Among equals the deepest goes first, which keeps the search narrow on open ground.
    frontier = [(estimate(start), -0.0, next(order), start)]
    while frontier:
        _, depth, _, node = heapq.heappop(frontier)
        if (cost := -depth) > costs[node]:
            continue
        if is_goal(node):
            nodes = [node]
            while nodes[-1] != start:
                nodes.append(parents[nodes[-1]])
            return Route(nodes[::-1], cost)
        for neighbour, length in edges(node):
            if (total := cost + length) < costs.get(neighbour, math.inf):
                costs[neighbour], parents[neighbour] = total, node
                entry = total + estimate(neighbour), -total, next(order), neighbour
                heapq.heappush(frontier, entry)
    return None


def shortest_walk(
    grid: Grid, start: Cell, goal: Cell, is_open: Callable[[Cell], bool], diagonal: bool = False
) -> list[Cell] | None:
    """The cells of a route with the fewest moves, or None. The goal itself counts as open."""
    moves, distance = (EIGHT_MOVES, chebyshev) if diagonal else (FOUR_MOVES, manhattan)
    route = cheapest_route(
        start,
        lambda cell: cell == goal,
        lambda cell: [(to, 1) for to in grid.neighbours(cell, moves) if to == goal or is_open(to)],
        lambda cell: distance(cell, goal),
    )
    return None if route is None else route.nodes
