"""A state space: named features, and one number for each combination of their values."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Self

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies.features import Feature, GridCell, read_feature
from bdi_pomdp.policies.symmetry import SquareSymmetry


class StateSpace:
    """States are numbered in row-major order: the last feature varies fastest.

    With `symmetric`, every feature is a cell of one grid. A state is first turned so that its
    first feature is a kept cell, and mirror images then share a number.
    """

    def __init__(self, features: Iterable[Feature], symmetric: bool = False) -> None:
        self.features = tuple(features)
        self.names = tuple(feature.name for feature in self.features)
        self.symmetric = symmetric
        if len(set(self.names)) < len(self.names):
            raise InputError(f"each feature needs a name of its own, not {', '.join(self.names)}")
        shape = [feature.size for feature in self.features]
        if symmetric:
            grids = {each.grid if isinstance(each, GridCell) else 0 for each in self.features}
            if len(grids) != 1 or min(grids) < 1:
                raise InputError("a symmetric space needs features that are cells of one grid")
            self._grid = grids.pop()
            shape[0] += SquareSymmetry.count_kept(self._grid) - self._grid**2
        self.shape = tuple(shape)
        self.size = math.prod(shape)

    @cached_property
    def symmetry(self) -> SquareSymmetry:
        return SquareSymmetry(self._grid)

    @cached_property
    def _turned(self) -> list[tuple[int, list[int]]]:
        """For each value of the first feature, its rank and the images of all cells."""
        images = self.symmetry.images.tolist()
        pairs = zip(self.symmetry.ranks.tolist(), self.symmetry.turns.tolist(), strict=True)
        return [(rank, images[turn]) for rank, turn in pairs]

    def index(self, state: Mapping[str, Any]) -> int:
        """The number of the state in which each feature has the value given by its name."""
        features = self.features
        try:
            if len(state) != len(features):
                raise KeyError
            if self.symmetric:
                first = features[0]
                number, image = self._turned[first.index(state[first.name])]
                for feature in features[1:]:
                    number = number * feature.size + image[feature.index(state[feature.name])]
            else:
                number = 0
                for feature in features:
                    number = number * feature.size + feature.index(state[feature.name])
        except KeyError:
            raise InputError(self._mismatch(state)) from None
        return number

    def state(self, number: int) -> dict[str, Any]:
        """A state that has this number."""
        if not 0 <= number < self.size:
            raise InputError(f"state numbers run from 0 to {self.size - 1}, not {number}")
        indices: list[int] = []
        for size in reversed(self.shape):
            number, index = divmod(int(number), size)
            indices.insert(0, index)
        if self.symmetric:
            indices[0] = int(self.symmetry.kept[indices[0]])
        return {f.name: f.value(index) for f, index in zip(self.features, indices, strict=True)}

    def describe(self) -> dict[str, Any]:
        """The space as the policy file's header holds it."""
        return {
            "features": [feature.describe() for feature in self.features],
            "symmetry": "square" if self.symmetric else None,
        }

    @classmethod
    def read(cls, header: Mapping[str, Any]) -> Self:
        """The inverse of `describe`."""
        if header["symmetry"] not in (None, "square"):
            raise InputError(unknown("symmetry", header["symmetry"], ["square"]))
        return cls(map(read_feature, header["features"]), header["symmetry"] == "square")

    def _mismatch(self, state: Mapping[str, Any]) -> str:
        for name in state:
            if name not in self.names:
                return unknown("feature", name, self.names)
        missing = next(name for name in self.names if name not in state)
        return f"no value for {missing!r}; this policy needs {', '.join(self.names)}"
