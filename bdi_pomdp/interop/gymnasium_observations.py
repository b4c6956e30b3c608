"""What the Gymnasium and PettingZoo environments share: observations, actions and endings."""

import copy
import weakref
from collections.abc import Mapping
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import FeatureValue, Learnable, was_truncated
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.learned import Observer
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.interop.gymnasium_spaces import observed_space
from bdi_pomdp.policies.features import Category, Feature

_World = TypeVar("_World", bound=AnyWorld)

# By the world's id, which is not used again while its environment holds it.
_OWNERS: weakref.WeakValueDictionary[int, "Observations"] = weakref.WeakValueDictionary()


def unshared(world: _World) -> _World:
    """The world, or a copy of it if an environment already steps it."""
    if id(world) not in _OWNERS:
        return world
    try:
        return copy.deepcopy(world)
    except Exception as error:
        raise InputError(
            f"another environment steps this world, and it cannot be copied ({error}); "
            "give its class, or a function that makes it"
        ) from error


class Observations:
    """An agent's features as the index of each in `space`.

    A category has one more index, for values that it does not list. `sizes` counts the indices.
    """

    def __init__(self, world: AnyWorld) -> None:
        self._world, self.space = world, observed_space(world)
        _OWNERS[id(world)] = self
        self._observer = Observer(cast(Learnable, world).features)
        self.sizes = [feature.size + _is_open(feature) for feature in self.space.features]

    def features(self, agent: Reasoner) -> dict[str, object]:
        observed = self._observer.observe(agent.beliefs, agent.intention)
        return {each.name: _typed(each, observed[each.name]) for each in self.space.features}

    def indices(self, features: Mapping[str, Any]) -> NDArray[np.int64]:
        indices = []
        for feature in self.space.features:
            try:
                indices.append(feature.index(features[feature.name]))
            except InputError:
                if not _is_open(feature):
                    raise
                indices.append(feature.size)
        return np.array(indices, np.int64)


def deliberates(action: object) -> bool:
    if action not in (0, 1):
        raise InputError(f"an action is 0 (act) or 1 (deliberate), not {action!r}")
    return bool(action)


def ending(world: AnyWorld) -> tuple[bool, bool]:
    """Whether the trial has terminated, and whether a limit has truncated it."""
    truncated = bool(world.done and was_truncated(world))
    return bool(world.done and not truncated), truncated


def as_floats(measures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: np.nan if value is None else float(value) for name, value in measures.items()}


def _typed(feature: Feature, value: FeatureValue) -> object:
    """A vector environment casts every value to the type of the first, so that must hold all."""
    if not isinstance(value, bool | np.bool_):
        return value if isinstance(value, str | None) else float(value)
    # numpy's booleans are gathered as objects, as strings and None are.
    return np.bool_(value) if _is_open(feature) else bool(value)


def _is_open(feature: Feature) -> bool:
    return isinstance(feature, Category) and feature.values != (False, True)
