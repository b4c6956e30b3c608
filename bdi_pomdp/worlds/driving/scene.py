"""What a replay shows of driving. The unit is a lane's width."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Point, Shape
from bdi_pomdp.worlds.city.traffic import CLOSED
from bdi_pomdp.worlds.driving.beliefs import DrivingBeliefs
from bdi_pomdp.worlds.driving.cars import Car
from bdi_pomdp.worlds.driving.jobs import Chases
from bdi_pomdp.worlds.driving.layout import LANE, Pose, Way
from bdi_pomdp.worlds.driving.pedestrians import BEFORE_JUNCTION
from bdi_pomdp.worlds.driving.vehicle import LENGTH

if TYPE_CHECKING:
    from bdi_pomdp.worlds.driving.world import Driving

# On a larger map, only the streets near the vehicle are drawn in full.
MOST_ROADS_IN_FULL = 1000
BUILDING_DEPTH, ALLEY = 10.5, 1.5


class DrivingScene:
    def __init__(self, world: "Driving") -> None:
        self._world, self._layout = world, world.layout
        self._in_full = len(world.layout.roads.end) <= MOST_ROADS_IN_FULL
        self.legend = {
            "agent": "vehicle",
            "item": "pick-up",
            "target": "drop-off",
            "hazard": "suspect",
            "goal": "next stop",
            "slow": "jam",
            "closed": "closure",
        }

    def during_actions(self, take_frame: Callable[[], None]) -> None:
        self._world.on_trace = take_frame

    def backdrop(self) -> Iterator[Shape]:
        layout, roads = self._layout, self._layout.roads
        if self._in_full:
            ways = (way for junction in range(roads.junctions) for way in layout.ways_at(junction))
            for way in dict.fromkeys(ways):
                yield from self._street(way)
        else:
            pairs = {(min(pair), max(pair)) for pair in zip(roads.start, roads.end, strict=True)}
            for pair in sorted(pairs):
                yield Shape("road", [_point(layout.centre(end)) for end in pair])

    def frame(self, beliefs: DrivingBeliefs | None, intention: Intention) -> Iterator[Shape]:
        streets, layout, own = self._world.streets, self._layout, self._world.streets.way
        near = dict.fromkeys([*layout.ways_at(own.start), *layout.ways_at(own.end)])
        for way in near:
            yield from self._traffic(way)
            yield from () if self._in_full else self._street(way)
        for road, slowdown in streets.traffic.now.slowdown.items():
            way = layout.way(road)
            yield self._line("closed" if slowdown == CLOSED else "slow", way, -way.lanes * LANE - 1)
        for car in streets.cars.pulled_over:
            yield self._body(car)
        for person in streets.pedestrians.people:
            yield Shape("pedestrian", [self._at(own, person.point_on(own))])
        yield from self._work(intention)
        # Round markers in a row make a body, which shows the heading.
        place, heading = streets.pose_on_map()
        yield Shape("agent", [_point(place + heading * metres) for metres in (0, -1, 1)])

    def _street(self, way: Way) -> Iterator[Shape]:
        layout, buildings = self._layout, self._world.buildings
        yield Shape("junction", [_point(layout.centre(way.end))])
        for lane in range(way.lanes):
            y = way.middle(lane)
            first = _point(layout.centre(way.start) + 1j * y * way.departure)
            last = _point(layout.centre(way.end) + 1j * y * way.arrival)
            yield Shape("lane", [first, *self._line("lane", way, y).points, last])
            yield self._line("marking" if lane else "centre", way, -lane * LANE)
        for along in BEFORE_JUNCTION, way.length - BEFORE_JUNCTION:
            yield self._across("crossing", way, along)
        for one, other in map(buildings.corners, buildings.along(way)):
            ends = one + ALLEY, other - ALLEY
            yield Shape("building", [self._at(way, end - 0.5j * BUILDING_DEPTH) for end in ends])

    def _traffic(self, way: Way) -> Iterator[Shape]:
        """A lane that is out of play shows its timetable."""
        streets = self._world.streets
        if light := streets.signal(way):
            yield self._across(light, way, way.length)
        for index in range(way.lanes):
            lane = streets.cars.lanes.get((way.number, index))
            for car in lane.cars if lane else streets.cars.timetabled(way, index):
                yield self._body(car)

    def _work(self, intention: Intention) -> Iterator[Shape]:
        jobs, door = self._world.jobs, self._world.buildings.on_map
        if isinstance(jobs, Chases):
            for number, car in jobs.suspects.items():
                yield Shape("hazard", [_point(self._pose(car)[0])], str(number))
        else:
            for job in jobs.now():
                yield Shape("target", [_point(door(job.destination))], str(job.number))
                if not job.aboard:
                    yield Shape("item", [_point(door(job.origin))], str(job.number))
        for each in intention.plan:
            if each.road is not None:
                way = self._layout.way(each.road)
                yield self._line("plan", way, way.middle(each.lane))
        stops = [each.building for each in intention.plan if each.building is not None]
        yield Shape("goal", [_point(door(building)) for building in stops[:1]])

    def _pose(self, car: Car) -> Pose:
        if car.along >= 0:
            return self._layout.on_map(car.way, car.point)
        place, direction = car.pose_at(car.way.start)
        return self._layout.centre(car.way.start) + place, direction

    def _body(self, car: Car) -> Shape:
        place, heading = self._pose(car)
        return Shape("car", [_point(place + heading * end * LENGTH / 2) for end in (-1, 1)])

    def _line(self, role: str, way: Way, y: float) -> Shape:
        return Shape(role, [self._at(way, complex(along, y)) for along in (0, way.length)])

    def _across(self, role: str, way: Way, along: float) -> Shape:
        return Shape(role, [self._at(way, complex(along, y)) for y in (0, -way.lanes * LANE)])

    def _at(self, way: Way, point: complex) -> Point:
        return _point(self._layout.on_map(way, point)[0])


def _point(place: complex) -> Point:
    return round(place.real / LANE, 2), round(-place.imag / LANE, 2)
