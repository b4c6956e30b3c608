"""The last trials, on fresh seeds, which give the verdict."""

from typing import NamedTuple

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.learning.estimation.decisions import Floats
from bdi_pomdp.learning.simulator.budget import Budget
from bdi_pomdp.learning.simulator.experience import Contender, Experience, Race
from bdi_pomdp.learning.simulator.sampler import Sampler
from bdi_pomdp.trials.statistics import Estimate, paired_difference

# The rules that lost in tuning run for this share of the judging, and then only the best of them.
_FOR_ALL = 0.3
_LEAST_TRIALS = 2


class Judged(NamedTuple):
    """The policy, and the scores in the judging trials. Rules that were far behind ran fewer."""

    policy: Contender
    scores: dict[Contender, Floats]
    finalists: list[Contender]


def finalists(experience: Experience) -> list[Contender]:
    """The best policy, the baseline, and the best learned policy, threshold and rule."""
    baseline, standing = Contender.of(experience.rules[0]), experience.standing
    best = standing.get("overall", baseline)
    kinds = ("rule", "learned" if best.is_rule else "threshold")
    return list(dict.fromkeys([best, baseline, *(standing[k] for k in kinds if k in standing)]))


def run(sampler: Sampler, budget: Budget, experience: Experience) -> None:
    race = experience.judging = experience.judging or experience.new_race()
    main, start = finalists(experience), budget.used
    others = [each for each in map(Contender.of, experience.rules) if each not in main]
    sampler.run(race, main, 1, trials=_LEAST_TRIALS)
    for each in others:
        sampler.run(race, [each], start + (1 - start) / 2, trials=_LEAST_TRIALS)
    others = [each for each in others if len(race[each].scores) >= _LEAST_TRIALS]
    sampler.run(race, main + others, start + (1 - start) * _FOR_ALL)
    close = [each for each in others if not _lead(race, main[0], each).interval()[0] > 0]
    close.sort(key=lambda each: _lead(race, main[0], each).mean)
    sampler.run(race, main + close[:1], 1)


def outcome(experience: Experience) -> Judged:
    """What the trials so far show.

    These trials are few, so the policy gives way only to one that beats it significantly. If the
    estimates saw no clear gain in it either, a smaller lead will do, and any lead of a rule.
    """
    if not experience.rules:
        return Judged(Contender.of("bold"), {}, [])
    race, main = experience.judging or Race(0), finalists(experience)
    ran = [each for each in race.records if len(race[each].scores) and race.finishes(each)]
    if not race.finishes(baseline := Contender.of(experience.rules[0])):
        raise InputError("some trials do not come to an end; give the world a time limit")
    policy = main[0] if race.finishes(main[0]) else baseline
    most = max((len(race[each].scores) for each in ran), default=0)
    main = [each for each in ran if each in main or len(race[each].scores) >= 0.8 * most]
    for each in main:
        lead = _lead(race, each, policy)
        needed = lead.margin()
        if not (experience.promising or policy.is_rule):
            needed = 0 if each.is_rule else lead.error
        elif each.is_rule and policy.is_rule:
            needed = lead.error
        if lead.mean > needed:
            policy = each
    return Judged(policy, {each: race[each].scores for each in ran}, main)


def _lead(race: Race, first: Contender, second: Contender) -> Estimate:
    return paired_difference(*race.paired(first, second))
