"""The `survival` rule: three numbers and the holes' ages, tuned by simulation for the settings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.worlds.tileworld.geometry import distance, on_route
from bdi_pomdp.worlds.tileworld.planner import Beliefs
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

Numbers = tuple[float, ...]

# Each candidate meets this many holes, unless its steps times the holes in view exceed the work.
_TUNING_HOLES, _TUNING_WORK = 200_000, 25_000_000
_TRIAL_HOLES = 200
# Far above the seeds of any experiment.
_FIRST_SEED = 2**63 + 2**62
# As (rate, margin, idle). The search runs from the best of each group, since the score has one
# peak for agents that wait for a good hole, and another for those that chase any.
_STARTS = (
    ((0, 0.2, 0.3), (0.1, 0.2, 0)),
    ((0.3, 0.25, -0.6), (0.9, 0.3, -2), (0.1, 2, -1), (0, -0.3, -1)),
)
# A higher rate needs a lower `idle` to chase the same holes, so the search also goes that way.
_DIRECTIONS = (1, 0, -2), (0, 1, 0), (0, 0, 2), (1, 0, 0)
_STEPS, _ROUNDS = (0.2, 0.1, 0.05), 3


class Weights(NamedTuple):
    """The rule's three numbers, and what it needs of the settings. Times are in ticks."""

    rate: float = 0.0
    margin: float = 0.0
    idle: float = 0.0
    life: tuple[int, int] = (1, 1)
    mean_gestation: float = 1.0
    move: float = 1.0
    planning: float = 0.0


def worth(weights: Weights, age: float, time: float) -> float:
    """P(a hole of this age lasts so much longer), less the price of that time."""
    shortest, longest = weights.life
    lasts = min(max(longest - age - time, 0), longest - shortest + 1)
    alive = min(max(longest - age, 1), longest - shortest + 1)
    return lasts / alive - weights.rate * time / weights.mean_gestation


def prefers(weights: Weights, near: int, age: float, away: int, goal_age: float) -> bool:
    """Whether the closest hole is worth planning for. A goal that is gone is infinitely old."""
    gain = worth(weights, age, near * weights.move + weights.planning)
    if gain <= weights.idle:
        return False
    return (
        goal_age == np.inf or gain > worth(weights, goal_age, away * weights.move) + weights.margin
    )


@dataclass(frozen=True)
class Survival:
    """Reconsiders when the closest hole is worth enough, and more than the goal. It may wait."""

    settings: TileworldSettings

    @property
    def weights(self) -> Weights:
        return tuned(self.settings)

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        agent, hole = beliefs.agent, beliefs.closest(intention.goal)
        if hole is None:
            return True
        goal = intention.goal if intention.plan else agent
        if on_route(agent, goal, hole):
            return False
        near, away = distance(agent, hole), distance(agent, goal)
        return prefers(self.weights, near, beliefs.age_at(hole), away, beliefs.age_at(goal))


def weights_for(settings: TileworldSettings, rate: float, margin: float, idle: float) -> Weights:
    move = settings.dynamism * (1 + settings.sensing_cost) / settings.headway
    planning = float(settings.dynamism * settings.planning_cost)
    numbers = float(rate), float(margin), float(idle)
    return Weights(*numbers, settings.life, settings.mean_gestation, move, planning)


@functools.lru_cache(maxsize=1024)
def tuned(settings: TileworldSettings) -> Weights:
    """By pattern search, on seeds of its own. It takes a second or two."""
    from bdi_pomdp.worlds.tileworld import engine
    from bdi_pomdp.worlds.tileworld.programs import SURVIVAL, RuleProgram

    steps = _TUNING_WORK / (settings.most_holes + 4)
    fastest = settings.ticks / settings.most_steps
    budget = min(_TUNING_HOLES * settings.mean_gestation, steps * fastest)
    ticks = min(settings.ticks, max(_TRIAL_HOLES * settings.mean_gestation, budget / 100), budget)
    shortened = settings.model_copy(update={"ticks": max(1, int(ticks))})
    trials = min(budget / shortened.ticks, steps / shortened.most_steps, _TUNING_HOLES / 10)
    seeds = range(_FIRST_SEED, _FIRST_SEED + max(1, int(trials)))

    @functools.cache
    def score(numbers: Numbers) -> float:
        program = RuleProgram(SURVIVAL, weights=weights_for(settings, *numbers))
        return float(engine.run(shortened, program, seeds)["effectiveness"].mean())

    peaks = (_climb(score, max(group, key=score)) for group in _STARTS)
    return weights_for(settings, *max(peaks, key=score))


def _climb(score: Callable[[Numbers], float], best: Numbers) -> Numbers:
    for step in _STEPS:
        for direction in np.array(_DIRECTIONS * _ROUNDS):
            nearby = (tuple(np.round(best + sign * step * direction, 2)) for sign in (1, -1))
            best = next((each for each in nearby if score(each) > score(best)), best)
    return best
