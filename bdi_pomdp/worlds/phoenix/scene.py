"""What a replay shows of Phoenix."""

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Point, Shape
from bdi_pomdp.worlds.phoenix.beliefs import FLAME_LIFE, Beliefs, BossBeliefs
from bdi_pomdp.worlds.phoenix.layers import BRUSH, FOREST, GRASS, ROCK, WATER

if TYPE_CHECKING:
    from bdi_pomdp.worlds.phoenix.world import Phoenix

ROLES = {GRASS: "grass", BRUSH: "brush", FOREST: "forest", WATER: "water", ROCK: "obstacle"}


class PhoenixScene:
    divisible_waits = True

    def __init__(self, world: "Phoenix") -> None:
        self._world, self._terrain = world, world.terrain
        self.legend = {
            "agent": "bulldozer",
            "pavement": "road",
            "obstacle": "rock",
            "cleared": "fire line",
            "item": "building",
            "other": "watchtower",
            "target": "station",
            "hazard": "line ordered",
            "belief": "fire believed in",
            "link": "wind",
            "plan": "route",
        }

    def backdrop(self) -> Iterator[Shape]:
        layers = self._terrain.layers
        cover = np.where(layers.rivers, WATER, layers.cover)
        for code, role in ROLES.items():
            yield Shape(role, _where((cover == code) & ~layers.roads))
        yield Shape("pavement", _where(layers.roads))
        yield Shape("item", _where(layers.buildings > 0))
        yield Shape("other", self._places(self._terrain.towers))
        yield Shape("target", self._places(self._terrain.stations))

    def frame(self, beliefs: Beliefs | None, intention: Intention) -> Iterator[Shape]:
        fire, machines = self._world.fire, self._world.crew.machines.values()
        flames = {cell for cell, caught in fire.burnt.items() if fire.time < caught + FLAME_LIFE}
        yield Shape("burnt", self._places(fire.burnt.keys() - flames))
        yield Shape("fire", self._places(flames))
        yield Shape("cleared", self._places(fire.cleared))
        ordered = {cell for machine in machines for cell in machine.orders}
        yield Shape("hazard", self._places(ordered - fire.cleared.keys() - fire.burnt.keys()))
        yield Shape("link", self._wind_arrow())

    def member_frame(
        self, member: str, beliefs: Beliefs | None, intention: Intention
    ) -> Iterator[Shape]:
        """The boss has no place on the map."""
        if isinstance(beliefs, BossBeliefs):
            yield Shape("belief", self._places(beliefs.front))
        elif (machine := self._world.crew.machines.get(member)) and not machine.lost:
            here = self._terrain.place(machine.cell)
            yield Shape("agent", [here], member.rpartition("_")[2])
            if route := [work.cell for work in intention.plan if work.kind == "drive"]:
                yield Shape("plan", [here, *map(self._terrain.place, route)])
            yield Shape("belief", self._places(beliefs.flames if beliefs else ()))

    def _wind_arrow(self) -> list[Point]:
        """In the north-west corner, and longer in a stronger wind."""
        weather, size = (
            self._world.fire.weather,
            min(self._terrain.width, self._terrain.height) / 12,
        )
        bearing = math.radians(weather.wind_from)
        half = complex(-math.sin(bearing), math.cos(bearing)) * min(weather.wind_speed / 20, 1)
        corners = (1 + 1j + half * part for part in (-1, 1, 0.5 + 0.3j, 1, 0.5 - 0.3j))
        return [(round(size * each.real, 2), round(size * each.imag, 2)) for each in corners]

    def _places(self, cells: Iterable[int]) -> list[Point]:
        return [self._terrain.place(cell) for cell in sorted(cells)]


def _where(layer: NDArray[np.bool_]) -> list[Point]:
    return [(x, y) for y, x in np.argwhere(layer).tolist()]
