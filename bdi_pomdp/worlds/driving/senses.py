"""The vehicle's senses. Nothing is worked out until it is asked for.

The stock driver, the list of percepts and the Gymnasium observation are all made from these.
"""

import cmath
import math
from typing import NamedTuple

from bdi_pomdp.worlds.driving.buildings import Buildings
from bdi_pomdp.worlds.driving.cars import axis
from bdi_pomdp.worlds.driving.layout import Way
from bdi_pomdp.worlds.driving.streets import Streets


class Me(NamedTuple):
    speed: float
    limit: float
    segment: int
    inside: bool
    """In the intersection at the segment's end. The rest is then as on entering it."""
    lane: int
    along: float
    to_intersection: float
    offset: float
    """Metres to the left of the lane's middle."""
    angle: float
    """Radians to the left of the lane's direction."""


class Opening(NamedTuple):
    """Where a lane of a segment leaves the intersection, seen with x ahead and y to the left."""

    mouth: complex
    direction: complex
    limit: float
    free: float
    """Metres from the mouth to the first car, or person on a crossing."""
    clear: bool
    """No car that has the intersection could cross the path to it."""


class Senses:
    def __init__(self, streets: Streets, buildings: Buildings) -> None:
        self.streets, self.buildings = streets, buildings

    def me(self) -> Me:
        streets = self.streets
        vehicle, way = streets.vehicle, streets.way
        if streets.inside:
            return Me(vehicle.speed, way.limit, way.number, True, 0, way.length, 0, 0, 0)
        along, y = vehicle.position.real, vehicle.position.imag
        lane, angle = way.lane_at(y), cmath.phase(vehicle.heading)
        left, offset = way.length - along, y - way.middle(lane)
        return Me(vehicle.speed, way.limit, way.number, False, lane, along, left, offset, angle)

    def signal(self) -> str | None:
        return None if self.streets.inside else self.streets.signal(self.streets.way)

    def car_ahead(self, me: Me) -> float:
        """Metres from the vehicle's middle to that of the next car in its lane."""
        if not me.inside and (lane := self.streets.cars.lanes.get((me.segment, me.lane))):
            for car in reversed(lane.cars):
                if car.along > me.along:
                    return car.along - me.along
        return math.inf

    def pedestrian_ahead(self, me: Me) -> float:
        """Metres to the next crossing that someone is on."""
        nearest = math.inf
        for person in self.streets.pedestrians.people:
            ahead = person.point_on(self.streets.way).real - me.along
            if person.crossing and 0 < ahead < nearest:
                nearest = ahead
        return nearest

    def exits(self) -> list[int]:
        return list(self.streets.layout.roads.leaving(self.streets.way.end))

    def opening(self, me: Me, segment: int, lane: int) -> Opening:
        streets = self.streets
        way, (place, heading) = streets.layout.way(segment), streets.pose_at_junction()
        mouth = (way.at_start(1j * way.middle(lane)) - place) / heading
        queue = streets.cars.lanes.get((segment, lane))
        free = queue.cars[-1].along if queue and queue.cars else math.inf
        if streets.way.number in (segment, way.twin):
            crossing = (each for each in streets.pedestrians.people if each.crossing)
            free = min([free, *(person.point_on(way).real for person in crossing)])
        clear = not streets.cars.crossing
        if not clear and lane == me.lane and (own := axis(streets.way, way)) is not None:
            clear = {*streets.cars.crossing.values()} == {own}
        return Opening(mouth, way.departure / heading, way.limit, free, clear)

    def building(self, building: int) -> complex:
        """Where a door is, however far, with x ahead of the vehicle and y to its left."""
        place, heading = self.streets.pose_on_map()
        return (self.buildings.on_map(building) - place) / heading

    def point(self, way: Way, point: complex) -> complex:
        """A point of a way at the junction ahead, with x ahead of the vehicle and y to its left."""
        own, (place, heading) = self.streets.way, self.streets.pose_at_junction()
        leaves = way.start == own.end and way is not own
        return ((way.at_start(point) if leaves else way.at_end(point)) - place) / heading


def degrees(direction: complex) -> float:
    return math.degrees(cmath.phase(direction))
