"""People who cross the agent's street, at a crossing near each of its ends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bdi_pomdp.worlds.city.traffic import CROSSING_SECONDS
from bdi_pomdp.worlds.driving.cars import stopping_distance
from bdi_pomdp.worlds.driving.layout import LANE, Way
from bdi_pomdp.worlds.driving.vehicle import LENGTH, PERIOD
from bdi_pomdp.worlds.streams import scramble, uniform

if TYPE_CHECKING:
    from bdi_pomdp.worlds.driving.streets import Streets

# Metres from a crossing to its junction, to a waiting car's middle, and from a person to the kerb.
BEFORE_JUNCTION, SHORT_OF_CROSSING, BACK_FROM_KERB = 10.0, LENGTH / 2 + 2, 0.8
WALKING_SPEED = 1.4


@dataclass(slots=True)
class Pedestrian:
    way: Way
    """The crossing is near its end, and `y` is in its frame."""
    y: float
    velocity: float
    crossing: bool = False

    def point_on(self, way: Way) -> complex:
        """In the frame of either way of the street."""
        point = complex(way.length - BEFORE_JUNCTION, self.y)
        return point if way is self.way else way.length - point


class Pedestrians:
    """Who comes to a crossing, and when, depends on the seed alone.

    They wait at the kerb until every vehicle could stop for them, and then do not look again.
    """

    def __init__(self, streets: "Streets", key: int) -> None:
        self._streets, self._key = streets, key
        self.people: list[Pedestrian] = []

    def bring_into_play(self, way: Way) -> None:
        self.people = [each for each in self.people if each.way.number in (way.number, way.twin)]
        self._arrive()

    def advance(self) -> None:
        if not self._streets.seconds % CROSSING_SECONDS:
            self._arrive()
        for person in tuple(self.people):
            if person.crossing:
                person.y += person.velocity * PERIOD
                if abs(person.y - _middle(person.way)) > _half_width(person.way):
                    self.people.remove(person)
            else:
                person.crossing = self._is_safe(person)

    def _arrive(self) -> None:
        streets = self._streets
        slot, chance = int(streets.seconds // CROSSING_SECONDS), streets.settings.pedestrians
        for way in (streets.way, streets.layout.way(streets.way.twin)):
            draw = uniform(scramble(self._key, way.number), slot)
            if draw < chance and not any(each.way is way for each in self.people):
                side = 1 if draw < chance / 2 else -1
                y = _middle(way) + side * _half_width(way)
                self.people.append(Pedestrian(way, y, -side * WALKING_SPEED))

    def _is_safe(self, person: Pedestrian) -> bool:
        streets, own = self._streets, self._streets.way
        vehicles = [
            (car.way, car.along, car.speed)
            for lane in streets.cars.lanes.values()
            if lane.way.number in (own.number, own.twin)
            for car in lane.cars
        ]
        vehicles.append((own, streets.vehicle.position.real, streets.vehicle.speed))
        return not streets.inside and not any(
            -LENGTH
            < person.point_on(way).real - along
            < stopping_distance(speed, streets.gentle) + SHORT_OF_CROSSING - 0.5
            for way, along, speed in vehicles
        )


def _middle(way: Way) -> float:
    return (way.oncoming - way.lanes) * LANE / 2


def _half_width(way: Way) -> float:
    return (way.oncoming + way.lanes) * LANE / 2 + BACK_FROM_KERB
