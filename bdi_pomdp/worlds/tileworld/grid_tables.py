"""The grid as look-up tables, for the meta-level models. Cells are numbered x·grid + y."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.policies.symmetry import SquareSymmetry
from bdi_pomdp.worlds.tileworld.geometry import MOVES, first_move, moved

HEADINGS = (*MOVES, (0, 0))
STAY = len(MOVES)


class GridTables(NamedTuple):
    """The number grid² stands for "none", as an intention or as the closest hole."""

    grid: int
    distances: NDArray[np.uint8]
    """[cell, cell or none]. "None" is at distance `grid`, beyond every cell."""
    headings: NDArray[np.uint8]
    """[goal or none, agent]: the route's first move, as an index of HEADINGS."""
    neighbours: NDArray[np.int32]
    """[cell, heading]: where the move ends."""
    intentions: NDArray[np.int32]
    """The intention of each slice of the state space."""
    orders: NDArray[np.int32]
    """[slice]: the agent's cells, nearest to the intention first."""
    slices: NDArray[np.int32]
    """[intention]: its slice."""
    images: NDArray[np.int32]
    """[turn, cell or none]: where a symmetry takes it."""
    turns: NDArray[np.int32]
    """[intention]: the symmetry that takes it to its slice's intention."""


def grid_tables(grid: int, symmetric: bool) -> GridTables:
    cells = grid * grid
    x, y = np.divmod(np.arange(cells, dtype=np.int16), grid)
    across, down = x[:, None] - x, y[:, None] - y
    distances = np.full((cells, cells + 1), grid, np.uint8)
    distances[:, :-1] = np.maximum(abs(across), abs(down))

    offsets = range(1 - grid, grid)
    by_offset = [[HEADINGS.index(first_move((0, 0), (u, v))) for v in offsets] for u in offsets]
    headings = np.full((cells + 1, cells), STAY, np.uint8)
    headings[:-1] = np.array(by_offset, np.uint8)[across + grid - 1, down + grid - 1]
    ends = [[moved(divmod(cell, grid), move, grid) for move in HEADINGS] for cell in range(cells)]
    neighbours = (np.array(ends) @ (grid, 1)).astype(np.int32)

    symmetry = SquareSymmetry(grid)
    intentions, slices, turns = symmetry.kept, symmetry.ranks, symmetry.turns
    if not symmetric:
        intentions = slices = np.arange(cells + 1, dtype=np.int32)
        turns = np.zeros_like(slices)
    orders = np.argsort(distances.T[intentions], kind="stable").astype(np.int32, order="C")
    return GridTables(
        grid, distances, headings, neighbours, intentions, orders, slices, symmetry.images, turns
    )
