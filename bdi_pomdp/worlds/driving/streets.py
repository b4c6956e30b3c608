"""The physical world, one period at a time: where the vehicle gets to, and what it does wrong."""

import math
from collections.abc import Iterator

from bdi_pomdp.worlds.city.traffic import CLOSED, Traffic
from bdi_pomdp.worlds.driving.cars import SPACING, Car, Cars, stopping_distance
from bdi_pomdp.worlds.driving.layout import LANE, PAVEMENT, Layout, Pose, Way
from bdi_pomdp.worlds.driving.pedestrians import SHORT_OF_CROSSING, Pedestrians
from bdi_pomdp.worlds.driving.settings import DrivingSettings
from bdi_pomdp.worlds.driving.vehicle import LENGTH, PERIOD, WIDTH, Vehicle
from bdi_pomdp.worlds.streams import scramble

INCIDENTS, CARS, PEDESTRIANS = range(3)
VIOLATIONS = "pedestrians_hit", "collisions", "speeding", "wrong_side", "signals_run"
AMBER_SECONDS = 4
SPEED_TOLERANCE = 1 / 3.6
# Metres, beyond the stopping distance, at which a junction comes into play.
NEAR = 50
SIREN_RANGE = 70
# How far the vehicle's middle can go over a kerb, and over a junction's rim, before it hits a wall.
VERGE, CORNER = PAVEMENT - WIDTH / 2, 4.0
PERSON_RADIUS = 0.3


