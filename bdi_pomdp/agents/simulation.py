"""One trial: the simulation owns the reset, the clock and the cap, for one agent or several."""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import cast

from bdi_pomdp.agents.capabilities import is_shared, measures_of
from bdi_pomdp.agents.cycle import Reasoner
from bdi_pomdp.agents.protocols import SharedWorld, StrategyLike, Trial, World
from bdi_pomdp.agents.teams import Schedule, Team

AnyWorld = World | SharedWorld


def fresh(strategy: StrategyLike | Team) -> StrategyLike:
    """The strategy as one agent gets it in one trial: a copy, or a new instance of a class."""
    made = strategy() if isinstance(strategy, type) else copy.deepcopy(strategy)
    return cast(StrategyLike, made)


class Simulation:
    """Resets the world, and gives each agent its own beliefs, planner and copy of its strategy."""

    def __init__(self, world: AnyWorld, strategy: StrategyLike | Team, seed: int = 0) -> None:
        world.reset(seed)
        self.world = world
        self.agents: Sequence[Reasoner]
        self._decisions: Iterator[Reasoner]
        self.schedule: Schedule | None = None
        if is_shared(world):
            shared = [strategy] * len(world.members)
            each = strategy.strategies if isinstance(strategy, Team) else shared
            self.schedule = Schedule(world, list(map(fresh, each)))
            self.agents, self._decisions = self.schedule.agents, self.schedule.decisions()
        else:
            agent = Reasoner(body := cast(World, world), fresh(strategy), body.planner())
            self.agents, self._decisions = [agent], _solo_decisions(world, agent)

    @property
    def reward(self) -> float:
        """The world's reward, less what all the agents paid for deliberations."""
        return self.world.reward - (self.schedule or self.agents[0]).paid

    def decisions(self, cap: int | None = None) -> Iterator[Reasoner]:
        """Each agent in turn as it faces a choice, until the trial is over or `cap` more are made.

        The agent has perceived. The caller answers with its `decide` or its `proceed`.
        """
        return islice(self._decisions, cap)

    def run(self, cap: int | None = None) -> bool:
        """Let the strategies decide. False if the cap came before the trial's end."""
        for agent in self.decisions(cap):
            agent.decide()
        return self.world.done

    def measures(self) -> dict[str, float]:
        return trial_measures(self.world, self.agents)


def trial_measures(world: Trial, agents: Sequence[Reasoner]) -> dict[str, float]:
    """The measures of all the agents together, and the world's own, which take precedence.

    The price of deliberations comes off the effectiveness, whoever measured it.
    """
    plans = sum(agent.plans for agent in agents)
    measures = {
        "effectiveness": world.reward,
        "commitment": sum(agent.commitment for agent in agents) / plans if plans else math.nan,
        "actions": sum(agent.actions for agent in agents),
        "deliberations": sum(agent.deliberations for agent in agents),
        **measures_of(world),
    }
    if paid := sum(agent.paid for agent in agents):
        measures["effectiveness"] -= paid
    return measures


def _solo_decisions(world: Trial, agent: Reasoner) -> Iterator[Reasoner]:
    while not world.done:
        agent.perceive()
        if not world.done:
            yield agent
