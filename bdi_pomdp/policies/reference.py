"""What a table was learned on, kept so that `drift` can tell whether the world has changed.

How often a state is met depends on the policy as much as on the world. So a tally counts steps:
each feature's bin, given its bin at the decision before, what the table says there, and the age of
the plan. See docs/reference/policy-file.md.
"""

import hashlib
import json
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.features import Binned, Category, read_feature
from bdi_pomdp.policies.file import Arrays, Header

VERSION = 1
# Episodes are cut into stretches, which are dealt in turn to the rows of a tally. The rows are
# nearly independent, though decisions are not, so their spread measures the noise.
ROWS, LONGEST_STRETCH = 16, 500
# An age is the steps since the last plan, and 0 at an episode's first decision.
AGE_EDGES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 13, 17, 24, 36, 64, 128)
TOO_OLD = len(AGE_EDGES) + 1
# A state or a bin that training met less often than this is unfamiliar.
LEAST_SEEN = 5
MOST_BINS, MOST_FEATURES = 12, 64

Tally = NDArray[np.int64]
Compared = Binned | Category


@dataclass(frozen=True, eq=False)
class Reference:
    features: Sequence[Compared]
    clocks: Sequence[str]
    """The table's inputs that only count or time the steps, and are not compared."""
    oldest: int
    """The greatest age of a plan that training met often."""
    cells: NDArray[np.int64]
    """The training decisions' tally, as `sparse` gives it."""

    def empty_tally(self) -> Tally:
        return np.zeros((ROWS, self._offsets[-1]), np.int64)

    def tally(self, cells: ArrayLike | None = None) -> Tally:
        """The training decisions' tally, or the one that has these cells."""
        places, counts = self._checked(self.cells if cells is None else cells).T
        tally = self.empty_tally()
        tally.flat[places] = counts
        return tally

    def familiarity(self, tally: Tally) -> Tally:
        """A view of the decisions by [row][the plan is too old][the state is unfamiliar]."""
        return tally[:, : self._offsets[0]].reshape(ROWS, 2, 2)

    def steps(self, tally: Tally) -> list[Tally]:
        """For each feature, a view by [row][age][the last answer][the last bin][bin]."""
        return [
            tally[:, start:stop].reshape(ROWS, *_shape(feature))
            for feature, (start, stop) in zip(self.features, pairwise(self._offsets), strict=True)
        ]

    def age_bin(self, age: int) -> int:
        return TOO_OLD if age > self.oldest else bisect_right(AGE_EDGES, age)

    @cached_property
    def digest(self) -> str:
        """Names the reference, so that counts are not taken for another policy's."""
        text = json.dumps(self.describe()).encode()
        return hashlib.sha256(text + self.cells.astype("<i8").tobytes()).hexdigest()[:16]

    def describe(self) -> Header:
        """The reference but for its cells, as the policy file's header holds it."""
        return {
            "version": VERSION,
            "features": [feature.describe() for feature in self.features],
            "clocks": list(self.clocks),
            "oldest": self.oldest,
        }

    @classmethod
    def read(cls, header: Header, arrays: Arrays) -> Self | None:
        """A policy's reference, if it has one that this release knows."""
        stored = header.get("reference")
        if stored is None or stored["version"] > VERSION:
            return None
        features = [read_feature(each) for each in stored["features"]]
        fit = all(isinstance(each, Compared) and each.size <= MOST_BINS for each in features)
        if not fit or len(features) > MOST_FEATURES:
            raise InputError("its reference has features that cannot be compared")
        clocks, oldest = list(stored["clocks"]), int(stored["oldest"])
        reference = cls(cast(list[Compared], features), clocks, oldest, arrays["reference"])
        reference._checked(reference.cells)
        return reference

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((math.prod(_shape(each)) for each in self.features), initial=4))

    def _checked(self, given: ArrayLike) -> NDArray[np.int64]:
        cells = np.asarray(given) if np.size(given) else np.empty((0, 2), np.int64)
        whole = cells.dtype.kind == "i" and cells.shape[1:] == (2,) and (cells >= 0).all()
        if not whole or cells[:, 0].max(initial=0) >= ROWS * self._offsets[-1]:
            raise InputError("its counts do not fit the features")
        return cells


def sparse(tally: Tally) -> NDArray[np.int64]:
    """The place and the count of each cell that is not 0."""
    places = np.flatnonzero(tally)
    return np.column_stack([places, tally.flat[places]])


def added(first: Tally, second: Tally) -> Tally:
    """The sum. Short runs all begin at row 0, so the second begins at the emptiest row instead."""
    return first + np.roll(second, emptiest_row(first), axis=0)


def emptiest_row(tally: Tally) -> int:
    return int(tally.sum(axis=1).argmin())


def bin_of(feature: Compared, value: object) -> int:
    """The feature's index, or one more than its last for any value that it lacks."""
    if isinstance(feature, Category):
        index = feature.find(value)
        return feature.size if index is None else index
    try:
        return feature.index(value)
    except InputError:
        return feature.size


def unfamiliar_bins(steps: Tally) -> NDArray[np.bool_]:
    return steps.sum(axis=(0, 1, 2, 3)) < LEAST_SEEN


def _shape(feature: Compared) -> tuple[int, ...]:
    return TOO_OLD + 1, 2, feature.size + 1, feature.size + 1
