"""The features of a world as the few values that a Gymnasium observation holds.

Users keep agents that were trained on these observations, so the bins must stay as they are.
"""

import math
import random
from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import FeatureValue, Learnable, edges_of, is_shared
from bdi_pomdp.agents.learned import Observer
from bdi_pomdp.agents.simulation import AnyWorld, Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies.base import MOVES
from bdi_pomdp.policies.features import Binned, Category, Feature
from bdi_pomdp.policies.space import StateSpace

_DECISIONS, _DEPARTURES = 20_000, 0.05
# A team's decisions cost more to simulate.
_TEAM_DECISIONS = 4_000
_SEEDS = range(2**31 - _DECISIONS, 2**31)
# A number gets this many bins, unless it takes so few values that each can have its own.
_BINS, _FEW_VALUES = 6, 8


def observed_space(world: AnyWorld) -> StateSpace:
    """The space of the values that a nearly bold agent meets, with `has_plan` first."""
    with blamed("the world"):
        columns, edges = _observed(world), edges_of(world)
    for name in edges:
        if name not in columns:
            raise InputError(f"in edges: {unknown('feature', name, columns)}")
    return StateSpace(_feature(name, values, edges.get(name)) for name, values in columns.items())


def _observed(world: AnyWorld) -> dict[str, list[FeatureValue]]:
    columns: dict[str, list[FeatureValue]] = {}
    features, dice, seen = cast(Learnable, world).features, random.Random(0), 0
    observer, wanted = Observer(features), {*edges_of(world)}
    enough = _TEAM_DECISIONS if is_shared(world) else _DECISIONS
    for seed in _SEEDS:
        for agent in Simulation(world, Bold(), seed).decisions(enough - seen):
            if not seen:
                wanted.update(features(agent.beliefs, agent.intention))
            for name, value in observer.observe(agent.beliefs, agent.intention).items():
                if name != MOVES or MOVES in wanted:
                    columns.setdefault(name, []).append(value)
            agent.proceed((not agent.intention.plan) != (dice.random() < _DEPARTURES))
            seen += 1
        if seen == enough:
            break
    if not seen:
        raise InputError("the world's trials end before the first decision")
    return columns


def _feature(name: str, values: list[FeatureValue], edges: Sequence[float] | None) -> Feature:
    are_categories = {isinstance(each, bool | np.bool_ | str | None) for each in values}
    if len(are_categories) > 1:
        raise InputError(f"the feature {name!r} is now a number and now not; keep to one kind")
    if edges is not None:
        if True in are_categories and not set(values) <= {0, 1}:
            raise InputError(f"the feature {name!r} is not a number, so it takes no edges")
        return Binned(name, edges)
    if False in are_categories:
        return Binned(name, _even_edges(np.array(values, float)))
    met = {each.item() if isinstance(each, np.generic) else each for each in set(values)}
    if all(isinstance(value, bool) for value in met):
        met = {False, True}
    return Category(name, sorted(met, key=lambda value: (type(value).__name__, str(value))))


def _even_edges(values: NDArray[np.float64]) -> list[float]:
    """Edges that are short to write, of bins that hold about equally many of the values."""
    distinct, counts = np.unique(values, return_counts=True)
    starts = list(range(1, len(distinct)))
    if len(distinct) > _FEW_VALUES:
        # Each bin takes its share of what is left, so a frequent value costs only one bin.
        below, starts = np.cumsum(counts), [0]
        for left in range(_BINS, 1, -1):
            taken = below[starts[-1] - 1] if starts[-1] else 0
            end = int(np.abs(below - taken - (len(values) - taken) / left).argmin())
            starts.append(min(max(end, starts[-1]) + 1, len(distinct) - 1))
        starts = sorted(set(starts[1:]))
    edges = []
    for before, start, after in zip([0, *starts], starts, [*starts[1:], None], strict=False):
        # Among many values, an edge may move a little for the sake of fewer digits.
        slack = min(start - before, (after or len(distinct)) - start) // 10
        edges.append(_short(distinct[start - 1 - slack], distinct[start + slack]))
    return edges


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
