"""Any world as a Gymnasium environment whose two actions are act and deliberate."""

import copy
import weakref
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import FeatureValue, Learnable, was_truncated
from bdi_pomdp.agents.learned import Observer
from bdi_pomdp.agents.protocols import World
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.errors import InputError, import_extra
from bdi_pomdp.interop.gymnasium_spaces import observed_space
from bdi_pomdp.policies.features import Category, Feature

gymnasium: Any = import_extra("gymnasium", "gymnasium")

# By the world's id, which is not used again while its environment holds it.
_OWNERS: weakref.WeakValueDictionary[int, "ReconsiderationEnv"] = weakref.WeakValueDictionary()


def unshared(world: World) -> World:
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


class ReconsiderationEnv(gymnasium.Env):
    """One step is one cycle of the agent: action 0 acts, and 1 deliberates first.

    An observation holds the index of each feature in `space`; a category has one more index, for
    values that it does not list. `info` holds the `features` themselves and the step's `duration`,
    and at the end the trial's `measures`.
    """

    def __init__(self, world: World) -> None:
        self.world, self.space = world, observed_space(world)
        _OWNERS[id(world)] = self
        self._observer = Observer(cast(Learnable, world).features)
        self._simulation: Simulation | None = None
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.MultiDiscrete(
            [feature.size + _is_open(feature) for feature in self.space.features]
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """A seed gives the world's trial of that seed."""
        super().reset(seed=seed)
        trial = int(self.np_random.integers(2**32)) if seed is None else seed
        self._simulation = Simulation(self.world, Bold(), trial)
        self._look(self._simulation)
        return self._observation(), {"features": dict(self._features)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        simulation, world = self._simulation, self.world
        if simulation is None or world.done:
            raise gymnasium.error.ResetNeeded("the trial is not under way; call reset")
        if action not in (0, 1):
            raise InputError(f"an action is 0 (act) or 1 (deliberate), not {action!r}")
        agent = simulation.agents[0]
        reward, time = agent.reward, world.time
        agent.proceed(bool(action))
        if not world.done:
            self._look(simulation)
        info = {"features": dict(self._features), "duration": float(world.time - time)}
        if world.done:
            info["measures"] = {
                name: _measure(each) for name, each in simulation.measures().items()
            }
        truncated = bool(world.done and was_truncated(world))
        terminated = bool(world.done and not truncated)
        return self._observation(), float(agent.reward - reward), terminated, truncated, info

    def _look(self, simulation: Simulation) -> None:
        agent = next(simulation.decisions(), simulation.agents[0])
        observed = self._observer.observe(agent.beliefs, agent.intention)
        self._features = {
            each.name: _typed(each, observed[each.name]) for each in self.space.features
        }

    def _observation(self) -> NDArray[np.int64]:
        indices = []
        for feature in self.space.features:
            try:
                indices.append(feature.index(self._features[feature.name]))
            except InputError:
                if not _is_open(feature):
                    raise
                indices.append(feature.size)
        return np.array(indices, np.int64)


def _typed(feature: Feature, value: FeatureValue) -> object:
    """A vector environment casts every value to the type of the first, so that must hold all."""
    if not isinstance(value, bool | np.bool_):
        return value if isinstance(value, str | None) else float(value)
    # numpy's booleans are gathered as objects, as strings and None are.
    return np.bool_(value) if _is_open(feature) else bool(value)


def _measure(value: float | None) -> float:
    return np.nan if value is None else float(value)


def _is_open(feature: Feature) -> bool:
    return isinstance(feature, Category) and feature.values != (False, True)
