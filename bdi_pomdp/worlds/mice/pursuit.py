"""Pursuit: pursuers surround evaders, and share out the sides by message."""

from collections.abc import Iterator

from bdi_pomdp.worlds.grid import FOUR_MOVES, Cell, manhattan, shifted
from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs
from bdi_pomdp.worlds.mice.board import Agent, Board
from bdi_pomdp.worlds.mice.kinds import STILL, Command, Kind, Sighting
from bdi_pomdp.worlds.mice.scenario import Goal, Scenario

SOLID = "pursuer", "evader", "wall"
# A pursuer that reaches its side guards it for four turns.
GUARD = (Command(),) * 4
# One for whom walls leave no side waits at a corner, in case the evader breaks out.
HUNTERS, CORNERS = 4, ((1, 1), (-1, 1), (-1, -1), (1, -1))
# It walks so many steps further for a side than for a corner, and for an evader with a side fewer.
STEPS_IN_RESERVE, STEPS_PER_SIDE = 8, 8


class Pursuit(Scenario):
    kinds = (
        Kind("pursuer", 4, speed=1, sight=6, blocks=SOLID, message_range=12),
        Kind(
            "evader",
            8,
            speed=1 / 8,
            life=(120, 240),
            sight=3,
            senses="pursuer",
            blocks=SOLID,
            role="hazard",
        ),
        Kind("wall", 32, fixed=True, opaque=True, role="obstacle"),
    )
    team, target = "pursuer", "evader"

    def interact(self, board: Board) -> None:
        """An evader that cannot move is caught by the pursuers beside it."""
        caught = [
            (evader, captors)
            for evader in board.agents("evader")
            if not any(board.is_open(cell, "evader") for cell in board.grid.neighbours(evader.cell))
            and (captors := _beside(board, evader))
        ]
        for evader, captors in caught:
            board.remove(evader)
            board.credit(captors)

    def behave(self, board: Board, agent: Agent) -> Command:
        """Keep as far as can be from the nearest pursuer in sight, or wander if there is none."""
        threats = [each.cell for each in board.sense(agent).seen]

        def safety(move: Cell) -> int:
            return min((manhattan(shifted(agent.cell, move), each) for each in threats), default=0)

        moves = [move for move in FOUR_MOVES if board.is_open(shifted(agent.cell, move), "evader")]
        if threats or not moves:
            moves.append(STILL)
        best = max(map(safety, moves))
        moves = [move for move in moves if safety(move) == best]
        return Command(moves[int(len(moves) * board.chance(agent))])

    def goals(self, beliefs: MiceBeliefs) -> Iterator[Goal]:
        """The places round the team's evader, or round any evader if no hunt has room.

        All who have heard the same claims choose the same hunt: the one with the most hunters,
        and then by name. By distance, two pairs would each wait for the other to come and help.
        """
        hunts, unclaimed = [], []
        for evader in beliefs.known("evader"):
            hunters = beliefs.claimants(evader)
            if not hunters:
                unclaimed.append(evader)
            elif len(hunters) < HUNTERS or beliefs.me.name in hunters[:HUNTERS]:
                hunts.append((-len(hunters), evader))
        if hunts:
            _, evader = min(hunts)
            yield from (Goal(evader, side, GUARD) for side in FOUR_MOVES)
            yield from (Goal(evader, corner, GUARD, STEPS_IN_RESERVE) for corner in CORNERS)
            return
        for evader in unclaimed:
            sides = _open_sides(beliefs, evader)
            yield from (Goal(evader, side, GUARD, STEPS_PER_SIDE * len(sides)) for side in sides)


def _open_sides(beliefs: MiceBeliefs, evader: Sighting) -> list[Cell]:
    return [side for side in FOUR_MOVES if beliefs.is_open(shifted(evader.cell, side), "evader")]


def _beside(board: Board, evader: Agent) -> list[Agent]:
    cells = board.grid.neighbours(evader.cell)
    return [pursuer for cell in cells for pursuer in board.at(cell, "pursuer")]
