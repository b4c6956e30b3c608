"""Small decision trees over named features: a table's fallback, and its summary in words.

A tree is JSON. A leaf is an action's number. A branch is {"feature", "then", "else"} with one test:
"below" (a number) or "is" (a value).
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.policies.features import Category, Count, Feature
from bdi_pomdp.policies.space import StateSpace

Tree = int | dict[str, Any]
Integers = NDArray[np.integer]
Weights = NDArray[np.number]


def answer(tree: Tree, state: Mapping[str, Any]) -> int:
    """The action's number for these feature values, which need not belong to any space."""
    while isinstance(tree, dict):
        value = state[tree["feature"]]
        holds = value < tree["below"] if "below" in tree else value == tree["is"]
        tree = tree["then"] if holds else tree["else"]
    return tree


def answers(tree: Tree, space: StateSpace) -> Integers:
    """The action's number in every state, in an array of the space's shape."""
    if not isinstance(tree, dict):
        return np.full(space.shape, tree, np.min_scalar_type(tree))
    axis = space.names.index(tree["feature"])
    holds = passing(tree, space.features[axis])
    holds = holds.reshape([-1 if each == axis else 1 for each in range(len(space.shape))])
    return np.where(holds, answers(tree["then"], space), answers(tree["else"], space))


def passing(branch: Mapping[str, Any], feature: Feature) -> NDArray[np.bool_]:
    """Which of a feature's values pass a branch's test."""
    if isinstance(feature, Count) and "below" in branch:
        return np.arange(feature.size, dtype=np.min_scalar_type(feature.size)) < branch["below"]
    test = {**branch, "then": 1, "else": 0}
    values = map(feature.value, range(feature.size))
    return np.array([answer(test, {feature.name: value}) for value in values], bool)


def validate(tree: object, space: StateSpace, actions: int) -> None:
    """Refuse a tree that does not fit the space."""
    if type(tree) is int and 0 <= tree < actions:
        return
    if not isinstance(tree, dict) or tree.get("feature") not in space.names:
        raise InputError("its fallback is not a tree over its features and actions")
    passing(tree, space.features[space.names.index(tree["feature"])])
    validate(tree["then"], space, actions)
    validate(tree["else"], space, actions)


class _Split(NamedTuple):
    gain: float
    test: dict[str, Any]
    passed: Integers
    failed: Integers


def fit(
    space: StateSpace,
    states: Integers,
    choices: Integers,
    weights: Weights,
    leaves: int,
    names: Sequence[str] | None = None,
) -> Tree:
    """A tree of at most so many leaves, testing only `names`, that imitates the choices.

    It grows best first, by the weighted Gini index. Earlier features win ties.
    """
    columns = {
        feature: column
        for feature, column in zip(
            space.features, np.unravel_index(states, space.shape), strict=True
        )
        if feature.size > 1 and (names is None or feature.name in names)
    }
    root: dict[str, Any] = {}
    open_leaves: list[tuple[_Split, dict[str, Any], str]] = []

    def add_leaf(parent: dict[str, Any], side: str, rows: Integers) -> None:
        totals = np.bincount(choices[rows], weights[rows], 1)
        parent[side] = int(totals.argmax())
        if np.count_nonzero(totals) > 1:
            splits = [
                _best_split(feature, column[rows], rows, choices[rows], weights[rows])
                for feature, column in columns.items()
            ]
            best = max(splits, key=lambda split: round(split.gain, 12), default=None)
            if best is not None and best.gain > -1:
                open_leaves.append((best, parent, side))

    weights = weights / max(weights.sum(), 1e-300)
    add_leaf(root, "then", np.flatnonzero(weights))
    for _ in range(leaves - 1):
        if not open_leaves:
            break
        split, parent, side = open_leaves.pop(np.argmax([each[0].gain for each in open_leaves]))
        parent[side] = split.test
        add_leaf(split.test, "then", split.passed)
        add_leaf(split.test, "else", split.failed)
    return _pruned(root["then"])


def _best_split(
    feature: Feature,
    column: Integers,
    rows: Integers,
    choices: Integers,
    weights: Weights,
) -> _Split:
    """The feature's best test. Its gain is −1 if no test parts the rows."""
    width = int(choices.max()) + 1
    by_value = np.bincount(column * width + choices, weights, feature.size * width)
    by_value = by_value.reshape(-1, width)
    ordered = not isinstance(feature, Category)
    passed = by_value.cumsum(axis=0) if ordered else by_value
    total = by_value.sum(axis=0)
    gains = _purity(passed) + _purity(np.maximum(total - passed, 0)) - _purity(total)
    present = np.flatnonzero(by_value.any(axis=1))
    usable = present[:-1] if ordered or len(present) <= 2 else present
    if not len(usable):
        return _Split(-1, {}, rows, rows)
    index = int(usable[gains[usable].argmax()])
    test = {"below": feature.value(index + 1)} if ordered else {"is": feature.value(index)}
    holds = column <= index if ordered else column == index
    return _Split(gains[index], {"feature": feature.name, **test}, rows[holds], rows[~holds])


def _purity(totals: Weights) -> NDArray[np.float64]:
    """The weight times one minus the Gini index, for each row of weights by action."""
    return (totals**2).sum(axis=-1) / np.maximum(totals.sum(axis=-1), 1e-300)


def _pruned(tree: Tree) -> Tree:
    if not isinstance(tree, dict):
        return tree
    passed, failed = _pruned(tree["then"]), _pruned(tree["else"])
    return passed if passed == failed else {**tree, "then": passed, "else": failed}
