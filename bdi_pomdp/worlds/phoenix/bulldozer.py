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
from bdi_pomdp.worlds.phoenix.driving import Driving
from bdi_pomdp.worlds.phoenix.settings import PhoenixSettings

# Of the boss's `planning_cost`.
PLANNING_SHARE = 0.1
# In steps. The route to another fire is left for when it is needed, since orders may change.
LONG_DRIVE = 6


class Bulldozer(Planner):
    def __init__(self, driving: Driving, settings: PhoenixSettings) -> None:
        self._driving, self._terrain = driving, driving.terrain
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
        if not beliefs.fuel and self._terrain.station_distance[beliefs.cell]:
            return []
        wanted = {
            "flee": beliefs.cell in beliefs.flames,
            "cut line": not beliefs.spent.issuperset(beliefs.orders),
            "refuel": beliefs.fuel < self._tank / 2 and self._terrain.is_supplied(beliefs.cell),
        }
        return [Task(kind, beliefs.orders) for kind, applies in wanted.items() if applies]

    def sound(self, beliefs: BulldozerBeliefs, goal: Task, plan: Sequence[Work]) -> bool:
        return goal == self._task and not is_blocked(beliefs, plan)

    def plan(self, beliefs: BulldozerBeliefs, goal: Task) -> list[Work]:
        """Where there is no way round the flames, the plan ends before them."""
        self._task = goal
        if goal.kind == "flee":
            return self._escape(beliefs)
        refuels = goal.kind == "refuel"
        works = self._refuelling(beliefs, beliefs.cell) if refuels else self._cutting(beliefs)
        return list(takewhile(lambda work: work.cell not in beliefs.flames, works))

    def _escape(self, beliefs: BulldozerBeliefs) -> list[Work]:
        """To a neighbour that is not in flames, and if possible to one that cannot be."""
        ways = [
            (cell in beliefs.flames, cell not in beliefs.spent, time, cell)
            for cell, time in self._driving.neighbours(beliefs.cell)
        ]
        return [Work("drive", way[-1]) for way in sorted(ways)[:1] if not way[0]]

    def _refuelling(self, beliefs: BulldozerBeliefs, start: int) -> Iterator[Work]:
        if route := self._driving.route(start, None, beliefs.flames):
            yield from (Work("drive", cell) for cell in route.nodes[1:])
            yield Work("refuel", route.nodes[-1])

    def _cutting(self, beliefs: BulldozerBeliefs) -> Iterator[Work]:
        """Its cells in order, and then to a station if the fuel will not do for them all."""
        driving, terrain, here, fuel = self._driving, self._terrain, beliefs.cell, beliefs.fuel
        for count, target in enumerate(c for c in beliefs.orders if c not in beliefs.spent):
            if count and driving.rough_time(here, target) > LONG_DRIVE:
                return
            if not (route := driving.route(here, target, beliefs.flames)):
                continue
            left = fuel - route.cost - terrain.cut[target]
            # With a full tank it goes in any case, since a station has no more to give.
            if left < driving.reserve(target) and fuel < self._tank and terrain.is_supplied(here):
                yield from self._refuelling(beliefs, here)
                return
            yield from (Work("drive", cell) for cell in route.nodes[1:])
            yield from [Work("cut", target)] * math.ceil(terrain.cut[target])
            here, fuel = target, left


def is_blocked(beliefs: BulldozerBeliefs, plan: Sequence[Work]) -> bool:
    """Whether the bulldozer is in flames, or its plan leads into them."""
    flames = beliefs.flames
    return bool(flames) and (beliefs.cell in flames or any(work.cell in flames for work in plan))
