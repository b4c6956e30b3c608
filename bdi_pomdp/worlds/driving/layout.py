"""A city's map with lanes: streets as strips, and junctions as discs between them.

Each has a frame of its own, and a vehicle passes from one to the next. So bridges, bends, loops and
junctions that lie almost on top of each other can all be driven, whatever the map's coordinates.
A way's frame has x along it from 0, and y to the left of the centre line. A junction's has its
centre at 0, x east and y north. Both are worked out on first use.
"""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple, Self

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.city.roads import Roads

LANE, PAVEMENT = 3.5, 3.0
TWO_LANES_FROM = 45 / 3.6
LEAST_LENGTH, MAX_LENGTH = 30.0, 20_000
LEAST_RADIUS, TURNING_ROOM = 12.0, 4.0
LEAST_ANGLE = math.radians(50)
# A turn of fewer radians than this is straight on.
STRAIGHT = 0.25

# A place and a direction.
Pose = tuple[complex, complex]


class Junction(NamedTuple):
    radius: float
    arms: dict[int, complex]
    """The direction of each way that leaves it."""


@dataclass(frozen=True, slots=True, eq=False)
class Way:
    """One direction of a street, with its road's number. Lane 0 is at the right-hand kerb.

    The forbidden direction of a one-way street is a way too, with no lanes.
    """

    number: int
    twin: int
    start: int
    end: int
    lanes: int
    oncoming: int
    length: float
    limit: float
    departure: complex
    arrival: complex
    start_radius: float
    end_radius: float

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def middle(self, lane: int) -> float:
        return (lane + 0.5 - self.lanes) * LANE

    def lane_at(self, y: float) -> int:
        """The nearest of its lanes."""
        return max(min(int(y / LANE + self.lanes), self.lanes - 1), 0)

    def at_start(self, point: complex) -> complex:
        """A point of the way in the frame of the junction that it leaves."""
        return (point + self.start_radius) * self.departure

    def at_end(self, point: complex) -> complex:
        return (point - self.length - self.end_radius) * self.arrival

    def turn_to(self, other: "Way") -> float:
        """Radians to the left. A U-turn goes to the left."""
        return math.pi if other.number == self.twin else cmath.phase(other.departure / self.arrival)

    def runs_into(self, other: "Way") -> bool:
        """Whether the lanes of the two line up."""
        return self.lanes == other.lanes and abs(self.turn_to(other)) < STRAIGHT


class Layout:
    """It never changes but to fill in, so copies share it."""

    def __init__(self, roads: Roads) -> None:
        if (longest := max(roads.length)) > MAX_LENGTH:
            raise InputError(
                f"the map has a road of {longest:,.0f} m, over the limit of {MAX_LENGTH:,} for "
                "driving; split it at a junction",
                setting="map",
            )
        self.roads, self._count = roads, len(roads.end)
        self._ways: dict[int, Way] = {}
        self._junctions: dict[int, Junction] = {}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def way(self, number: int) -> Way:
        if number not in self._ways:
            twin, (start, end) = self.twin(number), self._ends(number)
            first, last = self.junction(start), self.junction(end)
            length = self.roads.length[min(number, twin)] - first.radius - last.radius
            self._ways[number] = Way(
                number=number,
                twin=twin,
                start=start,
                end=end,
                lanes=self._lanes(number),
                oncoming=self._lanes(twin),
                length=max(length, LEAST_LENGTH),
                limit=self.roads.limit[number % self._count],
                departure=first.arms[number],
                arrival=-last.arms[twin],
                start_radius=first.radius,
                end_radius=last.radius,
            )
        return self._ways[number]

    def junction(self, number: int) -> Junction:
        if number not in self._junctions:
            ways = {*self.roads.leaving(number), *map(self.twin, self.roads.entering[number])}
            bearings = sorted(
                (cmath.phase(self.centre(self._ends(way)[1]) - self.centre(number)), way)
                for way in ways
            )
            angles, narrowest = _spread([bearing for bearing, _ in bearings])
            lanes = max(self._lanes(each) for way in ways for each in (way, self.twin(way)))
            radius = (lanes * LANE + TURNING_ROOM) / math.tan(min(narrowest, 3) / 2)
            arms = {way: cmath.rect(1, at) for (_, way), at in zip(bearings, angles, strict=True)}
            self._junctions[number] = Junction(max(radius, LEAST_RADIUS), arms)
        return self._junctions[number]

    def ways_at(self, junction: int) -> list[Way]:
        """Both ways of every street that meets there."""
        arms = map(self.way, self.junction(junction).arms)
        numbers = dict.fromkeys(number for arm in arms for number in (arm.number, arm.twin))
        return list(map(self.way, numbers))

    def exits(self, way: Way) -> list[Way]:
        return [self.way(road) for road in self.roads.leaving(way.end)]

    def towards(self, junction: int, road: int) -> int | None:
        """The road to take from a junction after a car, if that is at most two roads on."""
        roads = self.roads
        if roads.start[road] == junction:
            return road
        return next((r for r in roads.leaving(junction) if roads.end[r] == roads.start[road]), None)

    def twin(self, way: int) -> int:
        """The other direction. Of several roads between two junctions, the shortest pair up."""
        if way >= self._count:
            return way - self._count
        start, end = self._ends(way)
        there, back = self._between(start, end), self._between(end, start)
        rank = there.index(way) ^ (start == end)
        return back[rank] if rank < len(back) else way + self._count

    def name(self, way: int) -> str:
        return self.roads.names[min(way, self.twin(way))] or "Unnamed Road"

    def centre(self, junction: int) -> complex:
        return complex(*self.roads.places[junction])

    def on_map(self, way: Way, point: complex) -> Pose:
        """A point of a way, and the way's direction, with the street stretched to fit the map."""
        first = self.centre(way.start) + way.at_start(0)
        span = self.centre(way.end) + way.at_end(way.length) - first
        direction = span / abs(span) if span else way.departure
        return first + span * point.real / way.length + direction * 1j * point.imag, direction

    def _between(self, start: int, end: int) -> list[int]:
        found = (road for road in self.roads.leaving(start) if self.roads.end[road] == end)
        return sorted(found, key=self.roads.length.__getitem__)

    def _ends(self, way: int) -> tuple[int, int]:
        road = way % self._count
        start, end = self.roads.start[road], self.roads.end[road]
        return (start, end) if way == road else (end, start)

    def _lanes(self, way: int) -> int:
        return 1 + (self.roads.limit[way] >= TWO_LANES_FROM) if way < self._count else 0


def _spread(angles: list[float]) -> tuple[list[float], float]:
    """Ascending angles, moved apart until streets do not overlap; and the narrowest gap."""
    gaps = [b - a for a, b in zip(angles, [*angles[1:], angles[0] + math.tau], strict=True)]
    least = min(LEAST_ANGLE, math.tau / (len(gaps) + 1))
    if min(gaps) >= least:
        return angles, min(gaps)
    spare = [max(gap - least, 0) for gap in gaps]
    share = (math.tau - least * len(gaps)) / sum(spare)
    moved = [index * least + share * sum(spare[:index]) for index in range(len(gaps))]
    shift = (sum(angles) - sum(moved)) / len(gaps)
    return [angle + shift for angle in moved], least
