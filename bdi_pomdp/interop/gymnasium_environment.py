"""Any world as a Gymnasium environment whose two actions are act and deliberate."""

from typing import Any

from bdi_pomdp.agents.protocols import World
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.common.errors import import_extra
from bdi_pomdp.interop.gymnasium_observations import Observations, as_floats, deliberates, ending

gymnasium: Any = import_extra("gymnasium", "gymnasium")


class ReconsiderationEnv(gymnasium.Env):
    """One step is one cycle of the agent: action 0 acts, and 1 deliberates first.

    An observation holds the index of each feature in `space`; a category has one more index, for
    values that it does not list. `info` holds the `features` themselves and the step's `duration`,
    and at the end the trial's `measures`.
    """

    def __init__(self, world: World) -> None:
        self.world, self._observations = world, Observations(world)
        self.space = self._observations.space
        self._simulation: Simulation | None = None
        self.action_space = gymnasium.spaces.Discrete(2)
        self.observation_space = gymnasium.spaces.MultiDiscrete(self._observations.sizes)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """A seed gives the world's trial of that seed."""
        super().reset(seed=seed)
        trial = int(self.np_random.integers(2**32)) if seed is None else seed
        self._simulation = Simulation(self.world, Bold(), trial)
        self._look(self._simulation)
        return self._observations.indices(self._features), {"features": dict(self._features)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        simulation, world = self._simulation, self.world
        if simulation is None or world.done:
            raise gymnasium.error.ResetNeeded("the trial is not under way; call reset")
        agent = simulation.agents[0]
        reward, time = agent.reward, world.time
        agent.proceed(deliberates(action))
        if not world.done:
            self._look(simulation)
        info = {"features": dict(self._features), "duration": float(world.time - time)}
        if world.done:
            info["measures"] = as_floats(simulation.measures())
        observation = self._observations.indices(self._features)
        return observation, float(agent.reward - reward), *ending(world), info

    def _look(self, simulation: Simulation) -> None:
        agent = next(simulation.decisions(), simulation.agents[0])
        self._features = self._observations.features(agent)