class Streets:
    """The vehicle is in the frame of the way that it faces along, or `inside` its end junction."""

    def __init__(
        self, layout: Layout, settings: DrivingSettings, key: int, start: tuple[Way, float]
    ) -> None:
        self.layout, self.settings, model = layout, settings, settings.vehicle
        self.siren, self.gentle = settings.work.emergency, model.gentle
        self.seconds = self.odometer = 0.0
        self.violations = dict.fromkeys(VIOLATIONS, 0)
        self._speeding = self._on_wrong_side = False
        self.traffic = Traffic(layout.roads, settings, scramble(key, INCIDENTS))
        self.traffic.advance(0)
        self.cars = Cars(self, scramble(key, CARS))
        self.pedestrians = Pedestrians(self, scramble(key, PEDESTRIANS))
        way, along = start
        self.vehicle = Vehicle(model.acceleration, model.deceleration, model.drag)
        self._enter(way, complex(along, way.middle(0)), 1)
        self.cars.lanes[way.number, 0].cars.clear()

    def advance(self) -> None:
        vehicle = self.vehicle
        self.seconds += PERIOD
        self.traffic.advance(self.seconds)
        if distance := vehicle.move():
            self.odometer += distance
            if self.inside:
                self._cross()
            if not self.inside:
                self._run_along()
        self.cars.advance()
        if self.siren and not self.inside:
            self._make_way()
        self.pedestrians.advance()
        self._check_contacts(distance)
        speeding = vehicle.speed > self.way.limit + SPEED_TOLERANCE and not self.siren
        if speeding and not self._speeding:
            self.violations["speeding"] += 1
        self._speeding = speeding

    def signal(self, way: Way) -> str | None:
        """The light at the way's end, if there is one."""
        if not (self.layout.roads.signal[way.end] and way.lanes and self.settings.signal_period):
            return None
        if self.traffic.red_for(way.number, self.seconds):
            return "red"
        return (
            "amber" if self.traffic.red_for(way.number, self.seconds + AMBER_SECONDS) else "green"
        )

    def is_closed(self, way: Way) -> bool:
        return self.traffic.now.slowdown.get(way.number) == CLOSED

    def is_barred(self, way: Way) -> bool:
        """A closure binds the agent only if it was there before the agent's last turn."""
        return any(each in self._closures for each in self.traffic.now.on.get(way.number, ()))

    def agent_in(self, way: Way, lane: int) -> float | None:
        """How far along a lane the vehicle is, if any of it is in that lane."""
        own, point = self.way, self.vehicle.position
        if self.inside or (way is not own and way.number != own.twin):
            return None
        point = point if way is own else way.length - point
        return point.real if abs(point.imag - way.middle(lane)) < (LANE + WIDTH) / 2 else None

    def obstacles(self, way: Way, lane: int) -> list[tuple[float, float]]:
        """What other cars stop for in a lane: how far along it is, and the gap that they leave."""
        if way is not self.way and way.number != self.way.twin:
            return []
        found = [] if (agent := self.agent_in(way, lane)) is None else [(agent, SPACING)]
        for person in self.pedestrians.people:
            if person.crossing:
                found.append((person.point_on(way).real, SHORT_OF_CROSSING))
        return found

    def agent_has_priority(self, car: Car) -> bool:
        """Cars leave the junction to the agent when it is in it, or about to be."""
        if self.inside:
            return True
        if car.way is self.way and self.agent_in(car.way, car.lane) is not None:
            return False
        left, speed = self.way.length - self.vehicle.position.real, self.vehicle.speed
        if speed:
            return left < stopping_distance(speed, self.gentle) + speed * PERIOD + SPACING
        return left < LENGTH / 2

    def pose_at_junction(self) -> Pose:
        """The vehicle's, in the frame of the junction that it is in or heading for."""
        vehicle, way = self.vehicle, self.way
        if self.inside:
            return vehicle.position, vehicle.heading
        return way.at_end(vehicle.position), vehicle.heading * way.arrival

    def pose_on_map(self) -> Pose:
        vehicle = self.vehicle
        if self.inside:
            return self.layout.centre(self.way.end) + vehicle.position, vehicle.heading
        place, direction = self.layout.on_map(self.way, vehicle.position)
        return place, direction * vehicle.heading

    def pose_of(self, car: Car) -> Pose:
        """Another car's, in the frame that the vehicle is in."""
        way = self.way
        if self.inside:
            return car.pose_at(way.end)
        if car.way is way:
            return car.point, 1
        if car.way.number == way.twin and car.along >= 0:
            return way.length - car.point, -1
        place, direction = car.pose_at(way.end)
        return place / way.arrival + way.length + way.end_radius, direction / way.arrival

    def _enter(self, way: Way, position: complex, heading: complex) -> None:
        self.way, self.inside = way, False
        self.vehicle.position, self.vehicle.heading = position, heading / abs(heading)
        on = self.traffic.now.on
        near = (each for road in self.layout.roads.leaving(way.end) for each in on.get(road, ()))
        self._closures = [each for each in near if each.slowdown == CLOSED]
        self.cars.bring_into_play(way, None)
        self.pedestrians.bring_into_play(way)

    def _run_along(self) -> None:
        vehicle, way = self.vehicle, self.way
        if vehicle.heading.real < 0:
            self._enter(self.layout.way(way.twin), way.length - vehicle.position, -vehicle.heading)
            way = self.way
        along, y = vehicle.position.real, vehicle.position.imag
        if y > 0 and not self._on_wrong_side:
            self.violations["wrong_side"] += 1
        self._on_wrong_side = y > 0
        if not -way.lanes * LANE - VERGE < y < way.oncoming * LANE + VERGE:
            self._hit_building(along)
            return
        reach = NEAR + stopping_distance(vehicle.speed, self.gentle)
        if self.cars.junction is None and way.length - along < reach:
            self.cars.bring_into_play(way, way.end)
        if along > way.length:
            self.violations["signals_run"] += self.signal(way) == "red" and not self.siren
            (vehicle.position, vehicle.heading), self.inside = self.pose_at_junction(), True

    def _cross(self) -> None:
        vehicle, (radius, arms) = self.vehicle, self.layout.junction(self.way.end)
        if abs(vehicle.position) < radius:
            return
        number = max(arms, key=lambda arm: (vehicle.position / arms[arm]).real)
        way, point = self.layout.way(number), vehicle.position / arms[number] - radius
        if point.real > 0 and -way.lanes * LANE - VERGE < point.imag < way.oncoming * LANE + VERGE:
            self.violations["signals_run"] += self.is_barred(way)
            self._enter(way, point, vehicle.heading / arms[number])
        elif abs(vehicle.position) > radius + CORNER:
            self._hit_building(self.way.length)

    def _hit_building(self, along: float) -> None:
        """There is no reverse gear, so the vehicle is set down in a lane of the same street."""
        self.violations["collisions"] += 1
        way = self.way
        if not way.lanes:
            way, along = self.layout.way(way.twin), way.length - along
        along = min(max(along, 0), way.length - LENGTH)
        self.vehicle.speed, self._on_wrong_side = 0, False
        self._enter(way, complex(along, way.middle(0)), 1)
        cars = self.cars.lanes[way.number, 0].cars
        cars[:] = [car for car in cars if abs(car.along - along) > SPACING]

    def _make_way(self) -> None:
        along = self.vehicle.position.real
        for index in range(self.way.lanes):
            for car in tuple(self.cars.lanes[self.way.number, index].cars):
                if 0 < car.along - along < SIREN_RANGE:
                    self.cars.pull_over(car)

    def _check_contacts(self, distance: float) -> None:
        """Whatever is hit leaves the scene, so that it counts once. A crash stops the vehicle."""
        vehicle = self.vehicle
        place, heading = vehicle.position, vehicle.heading
        for car in tuple(self._cars_within(distance + 2 * LENGTH)):
            point, direction = self.pose_of(car)
            sweep = distance - car.speed * PERIOD * direction / heading
            if _touches((point - place) / heading, sweep, LENGTH, WIDTH):
                self.violations["collisions"] += 1
                self.cars.remove(car)
                vehicle.speed = 0
        if distance and self.pedestrians.people:
            if self.inside:
                place = place / self.way.arrival + self.way.length + self.way.end_radius
                heading /= self.way.arrival
            for person in tuple(self.pedestrians.people):
                offset = (person.point_on(self.way) - place) / heading
                if _touches(
                    offset, distance, LENGTH / 2 + PERSON_RADIUS, WIDTH / 2 + PERSON_RADIUS
                ):
                    self.violations["pedestrians_hit"] += 1
                    self.pedestrians.people.remove(person)

    def _cars_within(self, reach: float) -> Iterator[Car]:
        """The cars that the vehicle may have touched, and perhaps a few more."""
        own, lanes = self.way, self.cars.lanes
        if self.inside:
            for lane in lanes.values():
                for car in lane.cars:
                    if (
                        car.along if car.way.start == own.end else car.way.length - car.along
                    ) < reach:
                        yield car
            return
        along, y = self.vehicle.position.real, self.vehicle.position.imag
        for index in range(own.lanes):
            for car in lanes[own.number, index].cars:
                if abs(car.along - along) < reach + car.speed * PERIOD:
                    yield car
        if y > -WIDTH / 2:
            for index in range(own.oncoming):
                yield from lanes[own.twin, index].cars


def _touches(offset: complex, sweep: complex, length: float, width: float) -> bool:
    """Whether a point that came from `offset + sweep` passed through a box of these half sizes."""
    first, last = 0.0, 1.0
    for at, change, half in (offset.real, sweep.real, length), (offset.imag, sweep.imag, width):
        if change:
            one, other = (-half - at) / change, (half - at) / change
            first, last = max(first, min(one, other)), min(last, max(one, other))
        elif abs(at) >= half:
            last = -math.inf
    return first < last
