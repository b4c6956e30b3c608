"""What the agent believes, and its plans: each is an errand that brings one tile to one cell."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.grid import Cell, manhattan, shifted
from bdi_pomdp.worlds.nasa.settings import NasaSettings

Command = Cell | Literal["grasp", "release"]
GRASP: Command = "grasp"
RELEASE: Command = "release"

# The legs of an errand, and what follows them.
FETCH, CARRY, DONE = "fetch", "carry", "done"


class Errand(NamedTuple):
    tile: Cell | None
    """None if it is in the hand already."""
    cell: Cell

    def __str__(self) -> str:
        return f"the tile {f'at {self.tile}' if self.tile else 'in hand'} for {self.cell}"


class Stage(NamedTuple):
    """How far a plan has got: its leg, and the moves before the grasp or release that ends it."""

    leg: str
    left: int = 0

    @classmethod
    def of(cls, plan: Sequence[Command]) -> "Stage":
        if GRASP in plan:
            return cls(FETCH, plan.index(GRASP))
        return cls(CARRY, len(plan) - 1) if plan else cls(DONE)


class NasaPercept(NamedTuple):
    agent: Cell
    holding: bool
    tiles: frozenset[Cell]


class NasaBeliefs(NamedTuple):
    """The last look, carried forward as if every command since had worked and no wind blown."""

    agent: Cell
    holding: bool
    tiles: frozenset[Cell]
    settings: NasaSettings
    unchecked: int = 0
    """The commands posted since that look."""
    confidence: float = 1.0
    """The chance that none of them failed."""

    def after(self, command: Command) -> "NasaBeliefs":
        agent, holding, tiles, settings, unchecked, confidence = self
        if isinstance(command, tuple):
            to = shifted(agent, command)
            agent = to if min(to) >= 0 and max(to) < settings.grid else agent
            confidence *= 1 - settings.move_failure
        elif command == GRASP and agent in tiles and not holding:
            holding, tiles = True, tiles - {agent}
            confidence *= 1 - settings.grasp_failure
        elif command == RELEASE and holding and agent not in tiles:
            holding, tiles = False, tiles | {agent}
        return NasaBeliefs(agent, holding, tiles, settings, unchecked + 1, confidence)

    def gaps(self) -> list[Cell]:
        """The cells of the goal that lack a tile."""
        return [cell for cell in self.settings.pattern if cell not in self.tiles]

    def fills_gap(self, plan: Iterable[Command]) -> bool:
        """Whether the plan would leave more of the goal built, if nothing failed from now on."""
        then = self
        for command in plan:
            then = then.after(command)
        return then.tiles != self.tiles and len(then.gaps()) < len(self.gaps())

    def shortest_errand(self) -> tuple[Errand | None, float]:
        """The errand with the fewest commands, and their number."""
        agent, gaps = self.agent, self.gaps()
        if not gaps:
            return None, math.inf
        if self.holding:
            moves, cell = _nearest(gaps, agent)
            return Errand(None, cell), moves + 1
        best, fewest = None, math.inf
        loose = self.tiles.difference(self.settings.pattern)
        for fetch, tile in sorted((manhattan(agent, tile), tile) for tile in loose):
            if fetch + 3 >= fewest:
                break
            carry, cell = _nearest(gaps, tile)
            if fetch + carry + 2 < fewest:
                best, fewest = Errand(tile, cell), fetch + carry + 2
        return best, fewest

    def saving(self, plan: Sequence[Command]) -> float:
        """The commands that the shortest errand would save over the plan."""
        return max(len(plan) - self.shortest_errand()[1], 0)

    def is_good(self, plan: Sequence[Command]) -> bool:
        """Whether the plan fills a gap, and no other would sooner, counting the time to make it."""
        return self.fills_gap(plan) and self.saving(plan) <= self.settings.planning_cost


class ErrandPlanner(Planner):
    def __init__(self, settings: NasaSettings) -> None:
        self.settings, self.planning_cost = settings, settings.planning_cost

    def revise(self, beliefs: NasaBeliefs | None, percept: NasaPercept) -> NasaBeliefs:
        return NasaBeliefs(*percept, self.settings)

    def predict(self, beliefs: NasaBeliefs, action: Command | None) -> NasaBeliefs:
        return beliefs if action is None else beliefs.after(action)

    def options(self, beliefs: NasaBeliefs, intention: Intention) -> list[Errand]:
        errand, _ = beliefs.shortest_errand()
        return [errand] if errand else []

    def plan(self, beliefs: NasaBeliefs, goal: Errand) -> list[Command]:
        if goal.tile is None:
            return [*_walk(beliefs.agent, goal.cell), RELEASE]
        return [*_walk(beliefs.agent, goal.tile), GRASP, *_walk(goal.tile, goal.cell), RELEASE]


def _nearest(cells: Iterable[Cell], start: Cell) -> tuple[int, Cell]:
    return min((manhattan(start, cell), cell) for cell in cells)


def _walk(start: Cell, end: Cell) -> list[Cell]:
    """Along the row and then the column. Nothing is ever in the way."""
    across, down = end[0] - start[0], end[1] - start[1]
    return [(1, 0)] * across + [(-1, 0)] * -across + [(0, 1)] * down + [(0, -1)] * -down
