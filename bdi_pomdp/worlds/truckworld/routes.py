"""The quickest way between two places, with chains put on and taken off where that pays."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

from bdi_pomdp.worlds.routing import cheapest_route
from bdi_pomdp.worlds.truckworld.actions import CHAINS_MINUTES, LITRES_PER_KM, driving_minutes
from bdi_pomdp.worlds.truckworld.maps import Map, Road
from bdi_pomdp.worlds.truckworld.truck import RIGHT, TYRES, Action

LEGS_KEPT = 50_000

# A place, and whether the chains are on. None means that the truck has none.
Position = tuple[str, bool | None]


class Step(NamedTuple):
    action: Action
    minutes: float = 1
    deadline: float = math.inf


PICTURE = Step(("use", "camera"))


class Leg(NamedTuple):
    steps: tuple[Step, ...]
    minutes: float
    litres: float
    end: Position


class Router:
    """Knows the roads, and nothing that changes. All trucks and trials share its results."""

    def __init__(self, map: Map) -> None:
        self.map = map
        self._legs: dict[tuple[Position, str, frozenset[Road]], Leg | None] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def leg(self, start: Position, goal: str, muddy: frozenset[Road]) -> Leg | None:
        """None if mud bars every way. A picture is taken on each arrival."""
        if (key := (start, goal, muddy)) not in self._legs:
            if len(self._legs) >= LEGS_KEPT:
                self._legs.clear()
            self._legs[key] = self._search(*key)
        return self._legs[key]

    def _search(self, start: Position, goal: str, muddy: frozenset[Road]) -> Leg | None:
        moves = partial(self._moves, muddy)
        if (route := cheapest_route(start, lambda at: at[0] == goal, moves)) is None:
            return None
        steps, km = [], 0.0
        for one, other in pairwise(route.nodes):
            minutes = dict(moves(one))[other]
            if one[0] == other[0]:
                steps.append(Step(("put" if other[1] else "grasp", RIGHT, TYRES), minutes))
            else:
                steps += Step(("drive", other[0]), minutes - PICTURE.minutes), PICTURE
                km += self.map.roads[one[0]][other[0]].km
        return Leg(tuple(steps), route.cost, km * LITRES_PER_KM, route.nodes[-1])

    def _moves(self, muddy: frozenset[Road], at: Position) -> Iterator[tuple[Position, float]]:
        place, chains = at
        if chains is not None:
            yield (place, not chains), CHAINS_MINUTES
        for end, road in self.map.roads[place].items():
            if chains or road not in muddy:
                minutes = math.ceil(driving_minutes(road, bool(chains), road in muddy))
                yield (end, chains), minutes + PICTURE.minutes
