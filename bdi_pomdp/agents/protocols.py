"""What the BDI cycle asks of a world, a planner and a strategy."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(slots=True)
class Intention:
    """What the agent is committed to. Strategies read it and leave it unchanged."""

    goal: Any = None
    """The option that the last deliberation chose, or None."""
    plan: deque[Any] = field(default_factory=deque)
    """The actions still to do."""
    moves: int = 0
    """The actions done since the last deliberation."""
    age: float = 0
    """The time since the last deliberation began."""


class Strategy(Protocol):
    """Decides when to deliberate. A plain function of the same two arguments will do as well.

    It may keep state: every trial gets a fresh copy. If it has a method
    `should_look(beliefs, intention)`, that decides whether the next cycle begins with a look.
    """

    def reconsider(self, beliefs: Any, intention: Intention) -> bool:
        """Whether to deliberate now. It is asked on every cycle, also when there is no plan."""


class Planner(ABC):
    """The agent's knowledge of its domain: the functions of figure 1 in Schut et al. (2004)."""

    planning_cost: float = 0
    """The time that a deliberation takes. It is read after `plan`, which may set it."""
    overlap: int = 0
    """How many of the plan's first actions are done during the deliberation, which no strategy
    can interrupt. It too is read after `plan`, which puts the old plan's next actions there."""

    def revise(self, beliefs: Any, percept: Any) -> Any:
        """The beliefs after a look; before the first they are None. By default, the percept."""
        return percept

    def predict(self, beliefs: Any, action: Any) -> Any:
        """The beliefs after an action (None is a wait) when the agent does not look."""
        return beliefs

    @abstractmethod
    def options(self, beliefs: Any, intention: Intention) -> Sequence[Any]:
        """The goals worth a thought. With none, the agent drops its intention at no cost."""

    def choose(self, beliefs: Any, options: Sequence[Any], intention: Intention) -> Any:
        """The goal to commit to, the paper's `filter`. By default, the first option."""
        return options[0]

    def sound(self, beliefs: Any, goal: Any, plan: Sequence[Any]) -> bool:
        """Whether the present plan still achieves the goal. By default it is made anew."""
        return False

    @abstractmethod
    def plan(self, beliefs: Any, goal: Any) -> Iterable[Any]:
        """The actions that achieve the goal."""


class World(Protocol):
    """An environment. The agent knows it only through percepts and actions.

    Its constructor's keyword arguments are its settings. docs/agents.md lists the optional methods.
    """

    @property
    def time(self) -> float:
        """The time since the trial began, in agent steps. Every action and wait must add to it."""

    @property
    def reward(self) -> float:
        """The reward won since the trial began."""

    @property
    def done(self) -> bool:
        """Whether the trial is over."""

    def reset(self, seed: int) -> None:
        """Start a trial. The same seed and the same actions must give the same trial."""

    def look(self) -> Any:
        """A percept. Looking may take time."""

    def act(self, action: Any) -> bool | None:
        """Carry out one action of a plan. False means that it failed, and ends the intention."""

    def wait(self, duration: float) -> None:
        """Let time pass while the agent thinks or has nothing to do."""

    def planner(self) -> Planner:
        """A planner for one trial in this world."""
