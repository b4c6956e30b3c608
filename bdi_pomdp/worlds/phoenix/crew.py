"""The bulldozers as they really are: what their work takes and does, and what they see."""

import math
from collections import defaultdict
from dataclasses import dataclass

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.phoenix.beliefs import (
    FLAME_LIFE,
    REFUELLING,
    BulldozerPercept,
    Orders,
    Work,
)
from bdi_pomdp.worlds.phoenix.driving import Driving
from bdi_pomdp.worlds.phoenix.fire import Fire
from bdi_pomdp.worlds.phoenix.settings import PhoenixSettings

# In steps: how long a bulldozer survives in flames, and how long work takes that cannot be done.
ENDURANCE, FALSE_START = 2, 0.1


@dataclass
class Machine:
    cell: int
    fuel: float
    entered: float = 0
    orders: Orders = ()
    lost: bool = False


class Crew:
    """Bulldozers do not block each other, and their work on one cell adds up."""

    def __init__(
        self, fire: Fire, driving: Driving, settings: PhoenixSettings, names: list[str]
    ) -> None:
        self._fire, self._terrain, self._tank = fire, fire.terrain, settings.tank
        self._driving, stations = driving, fire.terrain.stations
        self.machines = {
            name: Machine(stations[at % len(stations)], settings.tank)
            for at, name in enumerate(names)
        }
        self.cut: list[int] = []
        self._worked: dict[int, float] = defaultdict(float)

    def fire_in_sight(self, machine: Machine) -> list[int]:
        return [cell for cell in self._terrain.in_sight(machine.cell) if cell in self._fire.burnt]

    def look(self, machine: Machine) -> BulldozerPercept:
        fire, in_sight = self._fire, self._terrain.in_sight(machine.cell)
        spent = [cell for cell in in_sight if cell in fire.burnt or cell in fire.cleared]
        flames = [cell for cell in spent if self._is_in_flames(cell)]
        bare = [cell for cell in spent if cell not in flames]
        return BulldozerPercept(fire.time, machine.cell, machine.fuel, machine.orders, flames, bare)

    def duration(self, machine: Machine, work: Work) -> float:
        """Cutting stops after a step, so that the bulldozer can look up."""
        terrain, (kind, cell) = self._terrain, work
        if kind == "drive" and (time := dict(self._driving.neighbours(machine.cell)).get(cell)):
            return time
        if kind == "cut" and cell == machine.cell and terrain.cut[cell] < math.inf:
            if cell in self._fire.burnt or cell in self._fire.cleared:
                return FALSE_START
            return min(terrain.cut[cell] - self._worked[cell], 1)
        if kind == "refuel" and cell == machine.cell and not terrain.station_distance[cell]:
            return REFUELLING
        raise InputError(f"a bulldozer in cell {machine.cell} cannot {kind} in cell {cell}")

    def finish(self, machine: Machine, work: Work, duration: float) -> bool:
        """Let the work take effect. False if it has failed."""
        fire, (kind, cell) = self._fire, work
        self.expose(machine)
        if machine.lost:
            return False
        if kind == "refuel":
            machine.fuel = self._tank
            return True
        if duration > machine.fuel:
            machine.fuel = 0
            return False
        machine.fuel -= duration
        if kind == "drive":
            if self._is_in_flames(cell):
                return False
            machine.cell, machine.entered = cell, fire.time
        elif cell in fire.burnt:
            return False
        elif cell not in fire.cleared:
            self._worked[cell] += duration
            if self._worked[cell] >= self._terrain.cut[cell] - 1e-9:
                fire.clear(cell)
                self.cut.append(cell)
        return True

    def expose(self, machine: Machine) -> None:
        """A bulldozer that has stood in flames for too long is lost."""
        if (caught := self._fire.burnt.get(machine.cell)) is not None:
            until = min(self._fire.time, caught + FLAME_LIFE)
            machine.lost |= until - max(caught, machine.entered) > ENDURANCE

    def _is_in_flames(self, cell: int) -> bool:
        return self._fire.time < self._fire.burnt.get(cell, -math.inf) + FLAME_LIFE
