"""What a map means for fire and bulldozers, worked out once. Every agent knows it.

A cell is a number, so that the inner loops index flat arrays. The map has a rim that neither burns
nor can be driven on, so that they need not test for its edge. Times are in steps.
"""

import math
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import FOUR_MOVES
from bdi_pomdp.worlds.phoenix.landscape import generate
from bdi_pomdp.worlds.phoenix.layers import COVERS, WATER, Layers, read_layers
from bdi_pomdp.worlds.phoenix.settings import GENERATED, STEP_MINUTES, PhoenixSettings

RIM = 2


class Rates(NamedTuple):
    """Metres an hour, on level ground. `spread` is the fire's, without wind."""

    spread: float
    drive: float
    cut: float


RATES = {
    "grass": Rates(150, 5000, 1500),
    "brush": Rates(90, 4000, 900),
    "forest": Rates(45, 2500, 400),
    "water": Rates(0, 0, 0),
    "rock": Rates(0, 2500, 0),
}
ROAD = Rates(45, 8000, 3000)
# On this gradient a bulldozer works at half its speed.
HALVING_GRADIENT = 0.5


class Terrain:
    def __init__(self, layers: Layers, settings: PhoenixSettings) -> None:
        self.layers, self.cell_size = layers, settings.cell_size
        self.height, self.width = layers.cover.shape
        self.stride = self.width + 2 * RIM
        self.hectares = self.cell_size**2 / 10_000
        self.sides = [self.offset(*move) for move in FOUR_MOVES]
        radius = settings.sight / self.cell_size
        rows = range(-int(radius), int(radius) + 1)
        self._sight = [(y * self.stride, int(math.sqrt(radius**2 - y**2))) for y in rows]

        elevation = np.pad(layers.elevation / self.cell_size, RIM, "edge")
        rates = _rates(layers, np.hypot(*np.gradient(elevation))[RIM:-RIM, RIM:-RIM])
        fuel, drivable = rates[..., 0] > 0, rates[..., 1] > 0
        _check_room(settings, int(drivable.sum()))
        with np.errstate(divide="ignore"):
            steps = self.crossing_time(1) / rates
        # The time that it takes to burn, drive and cut across a cell; infinite if it cannot be.
        self.burn, self.drive, self.cut = (_flat(steps[..., at], math.inf) for at in range(3))
        # In cell widths, so that a difference is a gradient.
        self.elevation = array("d", elevation.tobytes())
        self.buildings = _flat(layers.buildings, 0)
        self.value = _flat(self.hectares + settings.building_value * layers.buildings, 0)

        # A bulldozer can reach the cells of its own region, and no others.
        self.region = _flat(ndimage.label(drivable)[0], 0)
        stations = self._station_layer(drivable)
        self.stations = self._from_the_centre(stations)
        self._supplied = {self.region[cell] for cell in self.stations}
        self.station_distance = _flat(ndimage.distance_transform_edt(~stations), 0)
        self.towers = self._high_ground(settings.watchtowers)
        self.watched = _flat(self._seen_from(self.towers, settings.tower_sight), 0)
        self.tinder = _tinder(fuel)

    def cell(self, x: int, y: int) -> int:
        return (y + RIM) * self.stride + x + RIM

    def offset(self, across: int, down: int) -> int:
        return down * self.stride + across

    def place(self, cell: int) -> tuple[int, int]:
        y, x = divmod(cell, self.stride)
        return x - RIM, y - RIM

    def block(self, cell: int, size: int) -> tuple[int, int]:
        """The place on a coarser grid."""
        return cell % self.stride // size, cell // self.stride // size

    def is_on_edge(self, cell: int) -> bool:
        x, y = self.place(cell)
        return x in (0, self.width - 1) or y in (0, self.height - 1)

    def in_sight(self, cell: int) -> Iterator[int]:
        """The cells that a bulldozer sees from here."""
        x = cell % self.stride
        for row, reach in self._sight:
            west, east = min(reach, x), min(reach, self.stride - 1 - x)
            yield from range(cell + row - west, cell + row + east + 1)

    def is_supplied(self, cell: int) -> bool:
        return self.region[cell] in self._supplied

    def crossing_time(self, metres_an_hour: float) -> float:
        return self.cell_size / metres_an_hour * 60 / STEP_MINUTES

    def _station_layer(self, drivable: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The map's stations, or else one near its centre, on a road if there is any."""
        layers = self.layers
        for y, x in np.argwhere(layers.stations & ~drivable)[:1]:
            raise InputError(f"the station at x {x}, y {y} is in the water", setting="map")
        if layers.stations.any() or not drivable.any():
            return layers.stations
        sites = layers.roads if layers.roads.any() else drivable
        x, y = self.place(self._from_the_centre(sites)[0])
        stations = np.zeros_like(drivable)
        stations[y, x] = True
        return stations

    def _from_the_centre(self, chosen: NDArray[np.bool_]) -> list[int]:
        y, x = np.nonzero(chosen)
        order = np.argsort(np.hypot(x - self.width // 2, y - self.height // 2), kind="stable")
        return list(((y + RIM) * self.stride + x + RIM)[order].tolist())

    def _high_ground(self, count: int) -> list[int]:
        """The map is divided evenly, and a tower stands on the highest cell amid each part."""
        wet = (self.layers.cover == WATER) | self.layers.rivers
        heights = np.where(wet, -math.inf, self.layers.elevation)
        rows = min(count, max(1, round(math.sqrt(count * self.height / self.width))))
        towers = []
        for row in range(rows):
            columns = (count + row) // rows
            for column in range(columns):
                ys, xs = _middle(self.height, row, rows), _middle(self.width, column, columns)
                y, x = divmod(int(heights[np.ix_(ys, xs)].argmax()), len(xs))
                towers.append(self.cell(xs[x], ys[y]))
        return towers

    def _seen_from(self, towers: list[int], metres: float) -> NDArray[np.bool_]:
        empty = np.ones((self.height, self.width), bool)
        for x, y in map(self.place, towers):
            empty[y, x] = False
        near = ndimage.distance_transform_edt(empty) * self.cell_size <= metres
        return np.asarray(near & bool(towers))


def terrain_for(settings: PhoenixSettings) -> Terrain:
    if settings.map == GENERATED:
        layers = generate(settings.grid, settings.cell_size, settings.map_seed)
    else:
        settings.note_unused(("grid", "map_seed"), "the map is given")
        layers = read_layers(settings.map) if isinstance(settings.map, str) else settings.map
    return Terrain(layers, settings)


def _rates(layers: Layers, gradient: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each cell's `Rates`, along the last axis."""
    rates = np.array([RATES[name] for name in COVERS], float)[layers.cover]
    rates[layers.rivers] = RATES["water"]
    bare = rates[..., 0] == 0
    rates[layers.roads] = ROAD
    rates[layers.roads & bare] = 0, ROAD.drive, 0
    rates[..., 1:] /= (1 + gradient * ~layers.roads / HALVING_GRADIENT)[..., None]
    return rates


def _check_room(settings: PhoenixSettings, land: int) -> None:
    if (agents := settings.bulldozers + settings.watchtowers) > land:
        raise InputError(
            f"{settings.bulldozers} bulldozers and {settings.watchtowers} watchtowers need "
            f"{agents:,} cells of land, but the map has {land:,}",
            setting="bulldozers",
        )


def _tinder(fuel: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The cells where random fires start: well inside the map, if there is fuel there."""
    if not fuel.any():
        raise InputError("nothing on the map can burn; give it some grass", setting="map")
    (height, width), inner = fuel.shape, np.zeros_like(fuel)
    inner[height // 5 : -height // 5, width // 5 : -width // 5] = True
    return np.flatnonzero(np.pad(fuel & inner if (fuel & inner).any() else fuel, RIM))


def _middle(length: int, part: int, parts: int) -> list[int]:
    """The middle half of one of a side's equal parts, from its centre outwards."""
    centre, reach = int((part + 0.5) * length / parts), length // (4 * parts)
    return sorted(range(centre - reach, centre + reach + 1), key=lambda at: abs(at - centre))


def _flat(layer: NDArray[np.generic], rim: float) -> "array[float]":
    return array("d", np.pad(layer.astype(float), RIM, constant_values=rim).tobytes())
