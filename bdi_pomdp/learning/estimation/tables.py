"""A tree as a table over the features that it tests."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.decisions import Column, Decisions, Rows, Tree
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.features import Binned, Category, Feature
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.tree import Tree as PolicyTree
from bdi_pomdp.policies.tree import answers

MAX_STATES = 5_000_000
MAX_FEATURES = 30


def checked_edges(features: Mapping[str, Column], edges: Edges) -> Edges:
    """The edges as numbers, once they are known to suit the features, and those not too many."""
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"{len(features)} features are over the limit of {MAX_FEATURES}; use fewer"
        )
    checked = {}
    for name, given in edges.items():
        if name not in features:
            raise InputError(f"in edges: {unknown('feature', name, features)}")
        if features[name].labels not in (None, (False, True)):
            raise InputError(f"the feature {name!r} is not a number, so it takes no edges")
        try:
            numbers = [float(edge) for edge in given]
        except (TypeError, ValueError):
            raise InputError(f"the edges of {name!r} should be numbers, not {given!r}") from None
        checked[name] = Binned(name, numbers).edges
    return checked


def fits_a_table(tree: Tree, decisions: Decisions) -> bool:
    return math.prod(each.size for each in _features([tree], decisions, {})) <= MAX_STATES


def states(forest: Sequence[Tree], decisions: Decisions, edges: Edges) -> tuple[StateSpace, Rows]:
    """The space that tells apart all that some trees do, and each decision's state in it."""
    space = StateSpace(_features(forest, decisions, edges))
    if space.size > MAX_STATES:
        space = StateSpace(_features(forest, decisions, {}))
    if space.size > MAX_STATES:
        largest = sorted(space.features, key=lambda feature: -feature.size)
        sizes = " × ".join(f"{feature.size:,} ({feature.name})" for feature in largest)
        raise InputError(
            f"the features make {space.size:,} states, over the limit of {MAX_STATES:,}: {sizes}; "
            "drop a feature, or merge categories"
        )
    numbers = np.zeros(len(decisions), np.intp)
    for feature in space.features:
        values: NDArray = decisions.features[feature.name].values
        if isinstance(feature, Binned):
            values = np.searchsorted(feature.edges, values, side="right")
        numbers = numbers * feature.size + values.astype(np.intp)
    return space, numbers


def to_table(tree: Tree, decisions: Decisions, edges: Edges) -> Table:
    """The table. It takes every feature, and needs only those that the tree tests.

    The tree is its fallback, so a category's new value passes none of the tests for other values.
    """
    space, numbers = states([tree], decisions, edges)
    exact = cast(PolicyTree, trees.rounded(tree))
    return Table.from_choices(
        space,
        META_ACTIONS,
        answers(exact, space),
        {"exact_tree": True},
        fallback=exact,
        visits=np.bincount(numbers, minlength=space.size),
        inputs=list(decisions.features),
    )


def _features(forest: Sequence[Tree], decisions: Decisions, edges: Edges) -> list[Feature]:
    found: list[Feature] = []
    branches = [test for tree in forest for test in trees.tests(tree)]
    for name, column in decisions.features.items():
        if not (tests := [test for test in branches if test["feature"] == name]):
            continue
        if column.labels is None:
            cuts = {test["below"] for test in tests}
            if not isinstance(given := edges.get(name, ()), trees.Suggested):
                cuts.update(given)
            found.append(Binned(name, sorted(cuts)))
        else:
            found.append(Category(name, column.labels))
    return found
