"""Verdicts from intervals.

A statement about many points holds if the 95% interval at every point bears it out; that needs no
correction, since all must pass. It does not hold if some point's interval rules it out, corrected
for the number of points (Bonferroni). Otherwise the trials are too few to tell.
"""

import functools
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from bdi_pomdp.experiments.paper.scores import Scores
from bdi_pomdp.experiments.sweeps.wording import with_margin
from bdi_pomdp.trials.statistics import estimate

HOLDS, INCONCLUSIVE, FAILS = VERDICTS = ("holds", "inconclusive", "does not hold")

# What the paper's words are taken to mean, as differences of effectiveness.
SAME = 0.02
CLOSE = 0.05
ROUGHLY = 0.1


class Evidence(NamedTuple):
    verdict: str
    numbers: str

    def __and__(self, other: "Evidence") -> "Evidence":
        verdict = max(self.verdict, other.verdict, key=VERDICTS.index)
        return Evidence(verdict, f"{self.numbers}; {other.numbers}")

    def __or__(self, other: "Evidence") -> "Evidence":
        return min(self, other, key=lambda each: VERDICTS.index(each.verdict))


class Claim(NamedTuple):
    section: str
    says: str
    """The claim in our words."""
    test: str
    verdict: str
    numbers: str


# For each claim: what it says, how it is tested, and what the test found.
Tests = Iterator[tuple[str, str, Evidence]]


def in_section(section: str, *groups: Tests) -> list[Claim]:
    return [Claim(section, says, test, *found) for tests in groups for says, test, found in tests]


def fact(true: bool, numbers: str) -> Evidence:
    """What is computed exactly."""
    return Evidence(HOLDS if true else FAILS, numbers)


def between(low: float, scores: Scores, high: float, name: str = "") -> Evidence:
    """Whether the mean is strictly between the bounds at every point."""
    means = estimate(scores.values)
    mean = np.asarray(means.mean)
    room = np.minimum(mean - low, high - mean)
    spare, excess = room - means.margin(), -room - means.margin(family=mean.size)
    verdict = FAILS if np.any(excess >= 0) else HOLDS if np.all(spare > 0) else INCONCLUSIVE
    # Show the point that decides.
    decisive = np.where(excess >= 0, -room, -np.inf) if verdict == FAILS else -spare
    return Evidence(verdict, _point(scores, np.nan_to_num(decisive, nan=np.inf).argmax(), name))


def above(scores: Scores, low: float = 0, name: str = "") -> Evidence:
    return between(low, scores, np.inf, name)


def within(scores: Scores, tolerance: float, name: str = "") -> Evidence:
    return between(-tolerance, scores, tolerance, name)


def ahead(lead: Scores) -> Evidence:
    """Whether one agent is better over a range. Where both are perfect, neither can be ahead.

    So it must lead on average, be shown behind nowhere, and be shown within `SAME` everywhere.
    """
    on_average = above(lead.mean(), name="mean lead")
    behind = above(lead, -1e-12, "lead")
    return on_average & (behind if behind.verdict == FAILS else above(lead, -SAME, "lead"))


def every(parts: Iterable[Evidence]) -> Evidence:
    return functools.reduce(operator.and_, parts)


def _point(scores: Scores, place: np.intp, name: str) -> str:
    index = np.unravel_index(place, scores.values.shape[:-1])
    point = estimate(scores.values[index])
    places = 4 if abs(point.mean) < 0.01 else 3
    text = f"{name} {with_margin(float(point.mean), float(point.margin()), places)}".strip()
    return f"{text} at worst ({scores.where(index)})" if index else text
