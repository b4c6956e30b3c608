"""A Gymnasium environment and a planner as a world."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.interop.gymnasium_checks import checked_environment, unrepeatable_layer
from bdi_pomdp.interop.gymnasium_replanning import InnerPlanner, observed_features, other_action


class GymnasiumWorld:
    """The percept is the observation, and each step of the environment takes one unit of time.

    Args:
        environment: an environment, or its registered name.
        planner: every trial gets a copy.
        features: a function of the beliefs and the intention, for `learn`.
        idle: the action that is taken while the agent thinks or waits, or a function of the last
            observation that gives it. With None the environment stands still.
        time_cost: the reward lost for each unit of time spent thinking or waiting.
        time_limit: a trial's greatest length. By default, the environment's own limit on steps.
        rules, candidates, edges: as a world's own.

    Example:
        >>> import bdi_pomdp as bp
        >>> class Push(bp.Planner):
        ...     def options(self, beliefs, intention): return ["upright"]
        ...     def plan(self, beliefs, goal): return [int(beliefs[2] + beliefs[3] > 0)]
        >>> world = bp.GymnasiumWorld("CartPole-v1", Push(), time_limit=50)
        >>> bp.Agent(world, "cautious").run()["effectiveness"]
        50.0
    """

    def __init__(
        self,
        environment: Any,
        planner: Planner,
        features: Callable[[Any, Intention], dict[str, Any]] | None = None,
        *,
        idle: Any = None,
        time_cost: float = 0,
        time_limit: float | None = None,
        rules: Mapping[str, Any] | None = None,
        candidates: Mapping[str, Sequence[float]] | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
    ) -> None:
        environment = checked_environment(environment)
        if not (idle is None or callable(idle) or environment.action_space.contains(idle)):
            raise InputError(
                f"idle should be an action of {environment.action_space}, not {idle!r}"
            )
        self.environment, self._planner, self._rules = environment, planner, dict(rules or {})
        self._idle, self._time_cost = idle, time_cost
        self._time_limit = _step_limit(environment, time_limit)
        self.candidates, self.edges = dict(candidates or {}), dict(edges or {})
        if features is not None:
            self.features = features
        self.reset(0)

    @classmethod
    def replanning(
        cls,
        environment: Any,
        features: Callable[[Any, Intention], dict[str, Any]] | None = None,
        *,
        replan: int = 1,
        time_limit: float | None = None,
        rules: Mapping[str, Any] | None = None,
        candidates: Mapping[str, Sequence[float]] | None = None,
        edges: Mapping[str, Sequence[float]] | None = None,
    ) -> Self:
        """An environment with a planner of its own, whose two actions are re-plan and carry on.

        Args:
            environment: an environment, or its registered name. It has a plan after `reset`.
            features: a function of the observation and the intention. By default, the
                observation's numbers: `x0`, `x1` and so on, or a dict's by their keys.
            replan: the action that re-plans.
            time_limit, rules, candidates, edges: as for the constructor.

        Returns:
            A world in which each cycle is one step, and to deliberate is to take `replan`.

        Example:
            >>> import bdi_pomdp as bp
            >>> environment = bp.as_gymnasium("tileworld", grid=6, ticks=1000)
            >>> world = bp.GymnasiumWorld.replanning(environment)
            >>> measures = bp.Agent(world, "cautious").run()
            >>> measures["deliberations"] == measures["actions"]
            True
        """
        environment = checked_environment(environment)
        carry_on = other_action(environment.action_space, replan)
        return cls(
            environment,
            InnerPlanner(int(replan), carry_on, _step_limit(environment, time_limit)),
            features or observed_features,
            idle=carry_on,
            time_limit=time_limit,
            rules=rules,
            candidates=candidates,
            edges=edges,
        )

    def reset(self, seed: int) -> None:
        self._observation, _ = self.environment.reset(seed=seed)
        self.time = self.reward = self._owed = 0.0
        self.done = self.truncated = False

    def look(self) -> Any:
        return self._observation

    def act(self, action: Any) -> None:
        self._observation, reward, terminated, truncated, _ = self.environment.step(action)
        self.reward += float(reward)
        self._pass(1, bool(terminated), bool(truncated))

    def wait(self, duration: float) -> None:
        """With an idle action, parts of a step add up until they make a whole one."""
        began = self.time
        if self._idle is None:
            self._pass(min(duration, self._time_limit - self.time))
        else:
            self._owed += duration
            while self._owed >= 1 - 1e-9 and not self.done:
                self._owed -= 1
                self.act(self._idle(self._observation) if callable(self._idle) else self._idle)
        self.reward -= self._time_cost * (self.time - began)

    def _pass(self, duration: float, terminated: bool = False, truncated: bool = False) -> None:
        self.time += duration
        self.truncated = not terminated and (truncated or self.time >= self._time_limit)
        self.done = terminated or self.truncated

    def planner(self) -> Planner:
        return copy.deepcopy(self._planner)

    def rules(self) -> dict[str, Any]:
        return self._rules

    def _why_unrepeatable(self) -> str | None:
        return unrepeatable_layer(self.environment)


def _step_limit(environment: Any, time_limit: float | None) -> float:
    return time_limit or getattr(environment.spec, "max_episode_steps", None) or math.inf
