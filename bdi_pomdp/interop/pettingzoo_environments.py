"""A shared world as a PettingZoo environment, in which each member acts or deliberates.

Every member gets the whole team's reward. One that drops out is asked no more, but stays in
`agents` until the trial ends, since what the team wins without it follows from its choices too.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.protocols import SharedWorld
from bdi_pomdp.agents.simulation import trial_measures
from bdi_pomdp.agents.strategies import Bold
from bdi_pomdp.agents.teams import Schedule, Teammate
from bdi_pomdp.common.errors import InputError, import_extra, unknown
from bdi_pomdp.interop.gymnasium_observations import Observations, as_floats, deliberates, ending

pettingzoo: Any = import_extra("pettingzoo", "pettingzoo")
gymnasium: Any = import_extra("gymnasium", "pettingzoo")

Observation = NDArray[np.int64]
Info = dict[str, Any]


class _TeamEnv:
    """What both APIs share: the spaces, and a trial that stops whenever members face a choice."""

    metadata: ClassVar = {"name": "bdi_pomdp_team_v0", "render_modes": []}
    render_mode = None

    def __init__(self, world: SharedWorld, more_sizes: tuple[int, ...] = ()) -> None:
        self.world, self._observations = world, Observations(world)
        self.space = self._observations.space
        self.possible_agents = names = list(map(str, world.members))
        if len(set(names)) < len(names):
            raise InputError(f"PettingZoo needs members whose names differ, not {names!r:.80}")
        self.agents: list[str] = []
        spaces, sizes = gymnasium.spaces, [*self._observations.sizes, *more_sizes]
        self.observation_spaces = {name: spaces.MultiDiscrete(sizes) for name in names}
        self.action_spaces = {name: spaces.Discrete(2) for name in names}
        self._seeds = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _start(self, seed: int | None) -> None:
        """A seed gives the world's trial of that seed, and settles the unseeded ones after it."""
        if seed is not None:
            self._seeds = np.random.default_rng(seed)
        self.world.reset(int(self._seeds.integers(2**32) if seed is None else seed))
        if list(map(str, self.world.members)) != self.possible_agents:
            raise InputError("PettingZoo needs the same members in every trial")
        self.agents = list(self.possible_agents)
        self._schedule = Schedule(self.world, [Bold()] * len(self.agents))
        # Each member as of its last choice. Before the first, it has no features.
        self._features: dict[str, dict[str, object]] = {name: {} for name in self.agents}
        self._indices = {name: np.zeros(len(self.space.names), np.int64) for name in self.agents}
        self._reward = float(self.world.reward)
        self._gather()

    def _go_on(self) -> float:
        """Carry out the choices, up to the next. Returns the team's reward in between."""
        if not self.world.done:
            self._schedule.resume()
            self._schedule.advance()
            self._gather()
        before, self._reward = self._reward, float(self.world.reward - self._schedule.paid)
        return self._reward - before

    def _gather(self) -> None:
        schedule, choosing = self._schedule, list[Teammate]()
        while not self.world.done and not (choosing := schedule.gather()):
            schedule.resume()
            schedule.advance()
        self._choosing = {str(agent.member): agent for agent in choosing}
        for name, agent in self._choosing.items():
            self._features[name] = self._observations.features(agent)
            self._indices[name] = self._observations.indices(self._features[name])

    def _infos(self) -> dict[str, Info]:
        common: Info = {"time": float(self.world.time)}
        if self.world.done:
            measures = as_floats(trial_measures(self.world, self._schedule.agents))
            # NaN differs from itself, so PettingZoo would find that a seed does not repeat.
            common["measures"] = {k: value for k, value in measures.items() if not np.isnan(value)}
        return {name: {"features": dict(self._features[name]), **common} for name in self.agents}

    def _require_trial(self) -> None:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("the trial is not under way; call reset")


class TeamAECEnv(_TeamEnv, pettingzoo.AECEnv):
    """It selects each member as that one faces a choice: action 0 acts, and 1 deliberates first.

    `info` holds the `features` themselves and the `time`, and at the end the trial's `measures`.
    """

    agent_selection: str

    def reset(self, seed: int | None = None, options: object = None) -> None:
        self._start(seed)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._begin_moment(0.0)

    def observe(self, agent: str) -> Observation:
        return self._indices[agent].copy()

    def step(self, action: object) -> None:
        self._require_trial()
        if self.world.done:
            self._was_dead_step(action)
            return
        self._choosing[self.agent_selection].proceed(deliberates(action))
        self._cumulative_rewards[self.agent_selection] = 0.0
        if self._waiting:
            self.agent_selection = self._waiting.popleft()
            self._clear_rewards()
        else:
            self._begin_moment(self._go_on())

    def _begin_moment(self, reward: float) -> None:
        self.rewards, self.infos = dict.fromkeys(self.agents, reward), self._infos()
        self._accumulate_rewards()
        self.terminations, self.truncations = (
            dict.fromkeys(self.agents, ended) for ended in ending(self.world)
        )
        self._waiting = deque(self._choosing or self.agents)
        self.agent_selection = self._waiting.popleft()
        # PettingZoo's bookmark for the steps that retire the agents.
        self._skip_agent_selection = None


class TeamParallelEnv(_TeamEnv, pettingzoo.ParallelEnv):
    """A step runs to the next moment at which any member faces a choice.

    An observation has one more entry, which is 1 for those who do. The others' actions have no
    effect, and may be left out. `info` also holds that flag as `choosing`, and an `action_mask`.
    """

    def __init__(self, world: SharedWorld) -> None:
        super().__init__(world, more_sizes=(2,))

    def reset(
        self, seed: int | None = None, options: object = None
    ) -> tuple[dict[str, Observation], dict[str, Info]]:
        self._start(seed)
        return self._observe(), self._infos()

    def step(self, actions: Mapping[str, object]) -> tuple[dict[str, Any], ...]:
        self._require_trial()
        for name in sorted(map(str, actions.keys() - self.action_spaces.keys())):
            raise InputError(unknown("agent", name, self.possible_agents))
        for name in sorted(self._choosing.keys() - actions.keys()):
            raise InputError(f"{name} faces a choice, but is given no action")
        choices = {agent: deliberates(actions[name]) for name, agent in self._choosing.items()}
        for agent, choice in choices.items():
            agent.proceed(choice)
        reward, (terminated, truncated) = self._go_on(), ending(self.world)
        observations, infos, names = self._observe(), self._infos(), self.agents
        self.agents = [] if self.world.done else names
        rewards, *ends = (dict.fromkeys(names, each) for each in (reward, terminated, truncated))
        return observations, rewards, *ends, infos

    def _observe(self) -> dict[str, Observation]:
        return {
            name: np.append(self._indices[name], name in self._choosing) for name in self.agents
        }

    def _infos(self) -> dict[str, Info]:
        infos = super()._infos()
        for name, info in infos.items():
            choosing = name in self._choosing
            info.update(choosing=choosing, action_mask=np.array([1, choosing], np.int8))
        return infos
