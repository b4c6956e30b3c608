"""What a replay shows of Truckworld."""

import math
from collections.abc import Iterator
from statistics import median
from typing import TYPE_CHECKING

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Point, Shape
from bdi_pomdp.worlds.truckworld.beliefs import TruckBeliefs
from bdi_pomdp.worlds.truckworld.maps import Road
from bdi_pomdp.worlds.truckworld.things import Bomb
from bdi_pomdp.worlds.truckworld.truck import Truck

if TYPE_CHECKING:
    from bdi_pomdp.worlds.truckworld.world import Truckworld

MARKERS_PER_ROAD, MARGIN = 5, 1.5
CLOUD = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]


class TruckScene:
    divisible_waits = True

    def __init__(self, world: "Truckworld") -> None:
        self._world, points = world, world.map.points()
        self._roads = sorted({road for out in world.map.roads.values() for road in out.values()})
        lengths = [math.dist(*(points[end] for end in road.ends)) for road in self._roads]
        unit = (median(lengths) or 1) / MARKERS_PER_ROAD
        self._points = {name: (x / unit, -y / unit) for name, (x, y) in points.items()}
        self.legend = {
            "agent": "truck (c: chains on, !: stranded)",
            "teammate": "other truck",
            "obstacle": "place",
            "road": "paved road",
            "slow": "dirt road",
            "closed": "mud",
            "belief": "mud believed in",
            "water": "storm",
            "item": "crate",
            "target": "its destination",
            "hazard": "bomb",
        }

    def backdrop(self) -> Iterator[Shape]:
        for road in self._roads:
            yield self._line("slow" if road.dirt else "road", road)
        for name, point in self._points.items():
            yield Shape("obstacle", [point], name[:2])
        # A line of one point draws nothing, but leaves room for the storms and crates at the edge.
        xs, ys = zip(*self._points.values(), strict=True)
        yield Shape("grid", [(min(xs) - MARGIN, min(ys) - MARGIN)])
        yield Shape("grid", [(max(xs) + MARGIN, max(ys) + MARGIN)])

    def frame(self, beliefs: object, intention: Intention) -> Iterator[Shape]:
        world = self._world
        for road in self._roads:
            if world.weather.is_muddy(road, world.time):
                yield self._line("closed", road)
        for place in self._points:
            yield from self._place(place)

    def member_frame(self, member: str, beliefs: object, intention: Intention) -> Iterator[Shape]:
        truck = self._world.trucks[member]
        if isinstance(beliefs, TruckBeliefs):
            middles = [self._along(*road.ends, 0.5) for road in sorted(beliefs.muddy_roads())]
            yield Shape("belief", middles)
        here = self._position(truck)
        ahead = [action[1] for action in intention.plan if action[0] == "drive"]
        if truck.trip and not truck.stranded and ahead[:1] != [truck.trip.to]:
            ahead.insert(0, truck.trip.to)
        if ahead:
            yield Shape("plan", [here, *(self._points[place] for place in ahead)])
        yield Shape("agent", [here], "!" if truck.stranded else "c" * truck.has_chains_on)

    def _place(self, place: str) -> Iterator[Shape]:
        """Waiting crates stand in a row above it, and those that it awaits below."""
        world, (x, y) = self._world, self._points[place]
        if world.is_raining(place):
            yield Shape("water", [(x + right, y + down) for right, down in CLOUD])
        lying = world.ground[place].things
        if any(isinstance(thing, Bomb) for thing in lying):
            yield Shape("hazard", [(x - 0.9, y)])
        here = {each.name for thing in lying for each in (thing, *thing.inside.things)}
        orders = world.dispatcher.open.values()
        for role, down, crates in (
            ("item", -0.9, [order.crate for order in orders if order.crate in here]),
            ("target", 0.95, [order.crate for order in orders if order.destination == place]),
        ):
            for at, crate in enumerate(crates):
                point = x + 0.8 * (at - (len(crates) - 1) / 2), y + down
                yield Shape(role, [point], crate.split()[-1])

    def _position(self, truck: Truck) -> Point:
        if (trip := truck.trip) is None:
            return self._points[truck.place]
        done = min((self._world.time - trip.begins) / (trip.ends - trip.begins), 1)
        return self._along(truck.place, trip.to, done * trip.share)

    def _along(self, start: str, end: str, share: float) -> Point:
        (x, y), (far_x, far_y) = self._points[start], self._points[end]
        return x + (far_x - x) * share, y + (far_y - y) * share

    def _line(self, role: str, road: Road) -> Shape:
        return Shape(role, [self._points[end] for end in road.ends])
