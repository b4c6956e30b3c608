"""Intervals and tests on plain arrays. Trials lie along the last axis, and NaN means missing."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean, its standard error, and the number of trials. Each may be an array."""

    mean: Any
    error: Any
    trials: Any

    def margin(self, level: float = LEVEL, family: int = 1) -> Any:
        """Half the width of Student's interval; NaN with fewer than two trials.

        With `family` = m, m such intervals all cover at once with chance `level` (Bonferroni).
        """
        tail = (1 - level) / (2 * max(family, 1))
        return -special.stdtrit(self._freedom(), tail) * self.error

    def interval(self, level: float = LEVEL, family: int = 1) -> tuple[Any, Any]:
        margin = self.margin(level, family)
        return self.mean - margin, self.mean + margin

    def p_value(self) -> Any:
        """The two-sided t test of a zero mean. Samples that are all zero give 1."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = np.abs(np.divide(self.mean, self.error))
        ratio = np.where(np.equal(self.mean, 0), 0, ratio)
        return 2 * special.stdtr(self._freedom(), -ratio)

    def _freedom(self) -> Any:
        return np.where(np.greater(self.trials, 1), np.subtract(self.trials, 1.0), np.nan)


class Moments:
    """The running mean and spread of samples[..., trial] that come in blocks (Chan et al. 1983)."""

    def __init__(self) -> None:
        self._trials: Any = 0
        self._mean: Any = 0.0
        self._squares: Any = 0.0

    @np.errstate(invalid="ignore")
    def add(self, samples: ArrayLike) -> Self:
        values = np.asarray(samples, float)
        trials = np.count_nonzero(~np.isnan(values), axis=-1)
        mean = np.nansum(values, axis=-1) / np.maximum(trials, 1)
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        share, shift = trials / np.maximum(self._trials + trials, 1), mean - self._mean
        self._squares = self._squares + squares + shift**2 * share * self._trials
        self._mean = self._mean + shift * share
        self._trials = self._trials + trials
        return self

    @np.errstate(divide="ignore", invalid="ignore")
    def estimate(self) -> Estimate:
        trials = self._trials
        mean = np.where(trials > 0, self._mean, np.nan)[()]
        return Estimate(mean, np.sqrt(np.divide(self._squares, trials * (trials - 1.0))), trials)


def estimate(samples: ArrayLike) -> Estimate:
    """Estimate the mean of samples[..., trial]."""
    return Moments().add(samples).estimate()


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Estimate the mean of first − second, whose entries share seeds trial by trial."""
    return estimate(np.subtract(first, second, dtype=float))


def holm(p_values: ArrayLike, family: int = 0) -> NDArray[np.float64]:
    """Holm's adjusted p-values, which bound the chance of any false finding among them all.

    If they were picked from a larger `family` of tests, the others count as having p = 1.
    """
    given = np.asarray(p_values, float)
    flat = given.ravel()
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    adjusted = np.full(flat.shape, np.nan)
    tests_left = max(family, len(order)) - np.arange(len(order))
    adjusted[order] = np.maximum.accumulate(flat[order] * tests_left)
    return np.minimum(adjusted, 1).reshape(given.shape)
