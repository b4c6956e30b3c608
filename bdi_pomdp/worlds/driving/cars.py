"""The other cars. They are simulated along lanes, and only near the agent.

Every lane has a timetable of cars, which depends on the seed alone. A lane is filled from it on
coming into play: the agent's street, and the streets at the junction ahead once that is near.
Cars drive out of play at the far ends, so every queue drains and there is no gridlock.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bdi_pomdp.worlds.city.traffic import CLOSED
from bdi_pomdp.worlds.driving.layout import Pose, Way
from bdi_pomdp.worlds.driving.vehicle import LENGTH, PERIOD
from bdi_pomdp.worlds.streams import scramble, uniform

if TYPE_CHECKING:
    from bdi_pomdp.worlds.driving.streets import Streets

ACCELERATION, BRAKING, TURNING_SPEED = 2.0, 3.0, 6.0
# Metres from a waiting car's middle to that of the car ahead, and to the junction.
SPACING, SHORT_OF_LINE = LENGTH + 2.5, LENGTH / 2 + 1.25
# The least share of the limit that a car wants, in the kerb lane and in the passing lane.
LEAST_PACE = 0.8, 0.95
STRAIGHT_ON_WEIGHT = 3
# How long a stream of cars may keep a junction from all others.
SHARING_SECONDS = 10
_LAG = BRAKING * PERIOD


@dataclass(slots=True, eq=False)
class Car:
    """In a junction it already belongs to its next lane, in which `along` is then negative."""

    key: int
    way: Way
    lane: int
    along: float
    speed: float
    pace: float
    exit: Way | None = None
    came_from: Pose | None = None
    turns: int = 0

    @property
    def point(self) -> complex:
        return complex(self.along, self.way.middle(self.lane))

    def pose_at(self, junction: int) -> Pose:
        """In the frame of a junction at either end of its way."""
        way = self.way
        if way.start != junction:
            return way.at_end(self.point), way.arrival
        if self.along >= 0 or self.came_from is None:
            return way.at_start(self.point), way.departure
        # A smooth blend of the two straight lines, which is tangent to both.
        (entry, heading), mouth = self.came_from, way.at_start(self.point - self.along)
        span = abs(mouth - entry)
        share = 1 + self.along / span
        early, late = entry + heading * span * share, mouth + way.departure * self.along
        direction = heading * (1 - share) + way.departure * share
        weight = share * share * (3 - 2 * share)
        return early + (late - early) * weight, direction / abs(direction) if direction else heading


@dataclass(slots=True)
class Lane:
    way: Way
    index: int
    cars: list[Car]
    """The front one first."""
    due: float = math.inf
    """When the timetable's next car enters, if no junction in play feeds the lane."""
    slot: int = 0


