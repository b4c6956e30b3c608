"""All that a run has simulated and chosen, from which a later run carries on."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bdi_pomdp.learning.estimation.decisions import Decisions, Floats, Tree
from bdi_pomdp.learning.estimation.trees import tested
from bdi_pomdp.policies.base import BASELINE
from bdi_pomdp.trials.running import TRIALS_PER_SEED

# `evaluate` counts trials from 0, so learning starts halfway.
FIRST_TRIAL = TRIALS_PER_SEED // 2
MAX_TRIALS = 2**22

ASK_THE_RULE = {"feature": BASELINE, "is": False, "then": 0, "else": 1}


class Contender(NamedTuple):
    """A policy in a race: a tree as JSON, and the rule that says when to look and is `baseline`."""

    text: str
    rule: str

    @classmethod
    def of(cls, rule: str, tree: Tree = ASK_THE_RULE) -> "Contender":
        return cls(json.dumps(tree, sort_keys=True), rule)

    @property
    def tree(self) -> Tree:
        return json.loads(self.text)

    @property
    def is_rule(self) -> bool:
        return self.tree == ASK_THE_RULE


@dataclass
class Record:
    """A contender's results in a race. A trial that had to be stopped scores NaN."""

    scores: Floats = field(default_factory=lambda: np.empty(0))
    decisions: int = 0
    firings: int = 0


@dataclass
class Race:
    """Paired trials: each contender runs those numbered from `first`, as far as it gets."""

    first: int
    records: dict[Contender, Record] = field(default_factory=dict)

    def __getitem__(self, contender: Contender) -> Record:
        return self.records.get(contender) or Record()

    def finishes(self, contender: Contender) -> bool:
        return not np.isnan(self[contender].scores).any()

    def paired(self, *contenders: Contender) -> Floats:
        """[contender][trial]: the scores in the trials that all of them have run."""
        trials = min(len(self[each].scores) for each in contenders)
        return np.array([self[each].scores[:trials] for each in contenders])


class Batch(NamedTuple):
    """The decisions of some trials in a row. Sorted by `order`, batches do not show the workers."""

    order: tuple[int, int, int]
    contender: Contender
    explores: bool
    decisions: Decisions


class Point(NamedTuple):
    """On the learning curve: the gain over the baseline after so many decisions."""

    decisions: int
    mean: float
    low: float
    high: float


@dataclass
class Experience:
    world: dict[str, Any]
    """The world's name and settings, as a policy records them."""
    seed: int
    spent: int = 0
    budget: int = 0
    """The decisions that the last run was to make, if it had no time limit."""
    next_trial: int = FIRST_TRIAL + 2 * MAX_TRIALS
    longest_trial: int = 0
    mean_trial: float = 0
    batches: list[Batch] = field(default_factory=list)
    pilot: Race = field(default_factory=lambda: Race(FIRST_TRIAL))
    tuning: Race = field(default_factory=lambda: Race(FIRST_TRIAL + MAX_TRIALS))
    tuned_with: int = 0
    """The budget of the run that last tuned the rules to the end."""
    rules: list[str] = field(default_factory=list)
    """The best rule of each family, and the baseline first."""
    standing: dict[str, Contender] = field(default_factory=dict)
    """The last race's best: "overall", of the "simple" ones, of the "rules", and so on."""
    curve: list[Point] = field(default_factory=list)
    judging: Race | None = None
    promising: bool = False
    """Whether the action values last showed a clear gain over the baseline."""

    def take_as_baseline(self, rule: str) -> None:
        """Put a rule first. Policies that went by the last baseline's answer are forgotten."""
        if self.rules[:1] != [rule]:
            self.rules = [rule, *(each for each in self.rules if each != rule)]
            self.judging, self.curve = None, []
            self.standing = {
                kind: each if each.is_rule else each._replace(rule=rule)
                for kind, each in self.standing.items()
                if each.is_rule or BASELINE not in tested(each.tree)
            }

    def new_race(self) -> Race:
        return Race(self.next_trial)
