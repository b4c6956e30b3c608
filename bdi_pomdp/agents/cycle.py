"""The BDI control loop: figure 1 of Schut, Wooldridge and Parsons (2004)."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

from bdi_pomdp.agents.protocols import Intention, Planner, Strategy, World

StrategyLike = Strategy | Callable[[Any, Intention], bool]


class Agent:
    """One agent in one trial. Creating it resets the world with the seed."""

    def __init__(
        self, world: World, strategy: StrategyLike, *, seed: int = 0, planner: Planner | None = None
    ) -> None:
        self._reconsider: Any = getattr(strategy, "reconsider", strategy)
        self._should_look = getattr(strategy, "should_look", None)
        world.reset(seed)
        self.world = world
        self.planner = world.planner() if planner is None else planner
        self.beliefs: Any = None
        self.intention = Intention()
        self.actions = self.deliberations = 0
        self._last_action: Any = None
        self._began = world.time
        self._commitment, self._plans = 0.0, 0

    def run(self) -> dict[str, float]:
        """Cycle until the trial is over, and return the measures."""
        while not self.world.done:
            self.step()
        return self.measures()

    def step(self) -> None:
        self.perceive()
        if not self.world.done:
            self.proceed(self._reconsider(self.beliefs, self.intention))

    def perceive(self) -> None:
        """Update the beliefs, from a look unless the strategy declines one."""
        beliefs, should_look = self.beliefs, self._should_look
        if beliefs is None or should_look is None or should_look(beliefs, self.intention):
            self.beliefs = self.planner.revise(beliefs, self.world.look())
        else:
            self.beliefs = self.planner.predict(beliefs, self._last_action)
        self.intention.age = self.world.time - self._began

    def proceed(self, deliberate: bool) -> None:
        """Deliberate if told to; then do the plan's next action, or wait one step."""
        if deliberate:
            self._deliberate()
            if self.world.done:
                return
        if self.intention.plan:
            self._execute()
        else:
            self._last_action = None
            self.world.wait(1)

    def _deliberate(self) -> None:
        planner, beliefs, old = self.planner, self.beliefs, self.intention
        self._end_plan()
        self._began = self.world.time
        options = planner.options(beliefs, old)
        if not len(options):
            self.intention = Intention()
            return
        goal = planner.choose(beliefs, options, old)
        keep = old.plan and planner.sound(beliefs, goal, old.plan)
        self.intention = Intention(goal, old.plan if keep else deque(planner.plan(beliefs, goal)))
        self.deliberations += 1
        self._think(planner.planning_cost, planner.overlap)

    def _think(self, duration: float, overlap: int) -> None:
        """Spend a deliberation's time: on the actions that overlap it, and the rest in waiting."""
        world, began = self.world, self.world.time
        while self.intention.moves < overlap and self.intention.plan and not world.done:
            self._execute()
        if (rest := duration - (world.time - began)) > 0 and not world.done:
            world.wait(rest)

    def _execute(self) -> None:
        self._last_action = self.intention.plan.popleft()
        succeeded = self.world.act(self._last_action)
        self.intention.moves += 1
        self.actions += 1
        if succeeded is False:
            self._end_plan()
            self.intention, self._last_action = Intention(), None

    def _end_plan(self) -> None:
        moves = self.intention.moves
        length = moves + len(self.intention.plan)
        if length > 1:
            self._commitment += max(moves - 1, 0) / (length - 1)
            self._plans += 1

    def measures(self) -> dict[str, float]:
        """The agent's measures so far, and the world's own.

        Effectiveness is the world's reward unless its `measures` says otherwise. Commitment is the
        mean of (k − 1)/(n − 1) over ended plans of n > 1 actions, of which k were done.
        """
        return {
            "effectiveness": self.world.reward,
            "commitment": self._commitment / self._plans if self._plans else math.nan,
            "actions": self.actions,
            "deliberations": self.deliberations,
            **getattr(self.world, "measures", dict)(),
        }
