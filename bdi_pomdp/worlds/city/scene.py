"""What a replay shows of the city."""

from collections.abc import Container, Iterable, Iterator
from statistics import median
from typing import TYPE_CHECKING

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Point, Shape
from bdi_pomdp.worlds.city.beliefs import CityBeliefs, Stop
from bdi_pomdp.worlds.city.traffic import CLOSED, Incident

if TYPE_CHECKING:
    from bdi_pomdp.worlds.city.world import City

MARKERS_PER_BLOCK = 2


class CityScene:
    divisible_waits = True

    def __init__(self, world: "City") -> None:
        self._world, roads = world, world.roads
        unit = (median(roads.length) or 1) / MARKERS_PER_BLOCK
        self._points = [(round(x / unit, 2), round(-y / unit, 2)) for x, y in roads.places]
        self.legend = {
            "agent": "vehicle",
            "item": "pick-up",
            "target": "drop-off",
            "goal": "next stop",
            "slow": "jam",
            "closed": "closure",
            "hazard": "closure not yet known",
            "belief": "closure believed in, but over",
        }

    def backdrop(self) -> list[Shape]:
        return self._streets("road", range(len(self._world.roads.end)))

    def frame(self, beliefs: CityBeliefs | None, intention: Intention) -> Iterator[Shape]:
        world, points = self._world, self._points
        incidents = world.traffic.now.incidents
        for incident in incidents.values():
            role = "closed" if incident.slowdown == CLOSED else "slow"
            yield from self._streets(role, incident.roads)
        if beliefs is not None:
            believed = beliefs.traffic.incidents
            yield Shape("hazard", self._closures(incidents, but=believed))
            yield Shape("belief", self._closures(believed, but=incidents))
        if intention.plan:
            ends = (world.roads.end[road] for road in intention.plan if not isinstance(road, Stop))
            yield Shape("plan", [points[junction] for junction in (world.junction, *ends)])
        for job in world.jobs:
            yield Shape("target", [points[job.destination]], str(job.number))
            if not job.aboard:
                yield Shape("item", [points[job.origin]], str(job.number))
        if stop := next((each for each in intention.plan if isinstance(each, Stop)), None):
            yield Shape("goal", [points[stop.junction]])
        yield Shape("agent", [points[world.junction]])

    def _streets(self, role: str, numbers: Iterable[int]) -> list[Shape]:
        """A line for each street, whichever ways it runs."""
        roads = self._world.roads
        pairs = {tuple(sorted((roads.start[road], roads.end[road]))) for road in numbers}
        return [Shape(role, [self._points[end] for end in pair]) for pair in sorted(pairs)]

    def _closures(self, incidents: dict[int, Incident], but: Container[int]) -> list[Point]:
        closed = (each for each in incidents.values() if each.slowdown == CLOSED)
        return [self._middle(each.roads[0]) for each in closed if each.number not in but]

    def _middle(self, road: int) -> Point:
        roads = self._world.roads
        (x, y), (far_x, far_y) = self._points[roads.start[road]], self._points[roads.end[road]]
        return (x + far_x) / 2, (y + far_y) / 2
