"""The classic Tileworld's reconsideration rules, and the features that `learn` uses."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.classic.board import Cell
from bdi_pomdp.worlds.classic.planner import ClassicBeliefs


@dataclass(frozen=True)
class HoleGone:
    """Reconsiders when there is no plan, or its hole has vanished."""

    def reconsider(self, beliefs: ClassicBeliefs, intention: Intention) -> bool:
        return not intention.plan or intention.goal not in beliefs.holes


@dataclass(frozen=True)
class PlanBroken:
    """Reconsiders when no plan would fill the hole: IRMA's filter with no override."""

    def reconsider(self, beliefs: ClassicBeliefs, intention: Intention) -> bool:
        return not beliefs.fills(intention.goal, intention.plan)


@dataclass(frozen=True)
class Filter(PlanBroken):
    """IRMA's filter: a new hole overrides it if it is worth `threshold` more than the goal."""

    threshold: float

    def reconsider(self, beliefs: ClassicBeliefs, intention: Intention) -> bool:
        if super().reconsider(beliefs, intention):
            return True
        deliberated = beliefs.tick - intention.age * beliefs.settings.dynamism
        return any(
            beliefs.worth(cell) - beliefs.worth(intention.goal) >= self.threshold
            for cell, hole in beliefs.holes.items()
            if hole.born > deliberated
        )


@dataclass(frozen=True)
class BetterHole(PlanBroken):
    """Reconsiders when the plan is broken, or the deliberator now prefers another hole."""

    def reconsider(self, beliefs: ClassicBeliefs, intention: Intention) -> bool:
        broken = super().reconsider(beliefs, intention)
        return broken or beliefs.favourite(intention.goal) != intention.goal


def _filter(threshold: float) -> Filter:
    if math.isnan(threshold):
        raise InputError("V should be a number of points, such as 20 or -20")
    return Filter(threshold)


RULES: dict[str, Strategy | Callable[[float], Strategy]] = {
    "target-gone": HoleGone(),
    "plan-broken": PlanBroken(),
    "any-hole": Filter(-math.inf),
    "filter:V": _filter,
    "better-hole": BetterHole(),
}


def features(beliefs: ClassicBeliefs, intention: Intention) -> dict[str, float]:
    """What a deliberation could bring, judged without a search. The world's page defines each."""
    goal, left = intention.goal, len(intention.plan)
    if not beliefs.fills(goal, intention.plan):
        return {"sound": False, "left": 0, "rival": 0}
    rival, ratio = beliefs.favourite(goal), 0.0
    if rival is not None and rival != goal:
        steps = beliefs.settings.planning_cost + beliefs.estimate_cost(rival)[1]
        if theirs := _worth_per_step(beliefs, rival, steps):
            ours = _worth_per_step(beliefs, goal, left)
            ratio = theirs / ours if ours else math.inf
    return {"sound": True, "left": left, "rival": ratio}


def _worth_per_step(beliefs: ClassicBeliefs, cell: Cell, steps: int) -> float:
    """The worth that a hole yields for each step, if filling it takes so many and it may vanish."""
    settings, hole = beliefs.settings, beliefs.holes[cell]
    shortest, longest = settings.life
    ticks = (steps - 1) * settings.dynamism
    age = beliefs.tick - hole.born
    lives_so_far = longest - max(age, shortest - 1)
    lives_long_enough = longest - max(age + ticks, shortest - 1)
    if lives_long_enough <= 0:
        return 0
    worth = hole.worth(beliefs.tick + ticks, settings.decay)
    return worth * lives_long_enough / lives_so_far / steps
