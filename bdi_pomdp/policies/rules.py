"""A table as a few rules that a person can read."""

import math
from collections.abc import Iterable, Iterator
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
# An edge must be finite, so this one parts the infinities from all other numbers.
_INFINITE = 1e308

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
                    f"{percent(rule.share):>9}  {percent(rule.agreement):>6}  {rule}"
                    for rule in self.rules
                ),
                f"The rules give the table's answer in {percent(self.coverage)} of the decisions "
                f"and {percent(self.state_coverage)} of the states met.",
            ]
        )


def summarize(table: "Table", max_rules: int = 8) -> Summary:
    """The leaves of a small decision tree, most used first.

    That is the table's own tree if it has a small exact one, and otherwise one that imitates it.
    """
    space = table.space
    if any(isinstance(feature, GridCell) for feature in space.features):
        raise InputError("a table over a grid's cells has no short rules; draw it instead")
    visits = np.ones(space.size) if table.visits is None or not table.visits.any() else table.visits
    states = np.flatnonzero(visits)
    choices, weights = table.choices().reshape(-1)[states], visits[states] / visits.sum()
    columns = np.unravel_index(states, space.shape) if space.shape else ()

    def summary(leaves: Iterable[tuple[_Region, int]]) -> Summary:
        rules, agreeing = [], 0
        for region, choice in leaves:
            inside = np.ones(len(states), bool)
            for axis, allowed in region.items():
                inside &= allowed[columns[axis]]
            agrees = inside & (choices == choice)
            share, agreeing = float(weights[inside].sum()), agreeing + int(agrees.sum())
            words = tuple(_words(space.features[axis], region[axis]) for axis in sorted(region))
            agreement = float(weights[agrees].sum()) / share if share else 1.0
            rules.append(Rule(words, table.actions[choice], share, agreement))
        coverage = 1.0 if agreeing == len(states) else sum(r.share * r.agreement for r in rules)
        rules.sort(key=lambda rule: -rule.share)
        return Summary(tuple(rules), coverage, agreeing / len(states))

    if table.made_by.get("exact_tree") and table.fallback is not None:
        own = list(_leaves(table.fallback, space))
        if len(own) <= max_rules:
            return summary(own)
    best = summary([({}, int(np.bincount(choices, weights).argmax()))])
    for count in range(2, max_rules + 1):
        if best.state_coverage == 1:
            break
        found = summary(_leaves(trees.fit(space, states, choices, weights, count), space))
        if found.state_coverage == 1 or found.coverage >= best.coverage + _WORTH_A_RULE:
            best = found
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
            if (narrowed := allowed & region.get(axis, True)).any():
                yield {**region, axis: narrowed}, choice


def _words(feature: Feature, allowed: NDArray[np.bool_]) -> str:
    name, indices = feature.name, np.flatnonzero(allowed).tolist()
    if not isinstance(feature, Category):
        low, high = indices[0], indices[-1] + 1
        least = feature.value(low) if low else -math.inf
        limit = feature.value(high) if high < feature.size else math.inf
        if least >= _INFINITE or limit <= -_INFINITE:
            return f"{name} is {'minus ' * (limit < 0)}infinite"
        if least <= -_INFINITE and limit >= _INFINITE:
            return f"{name} is finite" if limit < math.inf else f"{name} > -inf"
        if not low:
            return f"{name} < {_digits(limit)}"
        if limit == math.inf:
            return f"{name} >= {_digits(least)}"
        return f"{_digits(least)} {'<' if least <= -_INFINITE else '<='} {name} < {_digits(limit)}"
    if feature.size == len(feature.truths) == 2 and len(indices) == 1:
        return name if allowed[feature.truths[True]] else f"not {name}"
    if 2 * len(indices) <= feature.size:
        return f"{name} is " + " or ".join(repr(feature.value(index)) for index in indices)
    others = np.flatnonzero(~allowed).tolist()
    return f"{name} is not " + " or ".join(repr(feature.value(index)) for index in others)


def _digits(number: float) -> str:
    """A cut, with every digit that it needs."""
    if abs(number) >= _INFINITE:
        return "inf" if number > 0 else "-inf"
    return f"{number:g}" if float(f"{number:g}") == number else repr(number).removesuffix(".0")


def percent(share: float) -> str:
    """Only a whole is shown as 100%."""
    return "100%" if share > 1 - 1e-12 else f"{min(share, 0.999):.1%}"
