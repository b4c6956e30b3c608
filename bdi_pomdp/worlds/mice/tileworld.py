"""A Tileworld in which carriers compete for holes. Tiles and holes are agents that never act."""

from collections.abc import Iterator

from bdi_pomdp.worlds.grid import manhattan
from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs
from bdi_pomdp.worlds.mice.board import Board
from bdi_pomdp.worlds.mice.kinds import Command, Kind
from bdi_pomdp.worlds.mice.scenario import Goal, Scenario

# A carrier walks so many steps further to avoid a race that it would lose.
STEPS_PER_RACE = 10


class TileRace(Scenario):
    kinds = (
        Kind("carrier", 4, speed=1, sight=6, blocks=("carrier", "wall"), carries="tile"),
        Kind("hole", 12, life=(40, 120), role="target"),
        Kind("tile", 24, life=(120, 360), blocks=("tile", "wall"), role="item"),
        Kind("wall", 32, fixed=True, opaque=True, role="obstacle"),
    )
    team, target = "carrier", "hole"

    def interact(self, board: Board) -> None:
        """A tile that is let go on a hole fills it, to the credit of the carrier there."""
        for hole in board.agents("hole"):
            for tile in board.at(hole.cell, "tile"):
                if not tile.carrier:
                    board.remove(tile)
                    board.remove(hole)
                    board.credit(board.at(hole.cell, "carrier"))

    def goals(self, beliefs: MiceBeliefs) -> Iterator[Goal]:
        """With a tile, a hole to drop it in. Without, a free tile, best one near a hole."""
        holes, tiles = beliefs.known("hole"), beliefs.known("tile")
        if not beliefs.load:
            for tile in tiles:
                if not tile.carrier:
                    onward = min((manhattan(tile.cell, hole.cell) for hole in holes), default=0)
                    yield Goal(tile, finish=[Command(link=tile.name)], penalty=onward)
            return
        here, drop = beliefs.me.cell, [Command(unlink=beliefs.load[0].name)]
        rivals = [tile.cell for tile in tiles if tile.carrier and tile.time == beliefs.me.time]
        for hole in holes:
            distance = manhattan(here, hole.cell)
            is_outrun = any(manhattan(rival, hole.cell) < distance for rival in rivals)
            yield Goal(hole, finish=drop, penalty=STEPS_PER_RACE * is_outrun)
