"""How many holes wait for an agent, and how long they last, from the settings alone.

The agent is a queue's server. Suppose that it fills each waiting hole at a rate f. A hole then
reaches age t with probability S(t)·exp(−ft), where S is the survival function of its life. That
gives the ages of the waiting holes and their mean number n. The agent is busy with probability
1 − exp(−n), and a job takes one deliberation and the trip to the closest hole; f is the rate at
which that balances. All times are in agent steps.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from bdi_pomdp.models.operator import Values
from bdi_pomdp.worlds.tileworld.geometry import window_widths
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

_AGES = 1024


class HoleRates:
    waiting: float
    """The mean number of holes in the world."""
    vanishing: float
    """A waiting hole's hazard. It is near 0 where holes are filled while they are young."""
    trip: float
    """The mean time to walk to the closest hole."""

    def __init__(self, settings: TileworldSettings) -> None:
        self.appearing = settings.dynamism / settings.mean_gestation
        self.pace = (1 + settings.sensing_cost) / settings.headway
        """The time to get one cell closer."""
        self.covered = (window_widths(settings.grid).mean(axis=0) / settings.grid) ** 2
        """[r]: the share of the grid that is within r of a cell, averaged over the cells."""
        self._planning = settings.planning_cost
        self._life = (np.array(settings.life) + np.array([-0.5, 0.5])) / settings.dynamism
        self._edges = np.linspace(0, self._life[1], _AGES + 1)
        self.ages = (self._edges[:-1] + self._edges[1:]) / 2

        def excess(logarithm: float) -> float:
            self._suppose(filling := np.exp(logarithm))
            job = settings.planning_cost + self.trip
            return filling * self.waiting + np.expm1(-self.waiting) / job

        self._suppose(np.exp(brentq(excess, -60, 1)))

    def new_hole_lasts(self, time: ArrayLike) -> Values:
        """The chance that a hole that appeared during the last step lasts this much longer."""
        return self.alive(np.add(time, 0.5))

    def old_hole_lasts(self, time: ArrayLike) -> Values:
        """The same chance for a waiting hole of unknown age."""
        return self.alive(np.add.outer(time, self.ages)) @ self._unfilled / self._stay

    @property
    def age_shares(self) -> Values:
        """The share of the waiting holes that is at each of `ages`."""
        return self._unfilled * self.alive(self.ages) / self._stay

    def filled_later(self, ages: Values, jobs: int) -> Values:
        """The chance that a hole of each age is filled, if it must first wait out so many jobs."""
        turn = np.add.outer(ages + jobs * (self._planning + self.trip), self.ages)
        return (
            self._filling * self.alive(turn) @ self._unfilled / np.maximum(self.alive(ages), 1e-12)
        )

    def alive(self, age: Values) -> Values:
        """The chance that a hole's life is longer than this."""
        return np.interp(age, self._life, [1, 0])

    def _suppose(self, filling: float) -> None:
        self._filling, width = filling, self._edges[1]
        # ∫ exp(−ft) dt over each interval of age.
        self._unfilled = np.exp(-filling * self._edges[:-1]) * -np.expm1(-filling * width) / filling
        self._stay = self._unfilled @ self.alive(self.ages)
        self.waiting = self.appearing * self._stay
        self.vanishing = self._unfilled @ -np.diff(self.alive(self._edges)) / width / self._stay
        beyond = 1 - np.expm1(-self.waiting * self.covered) / np.expm1(-self.waiting)
        self.trip = max(beyond.sum(), 1) * self.pace
