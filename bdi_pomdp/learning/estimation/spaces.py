"""Turn the values that features took into a state space, and a baseline into a tree over it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies import tree as trees
from bdi_pomdp.policies.features import Binned, Category, Feature
from bdi_pomdp.policies.space import StateSpace

MAX_STATES = 5_000_000
MAX_FEATURES = 30
# A number gets this many bins, unless it takes so few values that each can have its own.
BINS, FEW_VALUES = 6, 8
_MAX_LEAVES = 32


def features(columns: Mapping[str, Any], edges: Mapping[str, Any]) -> list[Feature]:
    """A feature for each column: an array of numbers, or a list of categories."""
    for name in edges:
        if name not in columns:
            raise InputError(f"in edges: {unknown('feature', name, columns)}")
    return [_feature(name, values, edges.get(name)) for name, values in columns.items()]


def _feature(name: str, values: Any, edges: Any) -> Feature:
    if edges is None:
        return _category(name, values) if isinstance(values, list) else _binned(name, values)
    if isinstance(values, list) and not set(values) <= {0, 1}:
        raise InputError(f"the feature {name!r} is not a number, so it takes no edges")
    try:
        numbers = [float(edge) for edge in edges]
    except (TypeError, ValueError):
        raise InputError(f"the edges of {name!r} should be numbers, not {edges!r}") from None
    return Binned(name, numbers)


def _category(name: str, values: Iterable[Any]) -> Category:
    """A category whose order does not depend on the order in which its values were met."""
    met = set(values)
    if all(isinstance(value, bool) for value in met):
        met = {False, True}
    return Category(name, sorted(met, key=lambda value: (type(value).__name__, str(value))))


def _binned(name: str, values: NDArray[np.float64]) -> Binned:
    """Bins that hold about equally many of the values, with edges that are short to write."""
    distinct, counts = np.unique(values, return_counts=True)
    starts = list(range(1, len(distinct)))
    if len(distinct) > FEW_VALUES:
        # Each bin takes its share of what is left, so a frequent value costs only one bin.
        below, starts = np.cumsum(counts), [0]
        for left in range(BINS, 1, -1):
            taken = below[starts[-1] - 1] if starts[-1] else 0
            end = int(np.abs(below - taken - (len(values) - taken) / left).argmin())
            starts.append(min(max(end, starts[-1]) + 1, len(distinct) - 1))
        starts = sorted(set(starts[1:]))
    edges = []
    for before, start, after in zip([0, *starts], starts, [*starts[1:], None], strict=False):
        # Among many values, an edge may move a little for the sake of fewer digits.
        slack = min(start - before, (after or len(distinct)) - start) // 10
        edges.append(_short(distinct[start - 1 - slack], distinct[start + slack]))
    return Binned(name, edges)


def _short(low: float, high: float) -> float:
    """A finite number of few digits that is above `low`, and at most `high`."""
    if math.isinf(high):
        high = max(2 * abs(low), 1) if math.isfinite(low) else 0
    if low < 0 <= high:
        return 0.0
    for digits in range(17):
        if low < (edge := float(f"{high:.{digits}e}")) <= high:
            return edge
    return high


def state_space(features: Sequence[Feature]) -> StateSpace:
    """The space of these features, unless it is too large to learn."""
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"{len(features)} features are over the limit of {MAX_FEATURES}; use fewer"
        )
    space = StateSpace(features)
    if space.size > MAX_STATES:
        largest = sorted(features, key=lambda feature: -feature.size)
        sizes = " × ".join(f"{feature.size:,} ({feature.name})" for feature in largest)
        raise InputError(
            f"the features make {space.size:,} states, over the limit of {MAX_STATES:,}: {sizes}; "
            "drop a feature, merge categories, or give numbers fewer edges"
        )
    return space


def imitate(
    space: StateSpace, choices: NDArray[Any], visits: NDArray[Any], names: Sequence[str]
) -> tuple[trees.Tree, bool]:
    """A tree over the named features that imitates the choices, and whether it does so exactly.

    Trees over the first feature and one other are tried first, since a tree that tests what the
    rule itself tests is also right in states that were never met.
    """
    states = np.flatnonzero(visits)
    wanted = choices[states].astype(np.intp)
    for tested in [*([names[0], name] for name in names), names]:
        tree = trees.fit(space, states, wanted, visits[states], _MAX_LEAVES, tested)
        if np.array_equal(trees.answers(tree, space).reshape(-1)[states], wanted):
            return tree, True
    return tree, False