class Cars:
    def __init__(self, streets: "Streets", key: int) -> None:
        self._streets, self._key = streets, key
        self._density = streets.settings.cars / 1000
        self.lanes: dict[tuple[int, int], Lane] = {}
        self.junction: int | None = None
        self.crossing: dict[Car, int | None] = {}
        """The cars that have the junction, each with its `axis`."""
        self.pulled_over: list[Car] = []
        self._last_free = 0.0

    def bring_into_play(self, way: Way, junction: int | None) -> None:
        """Lanes that were in play keep their cars."""
        layout, now, old = self._streets.layout, self._streets.seconds, self.lanes
        others = [] if junction is None else layout.ways_at(junction)
        self.lanes, self.junction, self.crossing = {}, junction, {}
        self.pulled_over = [car for car in self.pulled_over if car.way is way]
        for each in way, layout.way(way.twin), *others:
            for index in range(each.lanes):
                if (key := (each.number, index)) not in self.lanes:
                    lane = old.get(key) or Lane(each, index, self.timetabled(each, index))
                    self.lanes[key], lane.due = lane, math.inf
                    if self._has_cars(each) and each.start != junction:
                        lane.slot = int(now * self._density * each.limit)
                        self._schedule(lane)

    def timetabled(self, way: Way, index: int) -> list[Car]:
        """The cars that are now on a lane, had nothing but a jam held them up."""
        if not self._has_cars(way):
            return []
        now, top, rate = self._streets.seconds, self.top_speed(way), self._density * way.limit
        first = math.floor((now - way.length / (top * LEAST_PACE[0])) * rate)
        cars: list[Car] = []
        ahead = way.length
        for slot in range(first, int(now * rate) + 1):
            entry, car = self._entry(way, index, slot)
            car.along = (now - entry) * car.speed
            if SPACING < car.along < ahead - SPACING - stopping_distance(car.speed):
                cars.append(car)
                ahead = car.along
        return cars

    def advance(self) -> None:
        now, leaving = self._streets.seconds, []
        if not self.crossing:
            self._last_free = now
        for lane in self.lanes.values():
            if now >= lane.due:
                if self._has_cars(lane.way):
                    self.merge(self._entry(lane.way, lane.index, lane.slot)[1])
                lane.slot += 1
                self._schedule(lane)
            if lane.cars:
                self._follow(lane)
                if lane.cars[0].along > lane.way.length:
                    leaving.append(lane.cars.pop(0))
        for car in leaving:
            if car in self.crossing:
                # Lanes are asked in order, so moving this one to the back makes them take turns.
                key = car.way.number, car.lane
                self.lanes[key] = self.lanes.pop(key)
                self.turn(car)
                self.lanes[car.way.number, car.lane].cars.append(car)
        if self.crossing:
            self.crossing = {c: a for c, a in self.crossing.items() if c.exit or c.along < SPACING}

    def merge(self, car: Car) -> None:
        """Put a car into its lane, if that is in play and nobody has to brake hard for it."""
        if lane := self.lanes.get((car.way.number, car.lane)):
            others = [(other.along, other.speed) for other in lane.cars]
            if (agent := self._streets.agent_in(lane.way, lane.index)) is not None:
                others.append((agent, self._streets.vehicle.speed))
            for along, speed in others:
                if abs(along - car.along) < SPACING + stopping_distance(max(speed, car.speed)):
                    return
            if not any(other.along < car.along and other in self.crossing for other in lane.cars):
                lane.cars.insert(sum(other.along > car.along for other in lane.cars), car)

    def in_play(self, car: Car) -> bool:
        lane = self.lanes.get((car.way.number, car.lane))
        return lane is not None and car in lane.cars

    def remove(self, car: Car) -> None:
        if self.in_play(car):
            self.lanes[car.way.number, car.lane].cars.remove(car)
        self.crossing.pop(car, None)

    def pull_over(self, car: Car) -> None:
        self.remove(car)
        car.lane, car.speed, car.pace = -1, 0, 0
        self.pulled_over.append(car)

    def exit_of(self, car: Car) -> Way:
        """Its next way: an open one if it can be, and neither back nor round a loop."""
        if car.exit is None:
            way, streets = car.way, self._streets
            exits = [each for each in streets.layout.exits(way) if each.start != each.end]
            exits = [each for each in exits if not streets.is_closed(each)] or exits
            exits = [each for each in exits if each.number != way.twin] or exits
            exits += [each for each in exits if way.runs_into(each)] * (STRAIGHT_ON_WEIGHT - 1)
            car.exit = exits[int(uniform(car.key, 2 + car.turns) * len(exits))]
        return car.exit

    def turn(self, car: Car) -> None:
        way, following = car.way, self.exit_of(car)
        entry = way.at_end(complex(way.length, way.middle(car.lane)))
        car.lane = min(car.lane, following.lanes - 1)
        span = abs(following.at_start(1j * following.middle(car.lane)) - entry)
        car.along -= way.length + span
        car.way, car.exit, car.came_from = following, None, (entry, way.arrival)
        car.turns += 1

    def _follow(self, lane: Lane) -> None:
        """Each car keeps to a speed from which it could stop behind whatever is ahead."""
        way, cars = lane.way, lane.cars
        top, obstacles = self.top_speed(way), self._streets.obstacles(way, lane.index)
        bound = self._bound(cars[0], obstacles) if way.end == self.junction else math.inf
        for car in cars:
            for place, gap in obstacles:
                if car.along < place and place - gap < bound:
                    bound = place - gap
            speed = min(car.speed + ACCELERATION * PERIOD, top * car.pace)
            if (room := bound - car.along) < speed * (speed / (2 * BRAKING) + PERIOD):
                speed = math.sqrt(2 * BRAKING * room + _LAG * _LAG) - _LAG if room > 0.1 else 0
            if speed > TURNING_SPEED and self.crossing.get(car, 0) is None:
                speed = max(TURNING_SPEED, car.speed - _LAG)
            car.speed = speed
            car.along += speed * PERIOD
            bound = car.along - SPACING

    def _bound(self, car: Car, obstacles: list[tuple[float, float]]) -> float:
        """How far the first car in a lane may go. It takes the junction if that is free."""
        way, streets = car.way, self._streets
        line = way.length - SHORT_OF_LINE
        if line - car.along > stopping_distance(car.speed) + SPACING:
            return line
        following = self.exit_of(car)
        ahead = self.lanes[following.number, min(car.lane, following.lanes - 1)].cars
        if car not in self.crossing:
            own = axis(way, following)
            may_share = own is not None and streets.seconds < self._last_free + SHARING_SECONDS
            if (
                any(place > car.along for place, _ in obstacles)
                or (self.crossing and not (may_share and {*self.crossing.values()} == {own}))
                or (ahead and ahead[-1].along < SPACING and ahead[-1] not in self.crossing)
                or streets.agent_has_priority(car)
                or streets.signal(way) in ("red", "amber")
            ):
                return line
            self.crossing[car] = own
        return way.length + 2 * way.end_radius + ahead[-1].along - SPACING if ahead else math.inf

    def _entry(self, way: Way, index: int, slot: int) -> tuple[float, Car]:
        """One car enters at a random moment of each slot."""
        key, least = scramble(scramble(self._key, 2 * way.number + index), slot), LEAST_PACE[index]
        pace = least + (1 - least) * uniform(key, 0)
        entry = (slot + uniform(key, 1)) / (self._density * way.limit)
        return entry, Car(key, way, index, 0, self.top_speed(way) * pace, pace)

    def _schedule(self, lane: Lane) -> None:
        while (due := self._entry(lane.way, lane.index, lane.slot)[0]) <= self._streets.seconds:
            lane.slot += 1
        lane.due = due

    def _has_cars(self, way: Way) -> bool:
        return self._density > 0 and way.start != way.end and not self._streets.is_closed(way)

    def top_speed(self, way: Way) -> float:
        slowdown = self._streets.traffic.now.slowdown.get(way.number, 1)
        return way.limit if slowdown == CLOSED else way.limit / slowdown


def axis(way: Way, following: Way) -> int | None:
    """Cars that go straight over a junction on the same axis may share it. Others go alone."""
    return min(way.number, following.twin) if way.runs_into(following) else None


def stopping_distance(speed: float, braking: float = BRAKING) -> float:
    """With one period to react."""
    return speed * (speed / (2 * braking) + PERIOD)
