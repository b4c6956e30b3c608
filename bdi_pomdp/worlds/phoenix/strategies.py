"""When to re-plan: the signs that a plan is going wrong, and the rules that go by them.

The rules differ in what they do as the boss. Under each of them, a bulldozer re-plans when it gets
new orders or sees flames in its way.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.agents.strategies import positive
from bdi_pomdp.worlds.phoenix.beliefs import Attack, Beliefs, BossBeliefs, BulldozerBeliefs
from bdi_pomdp.worlds.phoenix.bulldozer import is_blocked
from bdi_pomdp.worlds.phoenix.settings import STEP_MINUTES

# The values that tuning tries.
CANDIDATES = {
    "every:K": [2, 4, 8, 16],
    "envelope:MINUTES": [5, 10, 20, 40],
    "wind:DEGREES": [10, 30, 60],
    "period:MINUTES": [10, 20, 40, 80],
    "idle": [],
}


def is_breached(beliefs: BossBeliefs, attack: Attack) -> bool:
    """Whether fire is reported outside every ring, or a bulldozer has been lost."""
    news = beliefs.reports[attack.reports_read :]
    return len(beliefs.crew) < attack.crew_size or any(
        cell not in attack.expected and cell not in beliefs.held for cell, _ in news
    )


def crew_lag(beliefs: BossBeliefs, attack: Attack) -> float:
    """Minutes by which the count of cells cut is behind the schedule; negative if it is ahead."""
    done = sum(cell in beliefs.cleared for cell in attack.due)
    times = [-math.inf, *sorted(attack.due.values()), math.inf]
    return STEP_MINUTES * (beliefs.time - min(max(beliefs.time, times[done]), times[done + 1]))


def fire_lead(beliefs: BossBeliefs, attack: Attack) -> float:
    """The most minutes by which a cell inside an open ring has caught sooner than predicted."""
    leads = [
        attack.expected[cell] - time
        for cell, time in beliefs.reports[attack.reports_read :]
        if cell in attack.expected and cell not in beliefs.held
    ]
    return STEP_MINUTES * max([0, *leads])


def wind_turn(beliefs: BossBeliefs, attack: Attack) -> float:
    return abs((beliefs.weather.wind_from - attack.weather.wind_from + 180) % 360 - 180)


def has_news(beliefs: BulldozerBeliefs, intention: Intention) -> bool:
    return beliefs.orders != intention.goal.orders or is_blocked(beliefs, intention.plan)


@dataclass(frozen=True)
class Idle:
    """Never plans, so that the fire burns as it will."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        return False


@dataclass(frozen=True)
class Breach:
    """The boss re-plans when the plan has failed: see `is_breached`."""

    def reconsider(self, beliefs: Beliefs, intention: Intention) -> bool:
        if not intention.plan:
            return True
        if isinstance(beliefs, BulldozerBeliefs):
            return has_news(beliefs, intention)
        return is_breached(beliefs, intention.goal) or self.doubts(beliefs, intention)

    def doubts(self, beliefs: BossBeliefs, intention: Intention) -> bool:
        return False


@dataclass(frozen=True)
class Envelope(Breach):
    """Phoenix's own rule: also when the crew's or the fire's progress is off by so much."""

    minutes: float

    def doubts(self, beliefs: BossBeliefs, intention: Intention) -> bool:
        attack = intention.goal
        return max(abs(crew_lag(beliefs, attack)), fire_lead(beliefs, attack)) > self.minutes


@dataclass(frozen=True)
class Wind(Breach):
    """Also when the wind has turned so far."""

    degrees: float

    def doubts(self, beliefs: BossBeliefs, intention: Intention) -> bool:
        return wind_turn(beliefs, intention.goal) > self.degrees


@dataclass(frozen=True)
class Period(Breach):
    """Also when the plan is so old."""

    minutes: float

    def doubts(self, beliefs: BossBeliefs, intention: Intention) -> bool:
        return intention.age * STEP_MINUTES >= self.minutes


RULES: dict[str, Strategy | Callable[[float], Strategy]] = {
    "idle": Idle(),
    "breach": Breach(),
    "envelope:MINUTES": lambda minutes: Envelope(positive(minutes)),
    "wind:DEGREES": lambda degrees: Wind(positive(degrees)),
    "period:MINUTES": lambda minutes: Period(positive(minutes)),
}
_NO_SIGNS = dict.fromkeys(
    ("crew_lag", "fire_lead", "wind_turn", "wind_rise", "age", "work_left"), 0
)


def features(beliefs: Beliefs, intention: Intention) -> dict[str, float | str]:
    """The numbers are the boss's, and are 0 for a bulldozer and where there is no plan."""
    if not intention.plan:
        return {"role": beliefs.role, "alarm": False, **_NO_SIGNS}
    if isinstance(beliefs, BulldozerBeliefs):
        return {"role": beliefs.role, "alarm": has_news(beliefs, intention), **_NO_SIGNS}
    attack = intention.goal
    return {
        "role": beliefs.role,
        "alarm": is_breached(beliefs, attack),
        "crew_lag": crew_lag(beliefs, attack),
        "fire_lead": fire_lead(beliefs, attack),
        "wind_turn": wind_turn(beliefs, attack),
        "wind_rise": beliefs.weather.wind_speed - attack.weather.wind_speed,
        "age": intention.age * STEP_MINUTES,
        "work_left": sum(cell not in beliefs.cleared for cell in attack.due),
    }
