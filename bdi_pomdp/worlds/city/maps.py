"""Where roads come from: a generated street grid, or a GraphML file. Each is built once."""

import functools
import hashlib
import warnings
from string import ascii_uppercase

import networkx as nx

from bdi_pomdp.common.errors import Note
from bdi_pomdp.formats.roads import map_content, parse_road_map
from bdi_pomdp.worlds.city.roads import Roads
from bdi_pomdp.worlds.city.settings import CitySettings

BLOCK_METRES = 200.0
STREET_SPEED, MAIN_ROAD_SPEED = 30.0, 50.0
MAPS_KEPT = 4

_parsed: dict[tuple[str, bytes], Roads] = {}


def roads_for(settings: CitySettings) -> Roads:
    if settings.map == "grid":
        return _grid_roads(settings.grid)
    content = map_content(settings.map)
    key = settings.map, hashlib.sha256(content).digest()
    if key not in _parsed:
        graph, notes = parse_road_map(content, settings.map)
        if len(_parsed) >= MAPS_KEPT:
            del _parsed[next(iter(_parsed))]
        _parsed[key] = Roads(graph)
        for note in notes:
            warnings.warn(note, Note, stacklevel=1)
    return _parsed[key]


@functools.lru_cache(MAPS_KEPT)
def _grid_roads(side: int) -> Roads:
    return Roads(street_grid(side))


def street_grid(side: int) -> nx.MultiDiGraph:
    """Lettered streets run east and numbered avenues north, all two-way.

    Every fourth of each is a main road, and signals stand where two main roads cross.
    """
    graph = nx.MultiDiGraph()
    for column in range(side):
        for row in range(side):
            graph.add_node(
                (column, row),
                x=column * BLOCK_METRES,
                y=row * BLOCK_METRES,
                signal=_is_main(column) and _is_main(row),
                address=f"{100 * (column + 1)} {_street(row)}",
            )
    for line in range(side):
        speed = MAIN_ROAD_SPEED if _is_main(line) else STREET_SPEED
        for block in range(side - 1):
            for name, one, other in (
                (_street(line), (block, line), (block + 1, line)),
                (f"Avenue {line + 1}", (line, block), (line, block + 1)),
            ):
                both_ways = (one, other), (other, one)
                graph.add_edges_from(both_ways, length=BLOCK_METRES, speed_kph=speed, name=name)
    return graph


def _is_main(line: int) -> bool:
    return line % 4 == 3


def _street(row: int) -> str:
    """A to Z, then AA to ZZ."""
    first, last = divmod(row, 26)
    return f"{ascii_uppercase[first - 1] if first else ''}{ascii_uppercase[last]} Street"
