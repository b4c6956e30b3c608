"""Decisions and what followed them, as a sequence and as counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.agents.learned import CUT, ENDED, FINISHED

Floats = NDArray[np.float64]

# Clocks jitter and logs round, so episodes that one limit cut differ a little in length.
_NEARLY = 0.98


class Steps(NamedTuple):
    """Decisions in the order in which they were made.

    `pairs` holds 2·state + choice. `successors` holds the next state, or CUT or FINISHED.
    """

    pairs: NDArray[np.int32]
    successors: NDArray[np.int32]
    rewards: Floats
    durations: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> Self:
        return type(self)(*(column[rows] for column in self))

    def with_ends_inferred(self) -> Self:
        """Settle each ENDED.

        A limit cut the episodes that lasted about until the latest decision of any, or had the
        most decisions. Where there is no limit, that is wrong only about the longest few.
        """
        last = np.flatnonzero(self.successors < 0)
        if not len(last):
            return self
        first = np.concatenate([[0], last[:-1] + 1])
        lengths = np.add.reduceat(self.durations, first)
        latest = (lengths - self.durations[last]).max()
        cut = (lengths > _NEARLY * latest) | (last - first == (last - first).max())
        unsettled = self.successors[last] == ENDED
        self.successors[last[unsettled]] = np.where(cut[unsettled], CUT, FINISHED)
        return self


class Tally(NamedTuple):
    """For each (pair, successor) that occurred, the sums that its means and variances need."""

    pairs: NDArray[np.int64]
    successors: NDArray[np.int64]
    counts: Floats
    rewards: Floats
    durations: Floats
    squared_rewards: Floats
    squared_durations: Floats
    products: Floats

    @classmethod
    def from_steps(cls, steps: Steps) -> Self:
        rewards, durations = steps.rewards, steps.durations
        sums = np.ones(len(rewards)), rewards, durations, rewards**2, durations**2
        return cls._grouped(steps.pairs, steps.successors, *sums, rewards * durations)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls._grouped(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def _grouped(cls, pairs: NDArray[Any], successors: NDArray[Any], *sums: Floats) -> Self:
        keys = (pairs.astype(np.int64) << 32) + (successors - FINISHED)
        groups, keys = pd.factorize(keys, sort=True)
        totals: list[Any] = [np.bincount(groups, each, len(keys)) for each in sums]
        return cls(keys >> 32, (keys & 2**32 - 1) + FINISHED, *totals)

    def tries(self, states: int) -> NDArray[np.int64]:
        """[state][choice]: how often the choice was made, for the states of a space."""
        counts = np.bincount(self.pairs, self.counts, 2 * states)[: 2 * states]
        return counts.astype(np.int64).reshape(-1, 2)
