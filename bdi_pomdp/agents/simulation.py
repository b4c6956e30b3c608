"""One trial: the simulation owns the reset, the clock and the cap, for one agent or several."""

import copy
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import cast

from bdi_pomdp.agents.capabilities import is_shared, measures_of
from bdi_pomdp.agents.cycle import Reasoner, Teammate
from bdi_pomdp.agents.protocols import Action, Percept, SharedWorld, StrategyLike, Trial, World
from bdi_pomdp.common.errors import InputError

AnyWorld = World | SharedWorld


@dataclass(frozen=True)
class Team:
    """A strategy for each member of a shared world, in their order."""

    strategies: tuple[StrategyLike, ...]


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
        if is_shared(world):
            members = world.members
            each = strategy.strategies if isinstance(strategy, Team) else [strategy] * len(members)
            if len(each) != len(members):
                raise InputError(f"the world has {len(members)} agents, but the team {len(each)}")
            team = {
                member: Teammate(_MemberBody(world, member, world.time), fresh(own), planner)
                for member, own, planner in zip(
                    members, each, map(world.planner, members), strict=True
                )
            }
            self.agents, self._decisions = list(team.values()), _team_decisions(world, team)
        else:
            agent = Reasoner(body := cast(World, world), fresh(strategy), body.planner())
            self.agents, self._decisions = [agent], _solo_decisions(world, agent)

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


def _team_decisions(world: SharedWorld, team: dict[Hashable, Teammate]) -> Iterator[Reasoner]:
    """Run every agent up to the present, then move the world to when the next one is free."""
    now = world.time
    while not world.done:
        for agent in team.values():
            while agent.body.time <= now:
                if not agent.resume():
                    agent.perceive()
                    yield agent
        now = min(agent.body.time for agent in team.values())
        for member in world.advance(now):
            team[member].give_up()


@dataclass
class _MemberBody:
    """One member's side of a shared world. Its `time` is when that member is next free."""

    world: SharedWorld
    member: Hashable
    time: float

    @property
    def reward(self) -> float:
        return self.world.reward

    @property
    def done(self) -> bool:
        return self.world.done

    def look(self) -> Percept:
        return self.world.look(self.member)

    def act(self, action: Action) -> None:
        self.time += self.world.begin(self.member, action)

    def wait(self, duration: float) -> None:
        self.time += duration
