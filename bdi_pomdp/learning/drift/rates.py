"""Compare how often something happens now and in training, like with like.

The rates are averaged over strata with the weights of Mantel and Haenszel (1959), so a stratum that
only one side meets counts for nothing, and sparse strata do no harm.
"""

import math
from typing import NamedTuple

import numpy as np

from bdi_pomdp.learning.estimation.decisions import Floats
from bdi_pomdp.policies.reference import Tally

# Samples are huge, so a difference must be large as well as certain: a ratio of 1.5.
LEAST_RATIO = 1.5
# In standard errors. The first is high, since dozens of rates are compared, day after day.
_CERTAIN, _SUSPICIOUS, _RULED_OUT = 4.0, 2.5, 2.0


class Trials(NamedTuple):
    """By [row][stratum]: how often something happened, and how often it could have."""

    hits: Tally
    chances: Tally


class Rates(NamedTuple):
    now: float
    before: float
    error: float
    """The standard error of their difference."""
    weight: float
    """About how many chances the smaller side had, in the strata that both met."""
    least: float
    """A smaller difference touches too few decisions to matter."""

    @property
    def gap(self) -> float:
        return abs(self.now - self.before)

    @property
    def certainty(self) -> float:
        return self.gap / self.error if self.error else 0.0

    @property
    def moved(self) -> bool:
        return self.gap >= self._gap_at(LEAST_RATIO) and self.certainty > _CERTAIN

    @property
    def suspicious(self) -> bool:
        return self.gap >= self._gap_at(LEAST_RATIO) and self.certainty > _SUSPICIOUS

    @property
    def rules_out_doubling(self) -> bool:
        return self.gap + _RULED_OUT * self.error < self._gap_at(2)

    def _gap_at(self, ratio: float) -> float:
        """The difference at which the rarer outcome's two rates are in this ratio."""
        mean = (self.now + self.before) / 2
        return max(2 * (ratio - 1) / (ratio + 1) * min(mean, 1 - mean), self.least)


def compare(now: Trials, before: Trials, least: float) -> Rates:
    totals = now.chances.sum(axis=0), before.chances.sum(axis=0)
    both = np.maximum(totals[0] + totals[1], 1)
    # What one trial weighs in each stratum, on each side.
    ours, theirs = totals[1] / both, totals[0] / both
    weights = totals[0] * ours
    if not (weight := float(weights.sum())):
        return Rates(0, 0, 0, 0, least)
    pooled = (now.hits.sum(axis=0) + before.hits.sum(axis=0)) / both
    # Few rows may agree by luck, so the noise is taken to be at least that of independent trials.
    independent = float(weights @ (pooled * (1 - pooled)))
    variance = max(_variance(now, ours, pooled) + _variance(before, theirs, pooled), independent)
    return Rates(
        float(now.hits.sum(axis=0) @ ours) / weight,
        float(before.hits.sum(axis=0) @ theirs) / weight,
        math.sqrt(variance) / weight,
        weight,
        least,
    )


def _variance(trials: Trials, weights: Floats, expected: Floats) -> float:
    """Of the weighted sum of the hits, judged by how the rows differ."""
    sizes = trials.chances @ weights
    surplus = (trials.hits - trials.chances * expected) @ weights
    deviations = surplus - surplus.sum() * sizes / sizes.sum()
    # Rows may be of very unequal size. One that holds nearly all says little about the spread.
    others = 1 - float(sizes @ sizes) / sizes.sum() ** 2
    return float(deviations @ deviations / others) if others > 1e-9 else float(surplus @ surplus)
