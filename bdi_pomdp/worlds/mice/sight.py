"""Lines of sight between the centres of cells."""

import functools
from collections.abc import Container

from bdi_pomdp.worlds.grid import Cell


def is_hidden(eye: Cell, cell: Cell, opaque: Container[Cell]) -> bool:
    """Whether something opaque lies between two cells. The answer is the same both ways."""
    x, y = eye
    for dx, dy, other_dx, other_dy in _crossings(cell[0] - x, cell[1] - y):
        if (x + dx, y + dy) in opaque and (x + other_dx, y + other_dy) in opaque:
            return True
    return False


@functools.lru_cache(maxsize=4096)
def _crossings(dx: int, dy: int) -> list[tuple[int, int, int, int]]:
    """For each row or column on the way, the cell nearest the line, twice; or two equally near."""
    length = max(abs(dx), abs(dy))

    def rounded(at: int, half: int) -> Cell:
        return (2 * dx * at + half) // (2 * length), (2 * dy * at + half) // (2 * length)

    return [(*rounded(at, length), *rounded(at, length - 1)) for at in range(1, length)]
