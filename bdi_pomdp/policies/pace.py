"""An agent's running estimate of how fast its world is."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError


class Arrivals(NamedTuple):
    """How holes appear. The ticks between two are taken to have a gamma distribution."""

    mean: float
    shape: float
    longest: float
    """No gap is longer, so a silence puts a ceiling on the pace."""
    change: float = 0.05
    """The chance that the pace has changed, from one hole to the next."""


class PaceEstimator:
    """A Bayesian filter over a policy's dynamisms, fed with the steps between new holes.

    Attributes:
        dynamism: the estimate so far.

    Example:
        >>> import bdi_pomdp as bp
        >>> pace = bp.compile(model="adaptive", grid=3, dynamism_range="40-90").pace_estimator()
        >>> for _ in range(50):
        ...     pace.observe(new_holes=1, steps=2)
        >>> 65 < pace.dynamism < 85
        True
    """

    def __init__(self, dynamisms: Sequence[int], arrivals: Arrivals) -> None:
        self._dynamisms, self._arrivals = dynamisms, arrivals
        self._belief = [1 / len(dynamisms)] * len(dynamisms)
        self._since = 0.0
        self.dynamism = math.sqrt(dynamisms[0] * dynamisms[-1])

    def observe(self, new_holes: int, steps: float) -> None:
        """Take in one look.

        Args:
            new_holes: how many have appeared since the look before.
            steps: the agent's own since then, planning included. If it sees only a share of the
                grid, multiply them by that share.

        Example:
            >>> import bdi_pomdp as bp
            >>> pace = bp.compile(model="adaptive", grid=3, dynamism_range="40-90").pace_estimator()
            >>> pace.observe(new_holes=1, steps=10)
            >>> pace.dynamism < 60
            True
        """
        try:
            if not (0 <= new_holes < math.inf and 0 <= steps < math.inf):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(
                f"new_holes and steps must be numbers, 0 or more, not {new_holes!r} and {steps!r}"
            ) from None
        self._since += steps
        if new_holes:
            given = self._arrivals, new_holes, self._since, self._since - steps
            self.dynamism, self._since = update(self._belief, self._dynamisms, *given), 0.0
        elif self._since:
            self.dynamism = min(self.dynamism, self._arrivals.longest / self._since)


def update(
    belief: list[float] | NDArray[np.float64],
    dynamisms: Sequence[int] | NDArray[np.int64],
    arrivals: Arrivals,
    holes: int,
    steps: float,
    silence: float,
) -> float:
    """Bayes's rule in place, for holes that took so many steps, of which `silence` brought none.

    Returns the belief's geometric mean. Tileworld's engine compiles this function as it is.
    """
    greatest = -math.inf
    for index, dynamism in enumerate(dynamisms):
        prior = (1 - arrivals.change) * belief[index] + arrivals.change / len(dynamisms)
        fit = holes * math.log(dynamism) - dynamism * steps / arrivals.mean
        belief[index] = math.log(prior) + arrivals.shape * fit
        # A dynamism stands for those down to midway to the one before it.
        if index and math.sqrt(dynamisms[index - 1] * dynamism) * silence > arrivals.longest:
            belief[index] = -math.inf
        greatest = max(greatest, belief[index])
    total = logarithm = 0.0
    for index in range(len(dynamisms)):
        belief[index] = math.exp(belief[index] - greatest)
        total += belief[index]
    for index, dynamism in enumerate(dynamisms):
        belief[index] /= total
        logarithm += belief[index] * math.log(dynamism)
    return math.exp(logarithm)
