"""From decisions to policies worth trying: thresholds, a pair of them, and trees.

A tree leaves its baseline only where the other choice wins by a margin of standard errors, much as
in Laroche, Trichelair and Tachet des Combes, "Safe policy improvement with baseline bootstrapping"
(2019).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.action_values import ActionValues
from bdi_pomdp.learning.estimation.decisions import Decisions, Flags, Floats, Tree
from bdi_pomdp.learning.estimation.thresholds import Thresholds, reached
from bdi_pomdp.learning.estimation.trees import Edges, Splitter
from bdi_pomdp.policies.base import BASELINE, HAS_PLAN

MAX_LEAVES, _FEW_LEAVES = 32, 8
# What a leaf must win: a share of the gain's standard error, and of the gain.
_PRICE_IN_DOUBT, _PRICE_IN_GAIN = 0.15, 0.002
_POLICY_ITERATIONS = 2
# An agent that waits without a plan may meet the same state for ever, and repeat one mistake many
# times. So waiting must win by this many standard errors.
_WAITING_CONFIDENCE = 1.5
# The chances of the other choice, in states where the better one is clear and where it is not.
_LEAST_EXPLORATION, _MOST_EXPLORATION = 0.03, 0.35
_BEHAVIOUR_LEAVES = 16
_PROBE_DECAY = 0.97
# For rows that the best policy would have forestalled, since a simpler one may yet meet them.
_UNREACHED_WEIGHT = 0.25
# A category with more values is left to the trees.
_MOST_LABELS = 16


class Proposals:
    """What some decisions suggest in place of a baseline.

    `confidence` is the margin, in standard errors. `start` is the best policy known, if that is not
    the baseline. Outside the rows marked as `supported`, there is no case for leaving the baseline.
    """

    def __init__(
        self,
        decisions: Decisions,
        baseline: Tree,
        edges: Edges,
        *,
        confidence: float,
        start: Tree | None = None,
        supported: Flags | None = None,
    ) -> None:
        self._decisions, self._baseline, self._supported = decisions, baseline, supported
        self._usual = decisions.answers(baseline)
        has_plan = decisions.features.get(HAS_PLAN)
        known = has_plan is not None and has_plan.labels == (False, True)
        self._idle = has_plan.values == 0 if has_plan and known else np.zeros(len(decisions), bool)
        self._confidence, self._edges = confidence, edges
        # Once a policy re-plans in time, a step's delay seems to cost little, and the next policy
        # would put it off for ever. The mean over the iterations does not swing so.
        found = []
        self._start = decisions.answers(baseline if start is None else start)
        self.values = ActionValues(decisions, self._start)
        for left in range(_POLICY_ITERATIONS, -1, -1):
            advantage, self._errors = self.values.advantages()
            found.append(advantage)
            self._advantage = np.mean(found, axis=0)
            self._error = np.sqrt(np.mean(self._errors**2, axis=1))
            self._gains = self._cautious(self._advantage)
            if left:
                self.values.evaluate((self._gains > 0) | (self._idle & ~self._waits()))
        self._first_advantage = found[0]
        wanted = (self._gains > 0) & ~self._idle
        self._gains *= np.where(reached(decisions, wanted), 1, _UNREACHED_WEIGHT)
        used = {name for term in self.values.terms for name in term}
        used |= trees.tested(baseline) | {HAS_PLAN}
        if supported is not None and not supported.all():
            used |= trees.tested(behaviour(replace(decisions, choices=supported)))
        self._names = [name for name in decisions.features if name in used]
        self._splitter = Splitter(decisions, edges, self._names)
        departures = (self._gains > 0) - self._usual
        self.doubt = float(np.sqrt(np.mean((departures @ self._errors) ** 2)))
        """The standard error of the most that could be won."""
        most = float(departures @ self._gains)
        self._price = max(_PRICE_IN_DOUBT * self.doubt, _PRICE_IN_GAIN * most)

    def promise(self, tree: Tree) -> float:
        """A low estimate of the tree's gain over the baseline, summed over the decisions."""
        return float((self._decisions.answers(tree) - self._usual) @ self._gains)

    def worth(self, tree: Tree) -> tuple[float, Floats]:
        """The tree's gain over what was done, summed over the decisions, and draws of its error.

        Unlike `promise`, it allows for the states that the tree would lead to. By the performance
        difference lemma (Kakade and Langford 2002), that takes the tree's own advantages.
        """
        says = self._decisions.answers(tree)
        self.values.evaluate(says)
        advantage, errors = self.values.advantages()
        departures = says - self._decisions.chances
        return float(departures @ advantage), departures @ errors

    @cached_property
    def best(self) -> Tree:
        """The simplest policy that promises about as much as any."""
        simple = [self._baseline, *self.thresholds(1), self.pair()]
        options = [*simple, *self.trees()]
        most = max(map(self.promise, options))
        return next(each for each in options if self.promise(each) >= most - self.doubt / 2)

    def trees(self, may_wait: bool = True) -> list[Tree]:
        """A tree that may wait without a plan, if that pays, and one that does not."""
        planning = self._planning(self._tree(self._gains * ~self._idle, _FEW_LEAVES - 1))
        if may_wait and self._waits():
            waiting = self._tree(self._gains, _FEW_LEAVES)
            waits = not self._decisions.answers(waiting)[self._idle].all()
            if waits and self.promise(waiting) > self.promise(planning) + self._price:
                return [waiting, planning]
        return [planning]

    def thresholds(self, count: int, also: Sequence[str] = ()) -> list[Tree]:
        """The best threshold on each feature named, and on so many of the most promising."""
        own = [name for name in self._names if name not in (HAS_PLAN, BASELINE)]
        rules = {
            name: Thresholds(self._decisions, self._splitter, name, ~self._idle)
            for name in own
            if len(self._decisions.features[name].labels or ()) <= _MOST_LABELS
        }
        advantage = self._supported_only(self._first_advantage)
        gains = {name: each.gains(self._start, advantage) for name, each in rules.items()}
        leading = sorted(gains, key=lambda name: -gains[name].max())[:count]
        names = dict.fromkeys([*(name for name in also if name in rules), *leading])
        return [self._settled(rules[name], gains[name]) for name in names]

    def pair(self) -> Tree:
        """The best two thresholds, joined by "and" or "or"."""
        gains = self._gains * ~self._idle
        return self._planning(
            self._splitter.refined(self._splitter.pair(gains), gains, self._price)
        )

    def probes(self, threshold: Tree, count: int) -> list[Tree]:
        """Thresholds to try in case the estimates err: beside this one, and on other features.

        The latter go by the returns that followed each choice, with no smoothing.
        """
        decisions, planned = self._decisions, ~self._idle
        stump = threshold["else"] if isinstance(threshold, dict) and self._idle.any() else threshold
        near = self._splitter.neighbours(stump, np.flatnonzero(planned))
        luck = (decisions.choices - decisions.chances) * planned
        residuals = self.values.residuals(decisions, decisions.answers(threshold), _PROBE_DECAY)
        gains = luck * residuals + luck**2 * self._advantage
        splitter = Splitter(decisions, self._edges)
        others = decisions.features.keys() - {HAS_PLAN, BASELINE, *trees.tested(stump)}
        stumps = [splitter.stump(gains, [name]) for name in decisions.features if name in others]
        stumps = sorted(
            (each for each in stumps if isinstance(each, dict)),
            key=lambda each: -decisions.answers(each) @ gains,
        )
        return [self._planning(each) for each in [*near, *stumps[:count]]]

    def exploring(self, tree: Tree) -> Tree:
        """The tree with a chance of the other choice, which is highest where that may be better."""
        says = self._decisions.answers(tree)
        lead = np.maximum(self._advantage * (2 * says - 1), 0) / np.maximum(self._error, 1e-300)
        chances = np.clip(
            0.5 / (1 + np.minimum(lead, 99) ** 2 / 4), _LEAST_EXPLORATION, _MOST_EXPLORATION
        )
        sides = (
            self._splitter.regress(np.abs(choice - chances), 1.0 * (says == choice), 6)
            if (says == choice).any()
            else abs(choice - _MOST_EXPLORATION)
            for choice in (0, 1)
        )
        return trees.grafted(tree, *sides)

    def _settled(self, rules: Thresholds, gains: Floats) -> Tree:
        """A threshold is best given how the agent goes on, so it is set under its own values."""
        stump = rules.best(gains)
        for _ in range(_POLICY_ITERATIONS):
            says = self._decisions.answers(self._planning(stump))
            self.values.evaluate(says)
            # Summing over the iterations keeps the threshold from swinging to and fro.
            gains = gains + rules.gains(says, self._supported_only(self.values.advantages(0)[0]))
            stump, before = rules.best(gains), stump
            if stump == before:
                break
        return self._planning(stump)

    def _tree(self, gains: Floats, leaves: int) -> Tree:
        """The best tree, or one of at most so many leaves if that is about as good."""
        tree = trees.rounded(self._splitter.regress(1.0 * (gains > 0), np.abs(gains), MAX_LEAVES))
        for _ in range(3):
            tree, before = self._splitter.refined(tree, gains, self._price), tree
            if tree == before:
                break
        small, price = tree, self._price
        while trees.size(small) > leaves and 0 < price < np.abs(gains).sum():
            small = self._splitter.refined(small, gains, price := 1.4 * price)
        loss = (self._decisions.answers(tree) - self._decisions.answers(small)) @ gains
        return small if loss <= 4 * self._price else tree

    def _cautious(self, advantage: Floats) -> Floats:
        margin = self._confidence * self._error * (2 * self._usual - 1)
        return self._supported_only(advantage + margin)

    def _supported_only(self, gains: Floats) -> Floats:
        if self._supported is None:
            return gains
        return np.where(
            self._supported, gains, (np.abs(gains) + self._error) * (2 * self._usual - 1)
        )

    def _waits(self) -> bool:
        if (self._idle & (self._usual == 0)).any():
            return True
        waiting = 1.0 * (self._idle & (self._gains < 0))
        error = np.sqrt(np.mean((waiting @ self._errors) ** 2))
        return bool(-waiting @ self._advantage > _WAITING_CONFIDENCE * error)

    def _planning(self, tree: Tree) -> Tree:
        return trees.planning(tree) if self._idle.any() else tree


def behaviour(decisions: Decisions, leaves: int = _BEHAVIOUR_LEAVES) -> Tree:
    """A tree whose leaves are the shares of the decisions that were to deliberate."""
    choices = 1.0 * decisions.choices
    # Chance alone rarely removes twelve times the variance.
    least = 12 * max(float(choices.var()), 1e-3) if len(choices) > 50 else 0.0
    return Splitter(decisions, {}).regress(choices, np.ones(len(choices)), leaves, least)
