"""The shared search, against networkx."""

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bdi_pomdp.worlds.grid import EIGHT_MOVES, FOUR_MOVES, Grid, moves_along
from bdi_pomdp.worlds.routing import cheapest_route, shortest_walk

CELLS = st.tuples(st.integers(0, 5), st.integers(0, 3))
NODES = st.integers(0, 7)


@given(st.dictionaries(st.tuples(NODES, NODES), st.floats(0, 9)), st.sets(NODES))
def test_the_route_is_the_cheapest_to_any_goal(lengths, goals):
    graph = nx.empty_graph(8, nx.DiGraph)
    graph.add_weighted_edges_from((*pair, length) for pair, length in lengths.items())
    costs = nx.single_source_dijkstra_path_length(graph, 0)
    route = cheapest_route(
        0, goals.__contains__, lambda node: [(to, lengths[node, to]) for to in graph[node]]
    )
    if reached := goals & set(costs):
        assert route.cost == pytest.approx(min(costs[goal] for goal in reached))
        assert route.cost == pytest.approx(nx.path_weight(graph, route.nodes, "weight"))
    else:
        assert route is None


@given(st.sets(CELLS), CELLS, CELLS, st.booleans())
def test_a_walk_has_the_fewest_moves(walls, start, goal, diagonal):
    moves = EIGHT_MOVES if diagonal else FOUR_MOVES
    graph = nx.grid_2d_graph(6, 4)
    graph.add_edges_from(
        [(a, b) for a in graph for b in graph if (b[0] - a[0], b[1] - a[1]) in moves]
    )
    graph.remove_nodes_from(walls - {start, goal})
    walk = shortest_walk(Grid(6, 4), start, goal, lambda cell: cell not in walls, diagonal)
    if nx.has_path(graph, start, goal):
        assert len(walk) - 1 == nx.shortest_path_length(graph, start, goal)
        assert nx.is_path(graph, walk) and set(moves_along(walk)) <= set(moves)
    else:
        assert walk is None
