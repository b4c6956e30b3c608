"""What learning found, in numbers and in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bdi_pomdp.learning.estimation.experience import Floats
from bdi_pomdp.policies.table import Table
from bdi_pomdp.trials.statistics import paired_difference

LEARNED = "learned"


class Gain(NamedTuple):
    """By how much the table does better, with its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        mean, low, high = (self.shown(each) for each in self)
        return f"{mean} (95% interval {low} to {high})"

    def shown(self, number: float) -> str:
        """The number, to the digits that the interval's width justifies."""
        width = self.high - self.low
        if not 1e-9 < width < math.inf:
            width = abs(number) / 100 or 1
        return f"{number:,.{max(1 - math.floor(math.log10(width)), 0)}f}"


class Score(NamedTuple):
    """An agent's mean effectiveness, and the table's gain over it on the same seeds."""

    effectiveness: float
    gain: Gain


@dataclass(frozen=True)
class Learned:
    """A learned table and the verdict on it.

    `baseline` names what the table keeps to where the data cannot tell. From a simulator, `gain` is
    measured against the rule that did best in `scores`. From logs, it is an estimate of the reward
    per episode over the logged behaviour, and `coverage` says what the logs hold.
    """

    policy: Table
    baseline: str
    verdict: str
    gain: Gain
    scores: Mapping[str, Score] = field(default_factory=dict, repr=False)
    coverage: Any = field(default=None, repr=False)

    def describe(self) -> dict[str, Any]:
        """Everything but the table, as JSON values."""
        scores = {
            name: {"effectiveness": effectiveness, "gain": gain._asdict()}
            for name, (effectiveness, gain) in self.scores.items()
        }
        return {
            "verdict": self.verdict,
            "baseline": self.baseline,
            "gain": self.gain._asdict(),
            "features": self.policy.space.names,
            "states": self.policy.space.size,
            **({"scores": scores} if scores else {"coverage": self.coverage.describe()}),
        }

    def __str__(self) -> str:
        return self.verdict if self.coverage is None else f"{self.coverage}\n{self.verdict}"


def judge(
    results: Mapping[str, Floats], baseline: str, changed: bool
) -> tuple[str, Gain, dict[str, Score]]:
    """The verdict, the gain and the scores, from each agent's effectiveness in paired trials."""
    scores = {}
    for name, row in sorted(results.items(), key=lambda item: -item[1].mean()):
        difference = paired_difference(results[LEARNED], row)
        gain = Gain(float(difference.mean), *map(float, difference.interval()))
        scores[name] = Score(float(row.mean()), gain)
    rules = [name for name in scores if name != LEARNED]
    best = max(rules, key=lambda name: (scores[name].effectiveness, name == baseline))
    unbeaten = [name for name in [best, *rules] if not scores[name].gain.low > 0]
    rival = unbeaten[0] if unbeaten else best
    theirs, gain = scores[rival]
    ours = gain.shown(scores[LEARNED].effectiveness)
    trials = f"in {len(results[LEARNED]):,} fresh trials"
    figures = f"the table scores {ours} and {rival} {gain.shown(theirs)} {trials}"

    if not unbeaten:
        share = f", or {gain.mean / abs(theirs):.1%}" if theirs else ""
        verdict = f"The table beats every rule tried: {figures}, a gain of {gain}{share}."
    elif gain.high < 0:
        verdict = f"{rival} does better than the table: {figures}, a difference of {gain}."
    elif changed:
        verdict = f"{rival} does as well: {figures}, a difference of {gain}."
    else:
        verdict = (
            f"{baseline} does as well: no change to it showed a gain, so the table repeats it. "
            f"Both score {ours} {trials}."
        )
    return verdict, scores[best].gain, scores
