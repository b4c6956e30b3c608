"""The rules that a learned table must beat, each with its number tuned."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bdi_pomdp.agents.strategies import GENERAL_RULES, Rules
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.learning.simulator.budget import Budget
from bdi_pomdp.learning.simulator.experience import Contender, Experience, Race
from bdi_pomdp.learning.simulator.sampler import Sampler
from bdi_pomdp.trials.statistics import paired_difference

CANDIDATES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_HEATS = 4
# However long trials are, one for each rule may take no more than this share of the budget.
_MOST_FOR_A_FIRST_LOOK = 0.4
# A rule that fires once in 100 decisions is silent for this many in only one run of twenty.
_TELLING_SILENCE = 300

Families = Mapping[str, Sequence[str]]


def families(rules: Rules, values: Mapping[str, Sequence[float]]) -> Families:
    """For each rule, the names that `evaluate` knows it by: one for each value of its number."""
    for key in values:
        if key not in rules:
            raise InputError(f"in the world's candidates: {unknown('rule', key, rules)}")
    found = {}
    for key in rules:
        name, colon, _ = key.partition(":")
        if colon and (numbers := sorted(set(values.get(key, CANDIDATES)))):
            found[key] = [f"{name}:{number:.12g}" for number in numbers]
        elif not colon and values.get(key, True):
            found[key] = [name]
    if not found:
        raise InputError("the world's candidates leave no rule; keep at least one")
    return found


def tune(sampler: Sampler, budget: Budget, race: Race, found: Families, share: float) -> None:
    """Race the rules until the share of the budget is used. After each heat the worse half goes.

    A number starts at every third of its values, and the neighbours of its best join later.
    """
    start = budget.used
    # A world's own rules come first, in case the budget does not reach all.
    keys = sorted(found, key=lambda key: key in GENERAL_RULES)
    running = [name for key in keys for name in found[key][len(found[key]) > 2 :: 3]]
    for name in running:
        sampler.run(race, [Contender.of(name)], _MOST_FOR_A_FIRST_LOOK, trials=1)
    for heat in range(1, _HEATS + 1):
        sampler.run(race, list(map(Contender.of, running)), start + (share - start) * heat / _HEATS)
        if not (running := _ranked(race, running)):
            return
        leader, tried = running[0], {each.rule for each in race.records if len(race[each].scores)}
        kept = [name for at, name in enumerate(running) if not _has_twin(race, name, running[:at])]
        kept = [name for name in kept if not beaten(race, name, leader)]
        kept = kept[: max(math.ceil(len(running) / 2), 2)]
        # The best number may lie between those tried.
        bests = {_family(name): name for name in reversed(running if heat == 1 else kept)}
        near = [each for name in running if name in bests.values() for each in _beside(found, name)]
        running = kept + [name for name in near if name not in tried][: 4 * (heat < _HEATS)]
        if len(running) == 1:
            return


def standings(race: Race, found: Families) -> list[str]:
    """Each family's best rule, the best of all first. One whose trials do not end is left out."""
    best: dict[str, str] = {}
    for name in _ranked(race, [name for names in found.values() for name in names]):
        best.setdefault(_family(name), name)
    return list(best.values())


def preferring(
    plain: str, rules: list[str], sampler: Sampler, race: Race, share: float
) -> list[str]:
    """The standings with a plain rule first, unless the leader still beats it on a second look."""
    trials = len(race[Contender.of(rules[0])].scores)
    sampler.run(race, [Contender.of(plain)], share, trials=trials)
    if not race.finishes(Contender.of(plain)) or beaten(race, plain, rules[0], 0.9):
        return rules
    return sorted(rules, key=lambda name: name != plain)


def beaten(race: Race, name: str, leader: str, level: float = 0.99) -> bool:
    scores = race.paired(Contender.of(leader), Contender.of(name))
    return bool(paired_difference(*scores).interval(level)[0] > 0)


def warnings(experience: Experience, found: Families, given: Mapping) -> Iterator[str]:
    """What looks wrong with the rules. `given` are the world's candidates."""
    race, best = experience.tuning, experience.rules
    races = [race, *filter(None, [experience.judging])]
    for key, names in found.items():
        records = [each[Contender.of(name)] for each in races for name in names]
        decisions = sum(record.decisions for record in records)
        remedy = f"; give values at its own scale in the world's candidates[{key!r}]"
        if not decisions or key == "bold":
            continue
        if key not in GENERAL_RULES and not any(record.firings for record in records):
            if decisions >= _TELLING_SILENCE:
                silence = f"never fired while there was a plan, in {decisions:,} decisions"
                yield f"the rule {key} {silence}" + remedy * (":" in key)
        elif len(names) > 2 and (key not in {*given, *GENERAL_RULES} or best[0] in names):
            # every:1 is as often as can be, and a rule that does not fire is as seldom.
            ends = {names[0], names[-1]} - {"every:1"}
            for name in ends.intersection(best):
                if race[Contender.of(name)].firings:
                    yield f"{name} did best of {key}, and is at the end of the values tried{remedy}"


def _ranked(race: Race, names: Sequence[str]) -> list[str]:
    """Those that ran to the end, best first. Those that dropped out earlier come later."""
    scores = {name: race[Contender.of(name)].scores for name in names}
    ran = [name for name in names if len(scores[name]) and not np.isnan(scores[name]).any()]
    return sorted(ran, key=lambda name: (-len(scores[name]), -scores[name].mean()))


def _has_twin(race: Race, name: str, others: Sequence[str]) -> bool:
    """Whether it has so far done just what another did, and would only take up a place."""
    ours = race[Contender.of(name)]
    return any(
        ours.firings == theirs.firings and np.array_equal(ours.scores, theirs.scores)
        for theirs in (race[Contender.of(other)] for other in others)
    )


def _beside(found: Families, name: str) -> list[str]:
    names = next(names for names in found.values() if name in names)
    at = names.index(name)
    return [*names[max(at - 1, 0) : at], *names[at + 1 : at + 2]]


def _family(name: str) -> str:
    return name.partition(":")[0]
