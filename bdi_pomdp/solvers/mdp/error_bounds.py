"""What one backup proves about a discounted model.

If low ≤ Tv − v ≤ high in every state, and every row's discount lies between β and β′, then

    min(low / (1 − β), low / (1 − β′))  ≤  v* − v  ≤  max(high / (1 − β), high / (1 − β′)).

These are Porteus's error bounds, and MacQueen's where β = β′. They hold for any v.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np

from bdi_pomdp.models.operator import BellmanOperator, Residual, Values

EPSILON = sys.float_info.epsilon
# Give up after this many backups in a row fail to improve a bound that is mostly rounding error.
_PATIENCE = 30
# Below this a value's error is measured against this, since floats soon run out of digits.
SMALLEST_RELATIVE = 1e-250


def relative_bound(values: Values, errors: Values) -> float:
    """The greatest error as a share of the true value, which is at least |value| − error."""
    least = np.abs(values)
    least -= errors.clip(max=sys.float_info.max)
    with np.errstate(over="ignore", invalid="ignore"):
        share = np.divide(errors, least.clip(SMALLEST_RELATIVE, out=least), out=least).max()
    # Such a share says only that the true value may be 0.
    return float(share) if share < 1e100 else math.inf


class ErrorBounds:
    """What the latest backup proves: v + `middle` is within `bound` of v*."""

    def __init__(
        self, operator: BellmanOperator, tolerance: float, stopping: Sequence[float] = ()
    ) -> None:
        """`stopping` gives 1 − β and 1 − β′, where they are known to more digits than β and β′."""
        self.tolerance = tolerance
        self.middle = 0.0
        self.bound = math.inf
        self.rounding = 0.0
        self._operator = operator
        self._horizons = [
            1 / each for each in stopping or [1 - each for each in operator.discounts]
        ]
        self._best = math.inf
        self._idle = 0

    @property
    def horizon(self) -> float:
        """The effective horizon 1 / (1 − β′), by which a residual is multiplied."""
        return self._horizons[1]

    @property
    def needed_residual(self) -> float:
        """A size of residual that proves the tolerance, or else the least worth working for."""
        return max(self.tolerance / self.horizon - self.rounding, self.rounding / 4)

    @property
    def finished(self) -> bool:
        """Whether the bound is within the tolerance, or rounding keeps it from getting there."""
        floor = self.rounding * self.horizon
        hopeless = floor > self.tolerance and self.bound <= 2 * floor
        return not self.tolerance < self.bound < math.inf or hopeless or self._idle >= _PATIENCE

    def update(self, values: Values, residual: Residual) -> None:
        """Take in the residual of a plain backup of `values`."""
        self.rounding = self._operator.rounding(values)
        lower = min((residual.low - self.rounding) * horizon for horizon in self._horizons)
        upper = max((residual.high + self.rounding) * horizon for horizon in self._horizons)
        self.middle = (lower + upper) / 2
        # The last two terms pay for the arithmetic here, and for adding `middle` to the values.
        self.bound = (upper - lower) / 2 + 8 * EPSILON * max(-lower, upper) + self.rounding
        near_floor = self.bound <= 100 * self.rounding * self.horizon
        self._idle = self._idle + 1 if near_floor and self.bound >= self._best else 0
        self._best = min(self._best, self.bound)
