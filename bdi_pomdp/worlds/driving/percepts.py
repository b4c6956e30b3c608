"""All that can be perceived, as the objects of the paper's table 1, with cars and pedestrians.

Angles are in degrees to the left of the vehicle's heading.
"""

import math
from collections.abc import Iterator

from bdi_pomdp.worlds.city.beliefs import Job
from bdi_pomdp.worlds.driving.jobs import Jobs
from bdi_pomdp.worlds.driving.layout import LANE, Way
from bdi_pomdp.worlds.driving.senses import Me, Senses, degrees

BUILDINGS_IN_SIGHT = 60.0

Perceived = dict[str, str | float | None]


def percepts(senses: Senses, jobs: Jobs, noun: str) -> list[Perceived]:
    """`noun` is the kind of the jobs."""
    me, way = senses.me(), senses.streets.way
    ways = dict.fromkeys([way, *senses.streets.layout.exits(way)])
    return [
        _self(senses, me),
        *_streets(senses, me),
        *_exits(senses, me),
        *_buildings(senses),
        *(line for each in ways for line in _lane_lines(senses, each)),
        *(_job(senses, job, noun, delivered=False) for job in jobs.now()),
        *(_job(senses, job, noun, delivered=True) for job in jobs.ended),
        *_traffic(senses),
    ]


def _self(senses: Senses, me: Me) -> Perceived:
    vehicle, violations = senses.streets.vehicle, senses.streets.violations
    return {
        "kind": "self",
        **me._asdict(),
        "angle": math.degrees(me.angle),
        "wheel_angle": vehicle.wheel_angle,
        "throttle": vehicle.throttle,
        "brake": vehicle.brake,
        "hits": violations["pedestrians_hit"] + violations["collisions"],
    }


def _streets(senses: Senses, me: Me) -> Iterator[Perceived]:
    layout, way = senses.streets.layout, senses.streets.way
    own, names = layout.name(way.number), map(layout.name, layout.junction(way.end).arms)
    others = [name for name in dict.fromkeys(names) if name != own]
    for name in own, *others:
        yield {"kind": "street", "name": name}
    yield {
        "kind": "intersection",
        "id": way.end,
        "street": own,
        "cross": others[0] if others else None,
        "distance": me.to_intersection,
        "signal": senses.signal(),
    }
    yield {"kind": "segment", "id": way.number, "street": own, "distance": me.to_intersection}


def _exits(senses: Senses, me: Me) -> Iterator[Perceived]:
    streets = senses.streets
    for way in streets.layout.exits(streets.way):
        for lane in range(way.lanes):
            opening = senses.opening(me, way.number, lane)
            yield {
                "kind": "segment",
                "id": way.number,
                "street": streets.layout.name(way.number),
                "lane": lane,
                **_polar(opening.mouth),
                "heading": degrees(opening.direction),
                "limit": opening.limit,
                "free": opening.free,
                "clear": opening.clear,
                "closed": streets.is_barred(way),
            }


def _buildings(senses: Senses) -> Iterator[Perceived]:
    layout, buildings = senses.streets.layout, senses.buildings
    for way in layout.ways_at(senses.streets.way.end):
        for building in buildings.along(way):
            one, other = (senses.point(way, corner) for corner in buildings.corners(building))
            if min(abs(one), abs(other)) < BUILDINGS_IN_SIGHT:
                yield {
                    "kind": "building",
                    "id": building,
                    "address": buildings.house_number(building),
                    "street": layout.name(way.number),
                    **_polar(one, "corner1_"),
                    **_polar(other, "corner2_"),
                }


def _lane_lines(senses: Senses, way: Way) -> Iterator[Perceived]:
    """Yellow on the left of the way, and white to the right of each lane."""
    origin = senses.point(way, 0)
    direction = senses.point(way, 1) - origin
    for index in range(way.lanes + 1):
        yield {
            "kind": "lane-line",
            "color": "white" if index else "yellow",
            "distance": (origin / direction).imag - index * LANE,
            "angle": degrees(direction),
            "segment": way.number,
        }


def _job(senses: Senses, job: Job, noun: str, delivered: bool) -> Perceived:
    building = job.destination if job.aboard else job.origin
    way, along = senses.buildings.door(building)
    return {
        "kind": noun,
        "id": job.number,
        "address": senses.buildings.house_number(building),
        "street": senses.streets.layout.name(way.number),
        "delivered": delivered,
        "aboard": job.aboard,
        "due_in": job.deadline - senses.streets.seconds,
        "segment": way.number,
        "along": along,
        **_polar(senses.building(building)),
    }


def _traffic(senses: Senses) -> Iterator[Perceived]:
    streets, vehicle = senses.streets, senses.streets.vehicle
    for car in (car for lane in streets.cars.lanes.values() for car in lane.cars):
        place, direction = streets.pose_of(car)
        yield {
            "kind": "car",
            **_polar((place - vehicle.position) / vehicle.heading),
            "heading": degrees(direction / vehicle.heading),
            "speed": car.speed,
            "segment": car.way.number,
            "lane": car.lane,
        }
    for person in streets.pedestrians.people:
        point = senses.point(streets.way, person.point_on(streets.way))
        yield {"kind": "pedestrian", **_polar(point), "crossing": person.crossing}


def _polar(point: complex, prefix: str = "") -> Perceived:
    return {f"{prefix}distance": abs(point), f"{prefix}angle": degrees(point)}
