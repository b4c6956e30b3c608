"""The entries of a T, O or R table, where `*` stands for every index and the last entry wins.

Entries never fill a dense array. Those with wildcards in the same places form a pattern,
sorted by their other indices; a cell's value comes from the latest entry that any pattern has for
it. So `T: * : * : * 0` and `R: a : * : * : * 1` cost one element each, whatever the model's size.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.formats.words import Positions

ANY = -1
UNSET = -1

Axes = tuple[int, ...]
Cells = Sequence[Positions]
Indices = Sequence[Positions | int]


class Pattern(NamedTuple):
    """Entries that name the same axes. A key is their indices on those axes, flattened."""

    keys: NDArray[np.int64]
    values: NDArray[np.float64]
    positions: Positions


class Entries:
    """A table of some shape. Of two entries for a cell, the one at the later position wins."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = tuple(shape)
        self._added: dict[Axes, list[Pattern]] = defaultdict(list)
        self._patterns: dict[Axes, Pattern] = {}

    def add(self, indices: Indices, values: ArrayLike, positions: ArrayLike) -> None:
        """Add entries: an index (or ANY) on each axis, a value and a position, all broadcast."""
        values, positions, *indices = np.broadcast_arrays(values, positions, *indices)
        forms = np.zeros(len(values), np.uint8)
        for axis, index in enumerate(indices):
            forms |= (index != ANY).view(np.uint8) << axis
        present = np.flatnonzero(np.bincount(forms))
        for form in present:
            axes = tuple(axis for axis in range(len(indices)) if form >> axis & 1)
            chosen = slice(None) if len(present) == 1 else np.flatnonzero(forms == form)
            keys = self._keys(axes, [index[chosen] for index in indices])
            self._added[axes].append(Pattern(keys, values[chosen], positions[chosen]))

    @property
    def patterns(self) -> dict[Axes, Pattern]:
        """By the axes that they name, the entries that no later one of the same key replaces."""
        patterns = self._patterns
        while self._added:
            axes, parts = self._added.popitem()
            parts += [patterns[axes]] if axes in patterns else []
            keys, values, positions = map(np.concatenate, zip(*parts, strict=True))
            order = np.lexsort((positions, keys))
            last = order[_ends_of_runs(keys[order])]
            patterns[axes] = Pattern(keys[last], values[last].astype(np.float64), positions[last])
        return patterns

    def at(
        self, cells: Cells, without: int | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Each cell's value and the position that set it, leaving out entries that name an axis."""
        values = np.zeros(len(cells[0]))
        positions = np.full(len(values), UNSET, np.int32)
        for axes, pattern in self.patterns.items():
            if without in axes:
                continue
            keys = self._keys(axes, cells)
            found = np.searchsorted(pattern.keys, keys).clip(max=len(pattern.keys) - 1)
            wins = (pattern.keys[found] == keys) & (pattern.positions[found] > positions)
            found = found[wins]
            values[wins], positions[wins] = pattern.values[found], pattern.positions[found]
        return values, positions

    def expansion(self) -> tuple[int, int]:
        """How many cells the entries other than zeros cover, and the position of the widest."""
        total, widest = 0, (0, UNSET)
        for axes, pattern in self.patterns.items():
            if count := int(np.count_nonzero(pattern.values)):
                width = math.prod(n for axis, n in enumerate(self.shape) if axis not in axes)
                total += count * width
                widest = max(widest, (width, int(pattern.positions[pattern.values != 0].min())))
        return total, widest[1]

    def nonzero(self) -> tuple[Cells, NDArray[np.float64], NDArray[np.int32]]:
        """The cells that end up other than zero, in row-major order, with values and positions."""
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        covered = [np.empty(0, np.int64)]
        for axes, pattern in self.patterns.items():
            keys = pattern.keys[pattern.values != 0]
            if not len(keys):
                continue
            flat = np.zeros_like(keys)
            for axis, index in self.indices(axes, keys).items():
                flat += index * strides[axis]
            for axis in sorted(set(range(len(self.shape))) - set(axes)):
                flat = np.add.outer(flat, np.arange(self.shape[axis]) * strides[axis]).ravel()
            covered.append(flat)
        flat = np.concatenate(covered)
        del covered
        flat.sort(kind="stable")
        flat = flat[_ends_of_runs(flat)]
        cells = [
            (flat // stride % size).astype(np.int32)
            for stride, size in zip(strides, self.shape, strict=True)
        ]
        del flat
        values, positions = self.at(cells)
        kept = values != 0
        return [index[kept] for index in cells], values[kept], positions[kept]

    def indices(self, axes: Axes, keys: NDArray[np.int64]) -> dict[int, Positions]:
        """The indices, by axis, that a pattern's keys stand for."""
        indices: dict[int, Positions] = {}
        for axis in reversed(axes):
            keys, indices[axis] = np.divmod(keys, self.shape[axis])
        return indices

    def _keys(self, axes: Axes, cells: Cells) -> NDArray[np.int64]:
        keys = np.zeros(len(cells[0]), np.int64)
        for axis in axes:
            keys *= self.shape[axis]
            keys += cells[axis]
        return keys


def _ends_of_runs(ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    ends = np.ones(len(ordered), bool)
    ends[:-1] = ordered[1:] != ordered[:-1]
    return ends
