"""What a Tileworld agent believes, and how it deliberates."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance, moved, route
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings


class SeenHole(NamedTuple):
    """A hole as it was reported: where, and how many ticks after it appeared."""

    cell: Cell
    age: int


class Beliefs(NamedTuple):
    """The agent's own cell and the holes of its last look, oldest first."""

    agent: Cell
    holes: tuple[SeenHole, ...]

    def closest(self, goal: Cell | None = None) -> Cell | None:
        """The cell of the closest hole. The goal wins a tie, and then the oldest."""
        best, least = None, 0
        for cell, _ in self.holes:
            steps = distance(self.agent, cell)
            if best is None or steps < least or (steps == least and cell == goal):
                best, least = cell, steps
        return best

    def has_hole_at(self, cell: Cell | None) -> bool:
        return any(hole.cell == cell for hole in self.holes)

    def age_at(self, cell: Cell | None) -> float:
        """The age of the youngest hole on the cell; infinite if there is none."""
        return min((hole.age for hole in self.holes if hole.cell == cell), default=math.inf)


class ClosestHolePlanner(Planner):
    def __init__(self, settings: TileworldSettings) -> None:
        self.planning_cost = settings.planning_cost
        self._grid = settings.grid

    def predict(self, beliefs: Beliefs, action: Cell | None) -> Beliefs:
        """Suppose that the move went as meant and filled what was there."""
        agent = moved(beliefs.agent, action or (0, 0), self._grid)
        return Beliefs(agent, tuple(hole for hole in beliefs.holes if hole.cell != agent))

    def options(self, beliefs: Beliefs, intention: Intention) -> Sequence[SeenHole]:
        return beliefs.holes

    def choose(self, beliefs: Beliefs, options: object, intention: Intention) -> Cell | None:
        return beliefs.closest(intention.goal)

    def plan(self, beliefs: Beliefs, goal: Cell) -> list[Cell]:
        return route(beliefs.agent, goal)
