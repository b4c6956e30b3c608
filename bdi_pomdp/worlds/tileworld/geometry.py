"""Distances and routes on a grid with eight moves. Kernels compile the scalar functions as is."""

import functools

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.worlds.grid import EIGHT_MOVES, Cell, chebyshev

MOVES, distance = EIGHT_MOVES, chebyshev


def first_move(start: Cell, goal: Cell) -> Cell:
    """The first move of the route, which goes straight and then diagonally; (0, 0) at the goal."""
    across, down = goal[0] - start[0], goal[1] - start[1]
    x = 0 if abs(across) < abs(down) else int(across > 0) - int(across < 0)
    y = 0 if abs(down) < abs(across) else int(down > 0) - int(down < 0)
    return x, y


def moved(cell: Cell, move: Cell, grid: int) -> Cell:
    """Where a move ends. The edge cancels the whole of it."""
    x, y = cell[0] + move[0], cell[1] + move[1]
    return (x, y) if 0 <= x < grid and 0 <= y < grid else cell


def slipped(move: Cell, chance: float) -> Cell:
    """One of the seven other moves, picked by a number in [0, 1)."""
    meant = 0
    while MOVES[meant] != move:
        meant += 1
    return MOVES[(meant + 1 + int(chance * 7)) % 8]


def route(start: Cell, goal: Cell) -> list[Cell]:
    """The moves from one cell to another."""
    across, down = goal[0] - start[0], goal[1] - start[1]
    diagonal = (across > 0) - (across < 0), (down > 0) - (down < 0)
    straight, slanted = abs(abs(across) - abs(down)), min(abs(across), abs(down))
    return [first_move(start, goal)] * straight + [diagonal] * slanted


def on_route(start: Cell, goal: Cell, cell: Cell) -> bool:
    """Whether the route passes the cell. Counted back from the goal, it is diagonal at first."""
    back, across, down = distance(cell, goal), goal[0] - start[0], goal[1] - start[1]
    x, y = goal[0] - max(-back, min(back, across)), goal[1] - max(-back, min(back, down))
    return cell[0] == x and cell[1] == y


def shared_view(first: Cell, second: Cell, sight: int, grid: int) -> float:
    """The share of the grid that is in sight from both cells."""
    cells = 1
    for one, other in ((first[0], second[0]), (first[1], second[1])):
        low, high = max(max(one, other) - sight, 0), min(min(one, other) + sight, grid - 1)
        cells *= max(high - low + 1, 0)
    return cells / grid**2


def window_widths(grid: int) -> NDArray[np.int64]:
    """[x, r]: how many columns lie within r of column x."""
    x, radius = np.ogrid[:grid, :grid]
    return np.minimum(x + radius, grid - 1) - np.maximum(x - radius, 0) + 1


@functools.lru_cache(maxsize=4)
def mean_distances(grid: int) -> NDArray[np.float64]:
    """[x, y]: the mean distance to all cells, as the sum over r of the share beyond r."""
    widths = window_widths(grid).astype(float)
    return (grid**3 - widths @ widths.T) / grid**2
