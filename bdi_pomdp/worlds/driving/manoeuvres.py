"""Carrying manoeuvres out, as orders to the stock driver."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.driving.beliefs import Manoeuvre
from bdi_pomdp.worlds.driving.driver import Driver, Order
from bdi_pomdp.worlds.driving.jobs import Chases
from bdi_pomdp.worlds.driving.vehicle import PERIOD

if TYPE_CHECKING:
    from bdi_pomdp.worlds.driving.world import Driving


class Navigator:
    """Tells the driver where to turn and stop, for one trial. Its end cuts anything short."""

    def __init__(self, world: "Driving") -> None:
        self._world, self._streets, self._vehicle = world, world.streets, world.streets.vehicle
        self._driver = Driver(world.settings.vehicle, world.streets.siren)
        self.forced_stops = 0

    def carry_out(self, manoeuvre: Manoeuvre) -> bool:
        """Whether it could be done. If not, the stale plan has brought the vehicle to a stop."""
        self._check(manoeuvre)
        began = self._streets.seconds
        succeeded = self._attempt(manoeuvre) or self._world.done
        if not succeeded:
            self.forced_stops += 1
            self._drive(Order(), until=lambda: not self._vehicle.speed)
        if self._streets.seconds == began:
            self.idle(PERIOD)
        return succeeded

    def idle(self, seconds: float) -> None:
        """With no order, the driver rolls on towards the junction. Once it stands, it stays."""
        streets, end = self._streets, self._streets.seconds + round(seconds, 6)
        self._drive(Order(), until=lambda: streets.seconds >= end or not self._vehicle.speed)
        self._stand(until=lambda: streets.seconds >= end)

    def _check(self, manoeuvre: Manoeuvre) -> None:
        if not isinstance(manoeuvre, Manoeuvre):
            raise InputError(f"act takes a manoeuvre, not {manoeuvre!r:.60}; see control")
        layout, road, lane = self._streets.layout, manoeuvre.road, manoeuvre.lane
        if road is None:
            return
        if road not in range(len(layout.roads.end)) or lane not in range(layout.way(road).lanes):
            raise InputError(f"the map has no road {road!r:.20} with a lane {lane!r:.20}")

    def _attempt(self, manoeuvre: Manoeuvre) -> bool:
        streets, (kind, road, lane, job, building, aboard) = self._streets, manoeuvre
        halt = math.inf if building is None else self._world.buildings.door(building)[1]
        if kind == "pursue":
            road = self._after_suspect(job)
        if kind != "pull up":
            exits = streets.layout.exits(streets.way)
            if not any(way.number == road and not streets.is_closed(way) for way in exits):
                return False
            self._drive(Order(road, lane, halt), until=lambda: streets.inside)
            self._drive(Order(road, lane, halt), until=lambda: not streets.inside)
        if building is not None:
            return self._serve(job, aboard, halt)
        self._drive(Order(), until=self._must_choose)
        return True

    def _serve(self, job: int | None, aboard: bool, door: float) -> bool:
        streets, vehicle, jobs = self._streets, self._vehicle, self._world.jobs
        near = door - 1
        self._drive(Order(halt=door), lambda: not vehicle.speed and vehicle.position.real > near)
        # Other jobs at the same door may be served first.
        end = streets.seconds + len(jobs.open) * streets.settings.work.stop_seconds
        stop = job, aboard
        self._stand(lambda: stop in jobs.served or job not in jobs.open or streets.seconds >= end)
        return stop in jobs.served

    def _must_choose(self) -> bool:
        left = self._streets.way.length - self._vehicle.position.real
        return not self._streets.inside and self._driver.must_choose(self._vehicle.speed, left)

    def _after_suspect(self, job: int | None) -> int | None:
        """The road that the suspect took or, if it is on this one, is indicating."""
        jobs, way = self._world.jobs, self._streets.way
        if not isinstance(jobs, Chases) or job not in jobs.suspects:
            return None
        if (car := jobs.suspects[job]).way is way:
            return self._streets.cars.exit_of(car).number
        return self._streets.layout.towards(way.end, car.way.number)

    def _drive(self, order: Order, until: Callable[[], bool]) -> None:
        world = self._world
        while not (world.done or until()):
            world.advance(self._driver.drive(world.senses, order))

    def _stand(self, until: Callable[[], bool]) -> None:
        while not (self._world.done or until()):
            self._world.advance([("brake", 100)])
