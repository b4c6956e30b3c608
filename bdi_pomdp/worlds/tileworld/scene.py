"""What a replay shows of Tileworld."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Shape, grid_lines, trace
from bdi_pomdp.worlds.tileworld.planner import Beliefs

if TYPE_CHECKING:
    from bdi_pomdp.worlds.tileworld.world import Tileworld


class TileworldScene:
    legend: ClassVar = {"target": "hole", "belief": "hole believed in, but not there"}
    divisible_waits = True

    def __init__(self, world: "Tileworld") -> None:
        self._world = world

    def backdrop(self) -> list[Shape]:
        return grid_lines(self._world.settings.grid, self._world.settings.grid)

    def frame(self, beliefs: Beliefs | None, intention: Intention) -> Iterator[Shape]:
        world = self._world
        holes = {hole.cell for hole in world.holes}
        yield Shape("target", sorted(holes))
        if beliefs is not None:
            believed = {hole.cell for hole in beliefs.holes}
            yield Shape("belief", sorted(believed - holes - {world.agent}))
        if world.settings.sight < world.settings.grid - 1:
            (x, y), reach = world.agent, world.settings.sight + 0.5
            signs = (-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)
            yield Shape("sight", [(x + across * reach, y + down * reach) for across, down in signs])
        if intention.plan:
            yield Shape("plan", trace(world.agent, intention.plan))
            yield Shape("goal", [intention.goal])
        yield Shape("agent", [world.agent])
