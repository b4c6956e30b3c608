"""Keep a table from holding plans for longer than the logs can vouch for.

An agent that re-plans at an interval never logs an old plan. Among young plans one more step always
looks cheaper than planning, so the table would put that off for ever. It may go past the logged
ages only if other features show a plan's wear, and set it off in good time.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.action_values import ActionValues
from bdi_pomdp.learning.estimation.decisions import GOES_ON, Column, Decisions, Tree
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.learning.logs.coverage import LEAST_TRIES

# The share of the steps without a new plan in which a plan's age must rise.
_RISING = 0.95
# Standard errors by which old plans must do worse than the other features foretell.
_SIGNIFICANCE = 3
# A table that would keep a plan for so many times the logged age has no real trigger.
_FARTHEST = 10


class AgeLimit(NamedTuple):
    """The feature that the logged interval goes by, and a value that it seldom passed."""

    feature: str
    age: float
    steps: float
    """The mean length of a logged plan."""
    hides_wear: bool
    """Whether the age tells of a plan's worth what the other features do not."""

    def imposed(self, tree: Tree, decisions: Decisions) -> Tree:
        """The tree, made to deliberate from this age on unless it can be trusted there."""
        ages, says = decisions.features[self.feature].values, decisions.answers(tree)
        old = (ages >= np.median(ages)) & (ages < self.age)
        has_trigger = says[old].sum() * _FARTHEST * self.steps >= old.sum()
        trusted = has_trigger and not self.hides_wear and not self._has_trap(tree, decisions)
        if trusted or says[ages >= self.age].all():
            return tree
        return {"feature": self.feature, "below": self.age, "then": tree, "else": 1}

    def _has_trap(self, tree: Tree, decisions: Decisions) -> bool:
        """Whether old plans are kept in a leaf that no logged step leaves, as in "never re-plan in
        the sun". One that episodes reach only at their very end does no harm."""
        old = {self.feature: Column(np.full(len(decisions), self.age))}
        aged = replace(decisions, features={**decisions.features, **old})
        leaves, keeps = aged.answers(_numbered(tree, count())), aged.answers(tree) == 0
        ended = decisions.ends != GOES_ON
        moves_on = (leaves != np.roll(leaves, -1)) & ~ended
        return any(
            not moves_on[rows].any() and rows.sum() > self.steps * ended[rows].sum()
            for rows in (leaves == leaf for leaf in np.unique(leaves[keeps]))
        )

    def bounds(self, tree: Tree) -> bool:
        """Whether it was imposed on this tree."""
        root = tree if isinstance(tree, dict) else {}
        return (root.get("feature"), root.get("below")) == (self.feature, self.age)

    def advice(self) -> str:
        return (
            f"The logs show too little of plans whose {self.feature} is {self.age:g} or more, so "
            "the table re-plans by then. Log with a longer interval to see whether it can wait."
        )


def age_limit(decisions: Decisions, usual: Tree, edges: Edges) -> AgeLimit | None:
    """None unless the usual choice is to deliberate whenever a plan has reached some age."""
    acted = ~decisions.choices
    for name, column in decisions.features.items():
        if name not in trees.tested(usual) or not _is_age(name, decisions):
            continue
        last_tried = np.sort(column.values[acted])[-LEAST_TRIES]
        if not (beyond := column.values > last_tried).any():
            continue
        age = trees.short(last_tried, column.values[beyond].min())
        if np.array_equal(column.values, np.ceil(column.values)):
            age = float(np.ceil(age))
        if name in edges:
            age = max((edge for edge in edges[name] if edge <= age), default=min(edges[name]))
        if decisions.answers(usual)[beyond].all():
            steps = 1 / float(decisions.choices.mean())
            return AgeLimit(name, age, steps, _hides_wear(name, decisions))
    return None


def _numbered(tree: Tree, numbers: Iterator[int]) -> Tree:
    """The tree with a number of its own in each leaf."""
    if not isinstance(tree, dict):
        return next(numbers)
    return tree | {side: _numbered(tree[side], numbers) for side in ("then", "else")}


def _is_age(name: str, decisions: Decisions) -> bool:
    """Whether a number rises with each step, and starts anew with each plan."""
    values, labels = decisions.features[name]
    if labels is not None or not np.isfinite(values).all():
        return False
    goes_on, deliberated = decisions.ends[:-1] == GOES_ON, decisions.choices[:-1]
    kept, renewed = goes_on & ~deliberated, goes_on & deliberated
    if min(kept.sum(), renewed.sum()) < LEAST_TRIES:
        return False
    rises = np.mean(np.diff(values)[kept] > 0) >= _RISING
    return bool(rises and values[1:][renewed].mean() < values[1:][kept].mean())


def _hides_wear(name: str, decisions: Decisions) -> bool:
    """Whether acting on an old plan turns out worse than values that know no age expect."""
    others = {key: column for key, column in decisions.features.items() if key != name}
    blind = replace(decisions, features=others)
    # The values are of a policy that ignores the age too, or that would show in their errors.
    policy = np.full(len(decisions), decisions.choices.mean())
    acted = ~decisions.choices
    errors = ActionValues(blind, policy).residuals(blind, policy, decay=0)[acted]
    ages = decisions.features[name].values[acted]
    products = (ages - ages.mean()) * (errors - errors.mean())
    return bool(products.sum() < -_SIGNIFICANCE * np.linalg.norm(products))
