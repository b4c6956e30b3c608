"""Analysis of variance for a full sweep in which every cell meets the same seeds.

The seed is a random block, so this is the repeated-measures analysis: an effect is tested against
its own interaction with the seed. The ordinary test assumes independent cells, and would be wrong.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

# Past this many levels an effect's covariance is not kept, and its test is the most cautious one.
_MAX_LEVELS = 1000


class Effect(NamedTuple):
    factors: tuple[str, ...]
    freedom: int
    error_freedom: int
    f_ratio: float
    p_value: float
    """With Greenhouse and Geisser's correction, since the cells' variances differ."""
    share: float
    """Of the total sum of squares: η²."""


class Anova:
    """Main effects and two-way interactions of samples[level, ..., level, trial], in blocks."""

    def __init__(self, factors: Sequence[str], shape: Sequence[int]) -> None:
        self._factors, self._shape = factors, shape
        varied = [axis for axis, levels in enumerate(shape) if levels > 1]
        terms = [*itertools.combinations(varied, 1), *itertools.combinations(varied, 2)]
        self._terms = {axes: _Scatter() for axes in terms}
        self._total = _Scatter()

    def add(self, samples: NDArray[np.float64]) -> None:
        """Take in more trials. One that lacks a value in any cell is left out."""
        samples = samples[..., np.isfinite(samples).reshape(-1, samples.shape[-1]).all(axis=0)]
        if not samples.size:
            return
        self._total.add(samples.reshape(1, -1))
        for axes, scatter in self._terms.items():
            effect = samples.mean(axis=tuple(set(range(len(self._shape))) - set(axes)))
            for axis in range(len(axes)):
                effect = effect - effect.mean(axis=axis, keepdims=True)
            scatter.add(effect.reshape(-1, samples.shape[-1]))

    def effects(self) -> list[Effect]:
        """Each effect; none with fewer than two trials."""
        return [self._test(axes, each) for axes, each in self._terms.items() if each.count > 1]

    def _test(self, axes: tuple[int, ...], scatter: "_Scatter") -> Effect:
        freedom = math.prod(self._shape[axis] - 1 for axis in axes)
        error_freedom = freedom * (scatter.count - 1)
        explained, error = scatter.count * float(scatter.mean @ scatter.mean), scatter.squares
        cells_per_level = math.prod(self._shape) / len(scatter.mean)
        # What is left after centring equal numbers is rounding, and must not be tested.
        noise = 1e-24 * scatter.count * (self._total.mean[0] ** 2) * len(scatter.mean)
        if error <= noise:
            ratio, p_value = (0.0, 1.0) if explained <= noise else (math.inf, 0.0)
        else:
            ratio = (explained / freedom) / (error / error_freedom)
            corrected = 1 if scatter.products is None else error**2 / np.sum(scatter.products**2)
            p_value = float(special.fdtrc(corrected, corrected * (scatter.count - 1), ratio))
        share = explained * cells_per_level / self._total.squares if explained > noise else 0.0
        names = tuple(self._factors[axis] for axis in axes)
        return Effect(names, freedom, error_freedom, ratio, p_value, share)


class _Scatter:
    """The running mean of columns, and their sums of squares and products about it."""

    def __init__(self) -> None:
        self.count, self.squares = 0, 0.0
        self.mean: NDArray[np.float64] = np.zeros(1)
        self.products: NDArray[np.float64] | None = None

    def add(self, columns: NDArray[np.float64]) -> None:
        mean = columns.mean(axis=1)
        share, shift = columns.shape[1] / (self.count + columns.shape[1]), mean - self.mean
        centred = np.column_stack([columns - mean[:, None], shift * math.sqrt(share * self.count)])
        self.squares += float(np.sum(centred**2))
        if len(mean) <= _MAX_LEVELS:
            self.products = centred @ centred.T + (0 if self.products is None else self.products)
        self.mean = self.mean + shift * share
        self.count += columns.shape[1]
