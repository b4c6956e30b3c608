"""A bulldozer's planner: it finds its own way to the cells that it is ordered to cut."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.phoenix.beliefs import (
    FLAME_LIFE,
    BulldozerBeliefs,
    BulldozerPercept,
    Task,
    Work,
)
from bdi_pomdp.worlds.phoenix.lines import reserve
from bdi_pomdp.worlds.phoenix.settings import PhoenixSettings
from bdi_pomdp.worlds.phoenix.terrain import Terrain
from bdi_pomdp.worlds.routing import Route

# Of the boss's `planning_cost`.
PLANNING_SHARE = 0.1


class Bulldozer(Planner):
    def __init__(self, terrain: Terrain, settings: PhoenixSettings) -> None:
        self._terrain = terrain
        self.planning_cost = PLANNING_SHARE * settings.planning_cost
        self._tank = settings.tank
        self._task: Task | None = None

    def revise(
        self, beliefs: BulldozerBeliefs | None, percept: BulldozerPercept
    ) -> BulldozerBeliefs:
        time, cell, fuel, orders, flames, bare = percept
        beliefs = beliefs or BulldozerBeliefs(time, cell, fuel, orders)
        beliefs.time, beliefs.cell, beliefs.fuel, beliefs.orders = time, cell, fuel, orders
        beliefs.spent.update(flames, bare)
        if flames or beliefs.flames:
            beliefs.flames = {
                cell: seen
                for cell, seen in beliefs.flames.items()
                if time < seen + FLAME_LIFE and cell not in bare
            } | dict.fromkeys(flames, time)
        return beliefs

    def options(self, beliefs: BulldozerBeliefs, intention: Intention) -> list[Task]:
        """The most urgent first."""
        terrain, cell, tasks = self._terrain, beliefs.cell, []
        if cell in beliefs.flames:
            tasks.append(Task("flee", beliefs.orders))
        target = next(_targets(beliefs), None)
        if target is None:
            thirsty = beliefs.fuel < self._tank / 2
        else:
            trip = math.dist(terrain.place(cell), terrain.place(target)) * terrain.usual_drive
            thirsty = beliefs.fuel < trip + terrain.cut[target] + reserve(terrain, target)
        # One that has just filled up goes to work, however small its tank.
        if thirsty and terrain.is_supplied(cell) and beliefs.fuel < 0.75 * self._tank:
            tasks.append(Task("refuel", beliefs.orders))
        if target is not None:
            tasks.append(Task("cut line", beliefs.orders))
        return tasks

    def sound(self, beliefs: BulldozerBeliefs, goal: Task, plan: Sequence[Work]) -> bool:
        return goal == self._task and not is_blocked(beliefs, plan)

    def plan(self, beliefs: BulldozerBeliefs, goal: Task) -> list[Work]:
        """Where there is no way round the flames, the plan ends before them."""
        self._task = goal
        if goal.kind == "flee":
            return self._escape(beliefs)
        works = self._refuelling(beliefs) if goal.kind == "refuel" else self._cutting(beliefs)
        return list(takewhile(lambda work: work.cell not in beliefs.flames, works))

    def _escape(self, beliefs: BulldozerBeliefs) -> list[Work]:
        """To a neighbour that is not in flames, and if possible to one that cannot be."""
        ways = [
            (cell in beliefs.flames, cell not in beliefs.spent, time, cell)
            for cell, time in self._terrain.drives_from(beliefs.cell)
        ]
        return [Work("drive", way[-1]) for way in sorted(ways)[:1] if not way[0]]

    def _refuelling(self, beliefs: BulldozerBeliefs) -> Iterator[Work]:
        if route := self._route(beliefs, beliefs.cell, None):
            yield from (Work("drive", cell) for cell in route.nodes[1:])
            yield Work("refuel", route.nodes[-1])

    def _cutting(self, beliefs: BulldozerBeliefs) -> Iterator[Work]:
        """As many of its cells as the fuel allows."""
        terrain, here, fuel = self._terrain, beliefs.cell, beliefs.fuel
        for target in _targets(beliefs):
            if route := self._route(beliefs, here, target):
                yield from (Work("drive", cell) for cell in route.nodes[1:])
                yield from [Work("cut", target)] * math.ceil(terrain.cut[target])
                here, fuel = target, fuel - route.cost - terrain.cut[target]
                if fuel < reserve(terrain, target) + terrain.cut[target]:
                    return

    def _route(self, beliefs: BulldozerBeliefs, start: int, goal: int | None) -> Route[int] | None:
        # Flames cost the wait for them to die, so the search is short even if they bar every way.
        flames = beliefs.flames
        return self._terrain.route(start, goal, lambda cell: FLAME_LIFE * (cell in flames))


def is_blocked(beliefs: BulldozerBeliefs, plan: Sequence[Work]) -> bool:
    """Whether the bulldozer is in flames, or its plan leads into them."""
    flames = beliefs.flames
    return bool(flames) and (beliefs.cell in flames or any(work.cell in flames for work in plan))


def _targets(beliefs: BulldozerBeliefs) -> Iterator[int]:
    return (cell for cell in beliefs.orders if cell not in beliefs.spent)
