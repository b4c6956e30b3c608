"""The eight symmetries of a square grid, which let a table keep an eighth of its states."""

import numpy as np


class SquareSymmetry:
    """Cells are numbered x·grid + y, and "none", which every symmetry leaves alone, is grid².

    Symmetry t mirrors x if t & 1, then mirrors y if t & 2, then swaps x and y if t & 4.
    A cell is kept if no image of it has a lower number.
    """

    def __init__(self, grid: int) -> None:
        x, y = np.divmod(np.arange(grid * grid), grid)
        self.images = np.full((8, grid * grid + 1), grid * grid, np.int32)
        for t in range(8):
            u = grid - 1 - x if t & 1 else x
            v = grid - 1 - y if t & 2 else y
            self.images[t, :-1] = v * grid + u if t & 4 else u * grid + v
        # For each cell, the first symmetry that takes it to a kept cell, and that cell's rank.
        self.turns = self.images.argmin(axis=0).astype(np.int32)
        self.kept, ranks = np.unique(self.images.min(axis=0), return_inverse=True)
        self.ranks = ranks.astype(np.int32)

    @staticmethod
    def count_kept(grid: int) -> int:
        """How many cells are kept, not counting "none"."""
        half = (grid + 1) // 2
        return half * (half + 1) // 2
