import math

import pytest

from bdi_pomdp.worlds.classic.board import OBSTACLE, TILE, ScoredHole
from bdi_pomdp.worlds.classic.world import ClassicTileworld


class Staged(ClassicTileworld):
    """A world that holds only what a picture shows; cells outside the picture are obstacles.

    A is the agent, T a tile, # an obstacle, and a digit a hole that needs so many tiles.
    """

    def __init__(self, picture, scores=(), **settings):
        self.rows, self.scores = picture.split(), scores
        grid = max(3, len(self.rows), *map(len, self.rows))
        still = {"tile_density": 0, "obstacle_density": 0, "gestation": 10**9, "dynamism": 1}
        super().__init__(**{"grid": grid, "ticks": 100, **still, **settings})

    def reset(self, seed):
        super().reset(seed)
        grid, scores = self.settings.grid, iter(self.scores)
        for y, row in enumerate([*self.rows, *[""] * grid][:grid]):
            for x, mark in enumerate(row.ljust(grid, "#")):
                if mark == "A":
                    self.board.agent = x, y
                elif mark.isdigit():
                    self.add((x, y), ScoredHole(0, next(scores, 10), int(mark)), math.inf)
                elif mark != ".":
                    self.add((x, y), {"T": TILE, "#": OBSTACLE}[mark], math.inf)


@pytest.fixture(scope="session")
def staged():
    return Staged
