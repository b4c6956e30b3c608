"""What a replay shows of the classic Tileworld."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Shape, grid_lines, trace

if TYPE_CHECKING:
    from bdi_pomdp.worlds.classic.world import ClassicTileworld


class ClassicScene:
    legend: ClassVar = {"target": "hole, with its worth", "item": "tile"}
    divisible_waits = True

    def __init__(self, world: "ClassicTileworld") -> None:
        self._world = world

    def backdrop(self) -> list[Shape]:
        return grid_lines(self._world.settings.grid, self._world.settings.grid)

    def frame(self, beliefs: object, intention: Intention) -> Iterator[Shape]:
        world, board = self._world, self._world.board
        yield Shape("obstacle", board.obstacles)
        yield Shape("item", board.tiles)
        for cell, hole in board.holes.items():
            yield Shape("target", [cell], f"{hole.worth(world.tick, world.settings.decay):.0f}")
        if intention.plan:
            yield Shape("plan", trace(board.agent, intention.plan))
            if intention.goal is not None:
                yield Shape("goal", [intention.goal])
        yield Shape("agent", [board.agent])
