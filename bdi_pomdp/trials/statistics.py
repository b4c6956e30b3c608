"""Intervals and tests on plain arrays. Trials lie along the last axis, and NaN means missing."""

from typing import Any, NamedTuple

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


def estimate(samples: ArrayLike) -> Estimate:
    """Estimate the mean of samples[..., trial]."""
    values = np.asarray(samples, float)
    trials = np.count_nonzero(~np.isnan(values), axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = np.nansum(values, axis=-1) / trials
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        return Estimate(mean, np.sqrt(squares / (trials - 1) / trials), trials)


def paired_difference(first: ArrayLike, second: ArrayLike) -> Estimate:
    """Estimate the mean of first − second, whose entries share seeds trial by trial."""
    return estimate(np.subtract(first, second, dtype=float))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjusted p-values, which bound the chance of any false finding among them all."""
    given = np.asarray(p_values, float)
    flat = given.ravel()
    order = np.argsort(flat)[: np.count_nonzero(~np.isnan(flat))]
    adjusted = np.full(flat.shape, np.nan)
    adjusted[order] = np.maximum.accumulate(flat[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).reshape(given.shape)
