"""Policy iteration by simulation: explore, estimate, and race what the estimates propose.

Features are rarely Markov, so estimates only propose. Paired trials choose, and where those cannot
tell, the estimates and simplicity do.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bdi_pomdp.learning.estimation import tables, trees
from bdi_pomdp.learning.estimation.decisions import Decisions, Tree
from bdi_pomdp.learning.estimation.estimator import Proposals
from bdi_pomdp.learning.simulator import baselines, racing
from bdi_pomdp.learning.simulator.budget import Budget
from bdi_pomdp.learning.simulator.experience import ASK_THE_RULE, Contender, Point, Race
from bdi_pomdp.learning.simulator.sampler import Sampler
from bdi_pomdp.learning.simulator.training_data import MAX_EXPLORED, TrainingData, general_tree
from bdi_pomdp.policies.base import BASELINE, MOVES
from bdi_pomdp.trials.statistics import paired_difference

ROUNDS = 4
_TRIALS_A_ROUND = 8
# The last race's share of the search, and exploring's share of each round.
_LAST_RACE, _EXPLORING = 0.15, 0.85
_FIRST_EXPLORATION = 0.05, 0.15
# Standard errors by which a change must win. Trials follow, so a small margin will do.
_CONFIDENCE = 0.5
# What doubling a tree's leaves must bring, in standard errors of the estimates.
_SIMPLICITY = 0.1
_PROBES = 3
_INCUMBENTS = "overall", "simple"
# The decisions in any fit but the last, which only steers the exploring.
_ROUGH_FIT = 30_000


class Search:
    def __init__(self, data: TrainingData, sampler: Sampler, budget: Budget) -> None:
        self._data, self._experience = data, data.experience
        self._sampler, self._budget = sampler, budget
        # The effectiveness that a unit of reward brings, and a trial's standard deviation.
        self._worth, self._spread = 1.0, 0.0
        self._plain: dict[Contender, Tree] = {}

    @property
    def _rule(self) -> str:
        return self._experience.rules[0]

    def run(self, share: float, announce: Callable[[str], None]) -> None:
        """Improve on the baseline until the share of the budget is used."""
        budget, experience = self._budget, self._experience
        trials = budget.room(share) / experience.mean_trial
        rounds = min(ROUNDS, math.ceil(trials / _TRIALS_A_ROUND)) if trials >= 2 else 0
        start, span = budget.used, (share - budget.used) * (1 - _LAST_RACE) / max(rounds, 1)
        best = experience.standing.get("overall", Contender.of(self._rule))
        # Exploring must leave plans to grow about as old as the baseline lets them.
        tuned = experience.tuning[Contender.of(self._rule)]
        rarely, often = _FIRST_EXPLORATION
        chance = min(max(2 * tuned.firings / max(tuned.decisions, 1), rarely), often)
        tree = trees.grafted(best.tree, chance, 1 - often)
        for rule in experience.rules if rounds else ():
            if (plain := self._data.plain_tree(rule)) is not None:
                self._plain[Contender.of(rule)] = plain
        for number in range(rounds):
            rule = self._rule
            announce(f"improving on {rule}, round {number + 1} of {rounds}")
            race, explorer = experience.new_race(), Contender.of(rule, tree)
            experience.judging = None
            most = math.ceil(self._data.most_explored / rounds / experience.mean_trial)
            until = start + span * (number + _EXPLORING)
            self._sampler.run(race, [explorer], until, trials=most, explores=True)
            self._worth = self._worth_of_reward(race, explorer) or self._worth
            if len(scores := race[explorer].scores) > 4:
                self._spread = float(scores.std())
            last = number == rounds - 1
            tree = self._improve(share if last else start + span * (number + 1), last)

    def _improve(self, share: float, last: bool) -> Tree:
        """Race the proposals against the best so far. Returns the next policy to explore by."""
        experience, baseline = self._experience, Contender.of(self._rule)
        decisions, usual = self._data.around(self._rule, MAX_EXPLORED if last else _ROUGH_FIT)
        known = self._incumbents(decisions, usual)
        best, simple = (
            known.get(experience.standing.get(kind, baseline), usual) for kind in _INCUMBENTS
        )
        proposals = Proposals(
            decisions, simple, self._data.edges, confidence=_CONFIDENCE, start=best
        )
        # Only trials can show that a policy does not wait for ever.
        may_wait = self._budget.room(share) > (6 if last else 2) * experience.mean_trial
        thresholds = proposals.thresholds(1 + last, [MOVES] * self._rule.startswith("every:"))
        for tree in [*thresholds, proposals.pair(), *proposals.trees(may_wait)]:
            if tables.fits_a_table(tree, decisions):
                known.setdefault(self._contender(tree), tree)

        prior = self._prior(proposals, decisions, known)
        # Where the budget allows, the race also takes what the estimates cannot speak for.
        for each, tree, mean in self._probes(proposals, thresholds, prior):
            if each not in known:
                known[each], prior.means[each] = tree, mean
        for name in experience.rules[1:3] if last else ():
            if not baselines.beaten(experience.tuning, name, self._rule):
                prior.means.setdefault(Contender.of(name), prior.means[baseline] - prior.error / 2)
        race = experience.new_race()
        ranked = racing.rank(self._sampler, self._budget, race, prior, share, experience.mean_trial)
        self._note(race, ranked)
        if not last and usual != ASK_THE_RULE and baseline in self._plain:
            experience.take_as_baseline(next(each.rule for each in ranked if each in self._plain))
        return proposals.exploring(known.get(ranked[0], usual))

    def _incumbents(self, decisions: Decisions, usual: Tree) -> dict[Contender, Tree]:
        """The baseline first, the last race's winners, and the rules that the features tell.

        Tuning is short, and the estimates can say as much about those rules as it did.
        """
        baseline = Contender.of(self._rule)
        entered: dict[Contender, Tree | None] = {**self._plain} if baseline in self._plain else {}
        for each in filter(None, map(self._experience.standing.get, _INCUMBENTS)):
            entered.setdefault(each, general_tree(each.rule) if each.is_rule else each.tree)
        known = {baseline: usual}
        for each, tree in entered.items():
            if tree is not None and trees.tested(tree) <= decisions.features.keys():
                known.setdefault(each, tree)
        return known

    def _probes(
        self, proposals: Proposals, thresholds: Sequence[Tree], prior: racing.Prior
    ) -> list[tuple[Contender, Tree, float]]:
        """More thresholds, each expected to be a standard error behind its nearest relative."""
        means = prior.means
        best = max(thresholds, key=lambda t: means.get(self._contender(t), -math.inf), default=0)
        usual = means[Contender.of(self._rule)]
        near = means.get(self._contender(best), usual)
        found = []
        for tree in proposals.probes(best, _PROBES):
            mean = near if trees.tested(tree) == trees.tested(best) else min(near, usual)
            found.append((self._contender(tree), tree, mean - prior.error))
        return found

    def _prior(
        self, proposals: Proposals, decisions: Decisions, known: dict[Contender, Tree]
    ) -> racing.Prior:
        """What the estimates expect. Of contenders that have always agreed, the first stays."""
        distinct: dict[bytes, Contender] = {}
        for each, tree in known.items():
            distinct.setdefault(decisions.answers(tree).astype(bool).tobytes(), each)
        baseline = next(iter(known))
        rules = [each for each in distinct.values() if each.is_rule and each != baseline]
        hopeless = sorted(rules, key=lambda each: -proposals.promise(known[each]))[2:]
        worths = {
            each: proposals.worth(known[each]) for each in distinct.values() if each not in hopeless
        }
        # A policy that is far from any tried is uncertain, and counts for less.
        promises = {
            each: mean - _CONFIDENCE * errors.std() for each, (mean, errors) in worths.items()
        }
        best = max(promises, key=promises.__getitem__)
        gain = promises[best] - promises[baseline]
        doubt = (worths[best][1] - worths[baseline][1]).std() or proposals.doubt
        self._experience.promising = gain > 2 * doubt
        # Beside their noise, the estimates may be wrong by a quarter.
        error = math.hypot(doubt, gain / 4) or 1e-9
        scale = self._worth * self._experience.mean_trial / len(decisions)
        means = {}
        for each, promise in promises.items():
            doublings = 1 if each.is_rule else math.log2(trees.size(each.tree))
            means[each] = scale * (promise - _SIMPLICITY * error * doublings)
        return racing.Prior(means, scale * error, self._spread)

    def _worth_of_reward(self, race: Race, explorer: Contender) -> float:
        """The effectiveness that a unit of reward brings, judged by how much each varies."""
        batches = [each for each in self._experience.batches if each.order[0] == race.first]
        if len(race[explorer].scores) < 2 or not batches or not race.finishes(explorer):
            return 0
        decisions = Decisions.join([batch.decisions for batch in batches])
        totals = np.diff(np.cumsum(decisions.rewards)[decisions.ends != 0], prepend=0)
        varies = totals.std() > 1e-9 * np.abs(totals).max()
        return float(race[explorer].scores.std() / totals.std()) if varies else 0

    def _note(self, race: Race, ranked: Sequence[Contender]) -> None:
        kinds: dict[str, Callable[[Contender], bool]] = {
            "overall": lambda each: True,
            "simple": lambda each: each.is_rule or is_threshold(each.tree),
            "rule": lambda each: each.is_rule,
            "threshold": lambda each: is_threshold(each.tree),
            "learned": lambda each: not each.is_rule,
        }
        found = {kind: next(filter(test, ranked), None) for kind, test in kinds.items()}
        self._experience.standing = {kind: each for kind, each in found.items() if each}
        gain = paired_difference(*race.paired(ranked[0], Contender.of(self._rule)))
        if gain.trials > 1:
            point = map(float, (gain.mean, *gain.interval()))
            self._experience.curve.append(Point(self._budget.spent, *point))

    def _contender(self, tree: Tree) -> Contender:
        """A general rule goes by its own name, so that it is never said to beat itself."""
        names = ["bold", "cautious"]
        if MOVES not in self._data.own_features:
            cuts = [test["below"] for test in trees.tests(tree) if test["feature"] == MOVES]
            names += [f"every:{cut:.0f}" for cut in cuts if cut >= 1]
        alike = [name for name in names if tree == general_tree(name)]
        if alike and self._data.always_looks(self._rule):
            return Contender.of(alike[0])
        return Contender.of(self._rule, tree)


def is_threshold(tree: Tree) -> bool:
    """Whether it plans when there is no plan, and otherwise tests one of the features."""
    rest = tree["else"] if isinstance(tree, dict) and tree == trees.planning(tree["else"]) else tree
    return trees.size(rest) == 2 and BASELINE not in trees.tested(rest)
