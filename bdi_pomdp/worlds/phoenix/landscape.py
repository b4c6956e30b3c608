"""A generated map: hills, patches of cover, roads, rivers and hamlets, alike at any size."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from bdi_pomdp.worlds.phoenix.layers import BRUSH, FOREST, GRASS, ROCK, WATER, Layers

# In metres.
HILL_WIDTH, HILL_HEIGHT, PATCH_WIDTH = 600, 60, 300
ROAD_SPACING, RIVER_SPACING, MEANDER = 3200, 6400, 200
SHARES = {WATER: 0.01, GRASS: 0.25, BRUSH: 0.35, FOREST: 0.37, ROCK: 0.02}
SETTLED_SHARE = 0.08


def generate(side: int, cell_size: float, seed: int) -> Layers:
    random = np.random.default_rng(seed)

    def noise(metres: float, *shape: int) -> NDArray[np.float64]:
        smooth = gaussian_filter(random.standard_normal(shape), metres / cell_size)
        return np.asarray((smooth - smooth.mean()) / smooth.std())

    def winding_lines(spacing: float, offset: float) -> NDArray[np.bool_]:
        """Lines from north to south, whose cells join side by side, so that nothing slips by."""
        lines, count = np.zeros((side, side), bool), round(side * cell_size / spacing)
        for number in range(count):
            course = (number + offset) * side / count + noise(400, side) * MEANDER / cell_size
            columns = course.astype(int).clip(0, side - 1)
            for y in range(side):
                ends = columns[max(y - 1, 0) : y + 1]
                lines[y, ends.min() : ends.max() + 1] = True
        return lines

    hills = noise(HILL_WIDTH, side, side)
    # Lakes and grass tend to lie low, and forest and rock high.
    ranks = noise(PATCH_WIDTH, side, side) + hills / 2
    bounds = np.quantile(ranks, np.cumsum(list(SHARES.values()))[:-1])
    cover = np.array(list(SHARES), np.uint8)[np.digitize(ranks, bounds)]
    down, across = winding_lines(ROAD_SPACING, 0.5), winding_lines(ROAD_SPACING, 0.5).T
    rivers = winding_lines(RIVER_SPACING, 0.88)
    roads = down | across
    by_road = gaussian_filter(roads.astype(float), 100 / cell_size) > 0.1
    settled = noise(150, side, side)
    buildings = by_road & (settled > np.quantile(settled, 1 - SETTLED_SHARE))
    buildings &= ~roads & ~rivers & (cover != WATER)
    density = (cell_size / 100) ** 2
    counts = random.poisson(buildings * density).astype(float)
    # A crossing may cover several cells. Its station is at the first.
    crossings = down & across
    stations = crossings & ~np.roll(crossings, 1, 0) & ~np.roll(crossings, 1, 1)
    return Layers(cover, 2000 + HILL_HEIGHT * hills, roads, rivers, counts, stations)
