"""What a replay shows of MICE."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.reports.scene import Shape, grid_lines, trace
from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs
from bdi_pomdp.worlds.mice.kinds import STILL
from bdi_pomdp.worlds.mice.planner import destination

if TYPE_CHECKING:
    from bdi_pomdp.worlds.mice.world import Mice

# A load on its carrier's cell is drawn so far off centre, or the carrier would hide it.
ASIDE = 0.35


class MiceScene:
    divisible_waits = True

    def __init__(self, world: "Mice") -> None:
        self._world, self._board = world, world.board
        self._numbers = {member: str(number) for number, member in enumerate(world.members)}
        team = {agent.kind.name for agent in world.team.values()}
        others = [kind for kind in world.board.kinds.values() if kind.name not in team]
        self.legend = {
            kind.role: " or ".join(each.name for each in others if each.role == kind.role)
            for kind in others
        } | {"belief": f"{world.scenario.target} that it remembers or was told of"}

    def backdrop(self) -> Iterator[Shape]:
        yield from grid_lines(*self._board.grid)
        for kind in self._board.kinds.values():
            if kind.fixed:
                yield Shape(kind.role, [agent.cell for agent in self._board.agents(kind.name)])

    def frame(self, beliefs: object, intention: Intention) -> Iterator[Shape]:
        for agent in self._board.present.values():
            (x, y), carrier = agent.cell, agent.carrier
            aside = ASIDE if carrier and carrier.cell == agent.cell else 0
            if not agent.kind.fixed and agent.name not in self._numbers:
                yield Shape(agent.kind.role, [(x + aside, y - aside)])
            if carrier and not aside:
                yield Shape("link", [carrier.cell, agent.cell])

    def member_frame(
        self, member: str, beliefs: MiceBeliefs | None, intention: Intention
    ) -> Iterator[Shape]:
        if (agent := self._board.present.get(member)) is None:
            return
        yield Shape("agent", [agent.cell], self._numbers[member])
        reach, edge = agent.kind.sight + 0.5, self._board.grid.width - 0.5
        (left, right), (top, bottom) = (
            (max(place - reach, -0.5), min(place + reach, edge)) for place in agent.cell
        )
        corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
        yield Shape("sight", [*corners, corners[0]])
        if intention.plan:
            moves = [command.move for command in intention.plan if command.move != STILL]
            end = destination(intention.goal)
            # A move is made when it begins, but is shown in the plan for as long as it takes.
            if trace(agent.cell, moves[1:])[-1] == end:
                moves = moves[1:]
            yield Shape("plan", trace(agent.cell, moves))
            yield Shape("goal", [end])
        if beliefs is not None:
            targets = beliefs.known(self._world.scenario.target)
            yield Shape("belief", [each.cell for each in targets if each.time < beliefs.me.time])
