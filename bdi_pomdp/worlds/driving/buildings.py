"""Buildings line the right-hand side of every way. Each has a number of its own, and an address."""

import re
from collections import defaultdict
from functools import cached_property

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.driving.layout import LANE, PAVEMENT, Layout, Way

FRONTAGE = 25.0
# House numbers are even on one side and odd on the other, and each block has its own hundred.
PER_WAY = 50
_COORDINATES = re.compile(r"(-?\d+(?:\.\d+)?)\s*[/, ]\s*(-?\d+(?:\.\d+)?)")


class Buildings:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def along(self, way: Way) -> range:
        count = min(int(way.length / FRONTAGE), PER_WAY)
        return range(way.number * PER_WAY, way.number * PER_WAY + count)

    def door(self, building: int) -> tuple[Way, float]:
        """The way that it stands on, and how far along."""
        way = self._layout.way(building // PER_WAY)
        return way, (building % PER_WAY + 0.5) * way.length / len(self.along(way))

    def corners(self, building: int) -> tuple[complex, complex]:
        """The two ends of its front, in its way's frame."""
        way, along = self.door(building)
        door = complex(along, -way.lanes * LANE - PAVEMENT)
        half = way.length / len(self.along(way)) / 2
        return door - half, door + half

    def house_number(self, building: int) -> int:
        way, index = self._layout.way(building // PER_WAY), building % PER_WAY
        block = self._blocks[self._layout.name(way.number)][min(way.number, way.twin)]
        if way.number < way.twin:
            return 100 * block + 2 * index
        return 100 * block + 2 * (len(self.along(way)) - index) - 1

    def address(self, building: int) -> str:
        return f"{self.house_number(building)} {self._layout.name(building // PER_WAY)}"

    def find(self, place: str) -> int:
        """The building that the setting `start` names, or the one opposite if no lane passes it."""
        layout, place = self._layout, " ".join(place.split())
        if place.casefold() in ("centre", "center"):
            return layout.roads.first[layout.roads.centre] * PER_WAY
        if match := _COORDINATES.fullmatch(place):
            return self._beside(complex(float(match[1]), float(match[2])), place)
        building = self._at_address(place)
        way = layout.way(building // PER_WAY)
        return building if way.lanes else self.along(layout.way(way.twin))[~(building % PER_WAY)]

    def _at_address(self, place: str) -> int:
        number, _, street = place.partition(" ")
        if not (number.isdecimal() and street):
            example = self.address(self.find("centre"))
            raise _bad_start(f"should be an address such as {example!r}, or X/Y, not {place!r:.60}")
        name = next((each for each in self._blocks if each.casefold() == street.casefold()), None)
        if name is None:
            raise _bad_start(f"is a place with no road: {unknown('street', street, self._blocks)}")
        ways = (each for way in self._blocks[name] for each in (way, self._layout.twin(way)))
        houses = {
            self.house_number(building): building
            for way in ways
            for building in self.along(self._layout.way(way))
        }
        if (wanted := int(number[:18])) not in houses:
            nearest = min(houses, key=lambda house: abs(house - wanted))
            raise _bad_start(f"{place!r:.60} is no building; the nearest is {nearest} {name}")
        return houses[wanted]

    def _beside(self, point: complex, place: str) -> int:
        """The nearest building, if the point is on a street or its pavement."""
        layout, roads = self._layout, self._layout.roads

        def distance(road: int) -> tuple[float, bool]:
            first = layout.centre(roads.start[road])
            span = layout.centre(roads.end[road]) - first
            local = (point - first) / span if span else 0j
            return round(abs(first + span * min(max(local.real, 0), 1) - point), 3), local.imag > 0

        way = layout.way(min(range(len(roads.end)), key=distance))
        building = min(self.along(way), key=lambda each: abs(self.on_map(each) - point))
        if (away := distance(way.number)[0]) > way.lanes * LANE + PAVEMENT:
            raise _bad_start(
                f"{place:.60} is a place with no road; the nearest is {away:,.0f} m away, "
                f"at {self.address(building)}"
            )
        return building

    def on_map(self, building: int) -> complex:
        return self._layout.on_map(self.door(building)[0], sum(self.corners(building)) / 2)[0]

    @cached_property
    def _blocks(self) -> dict[str, dict[int, int]]:
        """For each name, the block number of each street, by its lower-numbered way."""
        blocks: dict[str, dict[int, int]] = defaultdict(dict)
        for road in range(len(self._layout.roads.end)):
            if road < self._layout.twin(road):
                named = blocks[self._layout.name(road)]
                named[road] = len(named) + 1
        return dict(blocks)


def _bad_start(problem: str) -> InputError:
    return InputError(f"start {problem}", setting="start")
