"""Routes for bulldozers, and rough times for when a route would take too long to find."""

import math
from collections.abc import Container

from bdi_pomdp.worlds.grid import EIGHT_MOVES
from bdi_pomdp.worlds.phoenix.beliefs import FLAME_LIFE
from bdi_pomdp.worlds.phoenix.terrain import RATES, Terrain
from bdi_pomdp.worlds.routing import Route, cheapest_route

_CELLS_KEPT = 100_000


class Driving:
    def __init__(self, terrain: Terrain) -> None:
        self.terrain = terrain
        self._moves = [(terrain.offset(x, y), x, terrain.offset(0, y)) for x, y in EIGHT_MOVES]
        self._usual_pace = terrain.crossing_time(RATES["brush"].drive)
        self._known: dict[int, list[tuple[int, float]]] = {}

    def rough_time(self, start: int, end: int) -> float:
        stride = self.terrain.stride
        return math.dist(divmod(start, stride), divmod(end, stride)) * self._usual_pace

    def to_station(self, cell: int) -> float:
        return self.terrain.station_distance[cell] * self._usual_pace

    def reserve(self, cell: int) -> float:
        """The fuel to keep for the way to a station, which may be far from straight."""
        return 2 * self.to_station(cell) + 2 if self.terrain.is_supplied(cell) else 0

    def neighbours(self, cell: int) -> list[tuple[int, float]]:
        """Each that a bulldozer can drive to, with the time. It cuts no corners."""
        if cell not in self._known:
            if len(self._known) >= _CELLS_KEPT:
                self._known.clear()
            drive = self.terrain.drive
            self._known[cell] = [
                (cell + move, (drive[cell] + drive[cell + move]) * (0.5**0.5 if x and y else 0.5))
                for move, x, y in self._moves
                if drive[cell + move] + drive[cell + x] + drive[cell + y] < math.inf
            ]
        return self._known[cell]

    def route(self, start: int, goal: int | None, flames: Container[int] = ()) -> Route[int] | None:
        """A quick route to a cell, or with None to a station.

        The search expects grass ahead. That keeps it narrow, but it may miss a far road. Flames
        cost the wait for them to die, so that it is short even if they bar every way.
        """
        terrain, stride = self.terrain, self.terrain.stride
        if not (
            terrain.region[goal] == terrain.region[start] if goal else terrain.is_supplied(start)
        ):
            return None
        pace, (y, x) = terrain.crossing_time(RATES["grass"].drive), divmod(goal or 0, stride)

        def estimate(cell: int) -> float:
            if goal is None:
                return pace * terrain.station_distance[cell]
            return pace * math.hypot(cell % stride - x, cell // stride - y)

        def with_waits(cell: int) -> list[tuple[int, float]]:
            return [(to, time + FLAME_LIFE * (to in flames)) for to, time in self.neighbours(cell)]

        edges = with_waits if flames else self.neighbours
        return cheapest_route(start, lambda cell: not estimate(cell), edges, estimate)
