"""What the BDI cycle asks of a world, a planner and a strategy."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

# Each world has types of its own for these, and the cycle only passes them on.
Percept: TypeAlias = Any
Beliefs: TypeAlias = Any
Goal: TypeAlias = Any
Action: TypeAlias = Any


@dataclass(slots=True)
class Intention:
    """What the agent is committed to. Strategies read it and leave it unchanged.

    Args:
        goal: the option that the last deliberation chose, or None.
        plan: the actions still to do.
        moves: the actions done since the last deliberation.
        age: the time since the last deliberation began.

    Example:
        >>> import bdi_pomdp as bp
        >>> agent = bp.Agent(bp.Tileworld(), "bold")
        >>> while not agent.intention.plan:
        ...     agent.step()
        >>> agent.intention.moves, agent.intention.goal is None
        (1, False)
    """

    goal: Goal = None
    plan: deque[Action] = field(default_factory=deque)
    moves: int = 0
    age: float = 0


class Strategy(Protocol):
    """Decides when to deliberate. A plain function of the same two arguments will do as well.

    It may keep state: every trial gets a fresh copy. If it has a method
    `should_look(beliefs, intention)`, that decides whether the next cycle begins with a look.

    Example:
        >>> import bdi_pomdp as bp
        >>> class EveryThird:
        ...     def reconsider(self, beliefs, intention):
        ...         return not intention.plan or intention.moves >= 3
        >>> world = bp.Tileworld(ticks=2000)
        >>> bp.Agent(world, EveryThird()).run() == bp.Agent(world, "every:3").run()
        True
    """

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        """Whether to deliberate now. It is asked on every cycle, also when there is no plan."""


StrategyLike = Strategy | Callable[[Beliefs, Intention], bool]


class Planner(ABC):
    """The agent's knowledge of its domain: the functions of figure 1 in Schut et al. (2004).

    A subclass needs `options` and `plan`.

    Example:
        >>> import bdi_pomdp as bp
        >>> class Homing(bp.Planner):
        ...     planning_cost = 2
        ...     def options(self, beliefs, intention):
        ...         return ["home"]
        ...     def plan(self, beliefs, goal):
        ...         return [(-1, 0)] * beliefs.agent[0]
        >>> agent = bp.Agent(bp.Tileworld(), "bold", planner=Homing())
        >>> agent.step()
        >>> agent.intention.goal
        'home'
    """

    planning_cost: float = 0
    """The time that a deliberation takes. It is read after `plan`, which may set it."""
    planning_price: float = 0
    """The reward that a deliberation costs. It too is read after `plan`."""
    follows_old_plan: bool = False
    """Whether the agent goes on with its old plan for `planning_cost`, in place of waiting. The
    new plan is then made for the beliefs that `predict` gives after those actions."""
    overlap: int = 0
    """How many of the plan's first actions are done during the deliberation, which no strategy
    can interrupt. It too is read after `plan`, which puts the old plan's next actions there."""

    def revise(self, beliefs: Beliefs, percept: Percept) -> Beliefs:
        """The beliefs after a look; before the first they are None. By default, the percept."""
        return percept

    def predict(self, beliefs: Beliefs, action: Action) -> Beliefs:
        """The beliefs after an action (None is a wait) when the agent does not look."""
        return beliefs

    @abstractmethod
    def options(self, beliefs: Beliefs, intention: Intention) -> Sequence[Goal]:
        """The goals worth a thought. With none, the agent drops its intention at no cost."""

    def choose(self, beliefs: Beliefs, options: Sequence[Goal], intention: Intention) -> Goal:
        """The goal to commit to, the paper's `filter`. By default, the first option."""
        return options[0]

    def sound(self, beliefs: Beliefs, goal: Goal, plan: Sequence[Action]) -> bool:
        """Whether the present plan still achieves the goal. By default it is made anew."""
        return False

    @abstractmethod
    def plan(self, beliefs: Beliefs, goal: Goal) -> Iterable[Action]:
        """The actions that achieve the goal."""


class Trial(Protocol):
    """How a trial stands."""

    @property
    def time(self) -> float:
        """The time since the trial began, in agent steps. Every action and wait must add to it."""

    @property
    def reward(self) -> float:
        """The reward won since the trial began."""

    @property
    def done(self) -> bool:
        """Whether the trial is over."""


class Body(Trial, Protocol):
    """One agent's senses and effectors. A world with one agent is that agent's body."""

    def look(self) -> Percept:
        """A percept. Looking may take time."""

    def act(self, action: Action) -> bool | None:
        """Carry out one action of a plan. False means that it failed, and ends the intention."""

    def wait(self, duration: float) -> None:
        """Let time pass while the agent thinks or has nothing to do."""


class World(Body, Protocol):
    """An environment. The agent knows it only through percepts and actions.

    Its constructor's keyword arguments are its settings.
    docs/how-to/agents.md lists the optional methods.

    Example:
        >>> import bdi_pomdp as bp
        >>> class Walk(bp.Planner):
        ...     def options(self, beliefs, intention): return ["far end"]
        ...     def plan(self, beliefs, goal): return ["step"] * 5
        >>> class Corridor:
        ...     done = property(lambda self: self.time >= 10)
        ...     def reset(self, seed): self.time = self.reward = 0
        ...     def look(self): return self.reward
        ...     def act(self, action): self.time += 1; self.reward += 1
        ...     def wait(self, duration): self.time += duration
        ...     def planner(self): return Walk()
        >>> bp.Agent(Corridor(), "bold").run()["effectiveness"]
        10
    """

    def reset(self, seed: int) -> None:
        """Start a trial. The same seed and the same actions must give the same trial."""

    def planner(self) -> Planner:
        """A planner for one trial in this world."""


class SharedWorld(Trial, Protocol):
    """An environment with several agents. Its time moves only when the simulation advances it.

    An action takes effect in the next `advance`, together with all that began at the same time,
    so the order in which the members are asked favours none. `reward` is the whole team's.
    docs/how-to/teams.md lists the optional methods.

    Example:
        >>> import bdi_pomdp as bp
        >>> class Row(bp.Planner):
        ...     planning_cost = 1
        ...     def options(self, beliefs, intention): return ["shore"]
        ...     def plan(self, beliefs, goal): return ["pull"] * 4
        >>> class Boat:
        ...     members = ["bow", "stern"]
        ...     done = property(lambda self: self.time >= 10)
        ...     def reset(self, seed): self.time = self.reward = self.pulls = 0
        ...     def planner(self, member): return Row()
        ...     def look(self, member): return self.reward
        ...     def begin(self, member, action): self.pulls += 1; return 1
        ...     def advance(self, time):
        ...         self.time, self.reward = time, self.pulls
        ...         return []
        >>> rows = bp.evaluate(world=Boat, agents=["bold", ["bold", "cautious"]], trials=1, jobs=1)
        >>> rows.effectiveness.tolist()
        [16.0, 13.0]
    """

    @property
    def members(self) -> Sequence[Hashable]:
        """The names of the agents, after `reset`."""

    def reset(self, seed: int) -> None:
        """Start a trial. The same seed and the same actions must give the same trial."""

    def planner(self, member: Hashable) -> Planner:
        """A planner for this member in one trial."""

    def look(self, member: Hashable) -> Percept:
        """What the member perceives now."""

    def begin(self, member: Hashable, action: Action) -> float:
        """Take note of an action, and say how long it keeps the member busy."""

    def advance(self, time: float) -> Iterable[Hashable]:
        """Let the time come, which may be now, and name the members whose actions failed."""
