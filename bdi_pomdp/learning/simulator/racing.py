"""Choose among policies by paired trials, and where those cannot tell, by what was expected."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bdi_pomdp.learning.estimation.decisions import Floats
from bdi_pomdp.learning.simulator.budget import Budget
from bdi_pomdp.learning.simulator.experience import Contender, Race
from bdi_pomdp.learning.simulator.sampler import Sampler

# In standard errors of a mean score: the most that expectations can make up for, since they may
# be far out, and the lag at which a contender drops out.
_MOST_HEAD_START, _HOPELESS = 3.0, 4.0
_LEAST_TRIALS = 6
# The loss in one trial that settles the matter, in standard deviations of a trial's score.
_DISASTER = 5


class Prior(NamedTuple):
    """Each contender's expected score, but for a constant, and the standard error of these."""

    means: dict[Contender, float]
    error: float
    spread: float = 0
    """The standard deviation of one trial's score, if known."""


def rank(
    sampler: Sampler, budget: Budget, race: Race, prior: Prior, share: float, trial_length: float
) -> list[Contender]:
    """Race until the share of the budget is used, and return the contenders best first.

    The first is the baseline, which always runs. Of the others the most promising do, as many as
    the budget allows, and after each heat the worse half drops out.
    """
    baseline, start = next(iter(prior.means)), budget.used
    ranked = sorted(prior.means, key=lambda each: -prior.means[each])
    places = max(int(budget.room(share) / trial_length / _LEAST_TRIALS / 1.5), 2)
    running = [baseline, *[each for each in ranked if each != baseline][: places - 1]]
    # One trial shows a policy that waits for ever, whose place then goes to the next in line.
    sampler.run(race, running, share, trials=1)
    for each in running[1:]:
        if not race.finishes(each) or _is_disaster(race, each, baseline, prior.spread):
            ranked.remove(each)
            running.remove(each)
            running += [other for other in ranked if other not in running][:1]
    heats = math.ceil(math.log2(len(running)))
    for heat in range(1, heats + 1):
        sampler.run(race, running, start + (share - start) * heat / heats)
        merits = _merits(
            race, [each for each in running if race.finishes(each)] or [baseline], prior
        )
        running = sorted(merits, key=lambda each: -merits[each])
        ranked = running + [each for each in ranked if each not in running and race.finishes(each)]
        close = [each for each in running if merits[each] > merits[running[0]] - _HOPELESS]
        running = close[: max(math.ceil(len(running) / 2), 2)]
        if len(running) == 1:
            break
    return ranked


def _is_disaster(race: Race, contender: Contender, baseline: Contender, spread: float) -> bool:
    ours, theirs = race.paired(contender, baseline).sum(axis=1)
    return bool(0 < _DISASTER * spread < theirs - ours)


def _merits(race: Race, contenders: Sequence[Contender], prior: Prior) -> dict[Contender, float]:
    """The posterior means, in units of the trials' standard error."""
    scores = race.paired(*contenders)
    expected = np.array([prior.means[each] for each in contenders])
    expected -= expected.max()
    if len(contenders) == 1 or scores.shape[1] < 2:
        return dict(zip(contenders, expected / prior.error, strict=True))
    means, error = scores.mean(axis=1), _standard_error(scores) or 1e-9 * prior.error
    head_starts = np.maximum(expected * error / prior.error**2, -_MOST_HEAD_START)
    return dict(zip(contenders, (means - means.max()) / error + head_starts, strict=True))


def _standard_error(scores: Floats) -> float:
    """Of a mean score, beside the others'. One disastrous contender does not blur the rest."""
    first, second = np.triu_indices(len(scores), 1)
    spreads = (scores[first] - scores[second]).std(axis=1, ddof=1)
    return float(np.median(spreads)) / math.sqrt(2 * scores.shape[1])
