"""What a replay shows of the NASA Tileworld: the truth, and where the beliefs differ from it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Shape, grid_lines, trace
from bdi_pomdp.worlds.nasa.planner import NasaBeliefs

if TYPE_CHECKING:
    from bdi_pomdp.worlds.nasa.world import NasaTileworld

_GUST_STEPS = 3


class NasaScene:
    legend: ClassVar = {
        "pavement": "cell of the goal",
        "water": "gust",
        "item": "tile",
        "belief": "tile believed there",
        "agent": "agent (■ with a tile)",
        "plan": "queued and planned moves",
    }
    divisible_waits = True

    def __init__(self, world: "NasaTileworld") -> None:
        self._world = world

    def backdrop(self) -> list[Shape]:
        settings = self._world.settings
        return [Shape("pavement", settings.pattern), *grid_lines(settings.grid, settings.grid)]

    def frame(self, beliefs: NasaBeliefs | None, intention: Intention) -> Iterator[Shape]:
        world = self._world
        if (gust := world.last_gust) and world.time - gust.time < _GUST_STEPS:
            yield Shape("water", gust.cells(world.settings.grid))
        yield Shape("item", sorted(world.tiles))
        if beliefs is not None:
            yield Shape("belief", sorted(beliefs.tiles - world.tiles))
        # From the agent's true cell, so that a plan is seen to miss after a move has gone astray.
        if commands := [*(command for _, command in world.queue), *intention.plan]:
            moves = (command for command in commands if isinstance(command, tuple))
            yield Shape("plan", trace(world.agent, moves))
            if intention.goal is not None:
                yield Shape("goal", [intention.goal.cell])
        yield Shape("agent", [world.agent], "■" * world.holding)
