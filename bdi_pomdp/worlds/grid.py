"""Cells, moves and distances on a rectangular grid. x grows to the right and y downwards."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

Cell = tuple[int, int]

FOUR_MOVES: tuple[Cell, ...] = ((1, 0), (0, 1), (-1, 0), (0, -1))
EIGHT_MOVES: tuple[Cell, ...] = (
    *((1, 0), (1, 1), (0, 1), (-1, 1)),
    *((-1, 0), (-1, -1), (0, -1), (1, -1)),
)


class Grid(NamedTuple):
    width: int
    height: int

    def holds(self, cell: Cell) -> bool:
        return 0 <= cell[0] < self.width and 0 <= cell[1] < self.height

    def neighbours(self, cell: Cell, moves: Iterable[Cell] = FOUR_MOVES) -> Iterator[Cell]:
        (x, y), (width, height) = cell, self
        for across, down in moves:
            if 0 <= x + across < width and 0 <= y + down < height:
                yield x + across, y + down


def shifted(cell: Cell, move: Cell) -> Cell:
    return cell[0] + move[0], cell[1] + move[1]


def manhattan(first: Cell, second: Cell) -> int:
    """The length of the shortest route of `FOUR_MOVES` on an empty grid."""
    return abs(first[0] - second[0]) + abs(first[1] - second[1])


def chebyshev(first: Cell, second: Cell) -> int:
    """The length of the shortest route of `EIGHT_MOVES` on an empty grid."""
    return max(abs(first[0] - second[0]), abs(first[1] - second[1]))


def moves_along(route: Sequence[Cell]) -> list[Cell]:
    return [(x - from_x, y - from_y) for (from_x, from_y), (x, y) in pairwise(route)]
