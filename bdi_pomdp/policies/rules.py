"""A table as a few rules that a person can read."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies import tree as trees
from bdi_pomdp.policies.features import Category, Feature, GridCell
from bdi_pomdp.policies.space import StateSpace

if TYPE_CHECKING:
    from bdi_pomdp.policies.table import Table

# A further rule must explain this share of the decisions to be worth reading.
_WORTH_A_RULE = 0.001

_Region = dict[int, NDArray[np.bool_]]


class Rule(NamedTuple):
    """`share` of the decisions meet the conditions; the table agrees on `agreement` of those."""

    conditions: tuple[str, ...]
    action: object
    share: float
    agreement: float

    def __str__(self) -> str:
        when = f"when {' and '.join(self.conditions)}" if self.conditions else "always"
        return f"{self.action} {when}"


class Summary(NamedTuple):
    """Rules of which exactly one applies in each state.

    They give the table's answer in `coverage` of the decisions that it was learned from, and in
    `state_coverage` of the states met. A table that was not learned weighs all states alike.
    """

    rules: tuple[Rule, ...]
    coverage: float
    state_coverage: float

    def describe(self) -> dict[str, object]:
        return {**self._asdict(), "rules": [rule._asdict() for rule in self.rules]}

    def __str__(self) -> str:
        return "\n".join(
            [
                "decisions  agrees  rule",
                *(
                    f"{_percent(rule.share):>9}  {_percent(rule.agreement):>6}  {rule}"
                    for rule in self.rules
                ),
                f"The rules give the table's answer in {_percent(self.coverage)} of the decisions "
                f"and {_percent(self.state_coverage)} of the states met.",
            ]
        )


def summarize(table: "Table", max_rules: int = 8) -> Summary:
    """The leaves of a small decision tree that imitates the table, most used first."""
    space = table.space
    if any(isinstance(feature, GridCell) for feature in space.features):
        raise InputError("a table over a grid's cells has no short rules; draw it instead")
    visits = np.ones(space.size) if table.visits is None else table.visits
    states = np.flatnonzero(visits)
    choices, weights = table.choices().reshape(-1)[states], visits[states] / visits.sum()

    columns = np.unravel_index(states, space.shape)
    best = Summary((), -1, 0)
    for leaves in range(1, max_rules + 1):
        rules, agreeing = [], 0
        for region, choice in _leaves(trees.fit(space, states, choices, weights, leaves), space):
            inside = np.ones(len(states), bool)
            for axis, allowed in region.items():
                inside &= allowed[columns[axis]]
            agrees = inside & (choices == choice)
            share, agreeing = float(weights[inside].sum()), agreeing + int(agrees.sum())
            words = tuple(_words(space.features[axis], region[axis]) for axis in sorted(region))
            agreement = float(weights[agrees].sum()) / share
            rules.append(Rule(words, table.actions[choice], share, agreement))
        exact = agreeing == len(states)
        coverage = 1.0 if exact else sum(rule.share * rule.agreement for rule in rules)
        if exact or coverage >= best.coverage + _WORTH_A_RULE:
            rules.sort(key=lambda rule: -rule.share)
            best = Summary(tuple(rules), coverage, agreeing / len(states))
        if exact:
            break
    return best


def state_in_words(space: StateSpace, number: int) -> str:
    """The conditions that single out one state."""
    indices = np.unravel_index(number, space.shape)
    conditions = [
        _words(feature, np.arange(feature.size) == index)
        for feature, index in zip(space.features, indices, strict=True)
        if feature.size > 1
    ]
    return " and ".join(conditions) or "in any state"


def _leaves(tree: trees.Tree, space: StateSpace) -> Iterator[tuple[_Region, int]]:
    """For each leaf, the values that each tested feature may have there, and its action."""
    if not isinstance(tree, dict):
        yield {}, tree
        return
    axis = space.names.index(tree["feature"])
    holds = trees.passing(tree, space.features[axis])
    for side, allowed in (("then", holds), ("else", ~holds)):
        for region, choice in _leaves(tree[side], space):
            yield {**region, axis: allowed & region.get(axis, True)}, choice


def _words(feature: Feature, allowed: NDArray[np.bool_]) -> str:
    name, indices = feature.name, np.flatnonzero(allowed).tolist()
    if not isinstance(feature, Category):
        low, high = indices[0], indices[-1] + 1
        if high == feature.size:
            return f"{name} >= {feature.value(low):g}"
        below = f"{name} < {feature.value(high):g}"
        return f"{feature.value(low):g} <= {below}" if low else below
    if feature.values == (False, True):
        return name if allowed[1] else f"not {name}"
    if 2 * len(indices) <= feature.size:
        return f"{name} is " + " or ".join(repr(feature.value(index)) for index in indices)
    others = np.flatnonzero(~allowed).tolist()
    return f"{name} is not " + " or ".join(repr(feature.value(index)) for index in others)


def _percent(share: float) -> str:
    """Only a whole is shown as 100%."""
    return "100%" if share > 1 - 1e-12 else f"{min(share, 0.999):.1%}"
