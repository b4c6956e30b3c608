"""The agent's side of an environment whose action is already "re-plan or not"."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bdi_pomdp.agents.capabilities import FeatureValue
from bdi_pomdp.agents.protocols import Beliefs, Goal, Intention, Planner
from bdi_pomdp.common.errors import InputError

if TYPE_CHECKING:
    from gymnasium import Space

_GOAL = "the environment's own"
# The environment's plan never runs out, but the agent's is a list.
_LONGEST_PLAN = 10_000
_MOST_NUMBERS = 30


class InnerPlanner(Planner):
    """Stands for the environment's planner. A plan is to call that, and then to carry on."""

    def __init__(self, replan: int, carry_on: int, steps: float) -> None:
        self._replan, self._carry_on = replan, carry_on
        self._steps = math.ceil(min(steps, _LONGEST_PLAN))

    def _first_intention(self) -> Intention:
        return Intention(_GOAL, deque([self._carry_on] * self._steps))

    def options(self, beliefs: Beliefs, intention: Intention) -> list[Goal]:
        return [_GOAL]

    def plan(self, beliefs: Beliefs, goal: Goal) -> list[int]:
        return [self._replan] + [self._carry_on] * self._steps


def other_action(actions: "Space", replan: int) -> int:
    """The one of two actions that does not re-plan."""
    from gymnasium.spaces import Discrete

    if not isinstance(actions, Discrete) or actions.n != 2:
        raise InputError(
            f"the actions should be Discrete(2), to re-plan or not, but they are {actions}; "
            "wrap the environment so, or give GymnasiumWorld a planner"
        )
    first = int(actions.start)
    if replan not in (first, first + 1):
        raise InputError(f"replan should be {first} or {first + 1}, not {replan!r}")
    return 2 * first + 1 - int(replan)


def observed_features(observation: Beliefs, intention: Intention) -> dict[str, FeatureValue]:
    """Each value in the observation, named by its key and its place."""
    features = dict(_named(observation, ""))
    if len(features) > _MOST_NUMBERS:
        raise InputError(
            f"an observation holds {len(features):,} numbers, over the limit of {_MOST_NUMBERS}; "
            "give features, a function that picks a few"
        )
    return features


def _named(part: object, name: str) -> Iterator[tuple[str, FeatureValue]]:
    if isinstance(part, np.ndarray | np.generic):
        part = part.item() if part.size == 1 and name else part.ravel().tolist()
    if isinstance(part, Mapping):
        for key, each in part.items():
            yield from _named(each, f"{name}_{key}" if name else str(key))
    elif isinstance(part, list | tuple):
        for place, each in enumerate(part):
            yield from _named(each, f"{name}_{place}" if name else f"x{place}")
    elif isinstance(part, FeatureValue):
        yield name or "x0", part
    else:
        raise InputError(f"an observation holds {part!r:.60}; give features, a function of it")
