"""What lies where, and what a move does to it. The world has a board, and so do the beliefs."""

import copy
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.worlds.grid import FOUR_MOVES, Cell

MOVES = FOUR_MOVES

# The agent can stand, and a tile can go, wherever the content is below TILE.
EMPTY, HOLE, TILE, OBSTACLE = range(4)


class ScoredHole(NamedTuple):
    born: int
    """The tick at which it appeared."""
    score: int
    """Its worth when it appeared."""
    needs: int
    """The tiles that would fill it now."""

    def worth(self, tick: int, decay: float) -> float:
        return max(self.score - decay * (tick - self.born), 0)


Content = int | ScoredHole


class Board:
    """Cell (x, y) has place (y + 1)·width + x + 1 in `cells`, whose rim is made of obstacles."""

    def __init__(self, grid: int, agent: Cell) -> None:
        self.width = grid + 2
        rim, row = [OBSTACLE] * self.width, [OBSTACLE, *[EMPTY] * grid, OBSTACLE]
        self.cells = bytearray(rim) + bytearray(row) * grid + bytearray(rim)
        self.agent = agent
        self.holes: dict[Cell, ScoredHole] = {}

    @property
    def tiles(self) -> list[Cell]:
        return self._cells_with(TILE)

    @property
    def obstacles(self) -> list[Cell]:
        return self._cells_with(OBSTACLE)

    def _cells_with(self, content: int) -> list[Cell]:
        rows, columns = np.nonzero(self.array().reshape(self.width, -1)[1:-1, 1:-1] == content)
        return list(zip(columns.tolist(), rows.tolist(), strict=True))

    def array(self) -> NDArray[np.uint8]:
        """A view of `cells`, for kernels."""
        return np.frombuffer(self.cells, np.uint8)

    def place(self, cell: Cell) -> int:
        return (cell[1] + 1) * self.width + cell[0] + 1

    def at(self, cell: Cell) -> Content:
        return self.holes.get(cell) or self.cells[self.place(cell)]

    def put(self, cell: Cell, content: Content) -> None:
        if isinstance(content, ScoredHole):
            self.holes[cell], content = content, HOLE
        else:
            self.holes.pop(cell, None)
        self.cells[self.place(cell)] = content

    def move(self, move: Cell) -> bool:
        """Move the agent unless its way is barred. Returns whether it pushed a tile."""
        (x, y), (across, down) = self.agent, move
        ahead = x + across, y + down
        content = self.cells[self.place(ahead)]
        if content == TILE:
            beyond = x + 2 * across, y + 2 * down
            there = self.at(beyond)
            if isinstance(there, ScoredHole):
                self.put(
                    beyond, there._replace(needs=there.needs - 1) if there.needs > 1 else EMPTY
                )
            elif there == EMPTY:
                self.put(beyond, TILE)
            else:
                return False
            self.put(ahead, EMPTY)
        if content != OBSTACLE:
            self.agent = ahead
        return content == TILE

    def after(self, moves: Iterable[Cell]) -> Self:
        """A copy in which these moves have been made and nothing else has changed."""
        later = copy.copy(self)
        later.cells, later.holes = self.cells.copy(), self.holes.copy()
        for move in moves:
            later.move(move)
        return later

    def fills(self, goal: Cell | None, moves: Iterable[Cell]) -> bool:
        """Whether these moves would fill the hole at `goal`, with none of them barred.

        Strategies ask on every cycle, so this follows `move`'s rules without copying the board.
        """
        if goal not in self.holes:
            return False
        cells, width, place = self.cells, self.width, self.place(self.agent)
        changed: dict[int, int] = {}
        needs = {self.place(cell): hole.needs for cell, hole in self.holes.items()}
        for across, down in moves:
            step = down * width + across
            place += step
            content = changed.get(place, cells[place])
            if content == OBSTACLE:
                return False
            if content == TILE:
                beyond = place + step
                if changed.get(beyond, cells[beyond]) >= TILE:
                    return False
                changed[place] = EMPTY
                if needs.get(beyond):
                    needs[beyond] -= 1
                else:
                    changed[beyond] = TILE
        return needs[self.place(goal)] == 0
