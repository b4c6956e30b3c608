"""The rules by which navigation systems re-plan. Each deliberates when it has no plan."""

from collections.abc import Callable
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.agents.strategies import positive
from bdi_pomdp.worlds.city.beliefs import CityBeliefs
from bdi_pomdp.worlds.city.monitoring import PlanMonitor, blocked, just_stopped, new_jobs
from bdi_pomdp.worlds.city.settings import STEP_SECONDS

# The values that tuning tries.
CANDIDATES = {
    "every:K": [2, 4, 8, 16, 32],
    "period:SECONDS": [60, 120, 240, 480, 960],
    "distance:METRES": [500, 1000, 2000, 4000, 8000],
    "delay:SECONDS": [15, 60, 120],
}


@dataclass(frozen=True)
class Period:
    """Re-plans every so often."""

    seconds: float

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        return not intention.plan or intention.age * STEP_SECONDS >= self.seconds


@dataclass(frozen=True)
class Distance:
    """Re-plans every so far."""

    metres: float

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        return not intention.plan or beliefs.odometer - intention.goal.odometer >= self.metres


@dataclass(frozen=True)
class Blocked:
    """Re-plans when a road of the route is believed closed."""

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        return not intention.plan or blocked(beliefs, intention)


@dataclass(frozen=True)
class EachStop(Blocked):
    """Re-plans when blocked, and after every pick-up and drop-off."""

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        return super().reconsider(beliefs, intention) or just_stopped(intention)


@dataclass(frozen=True)
class NewJob(Blocked):
    """Re-plans when blocked, and when a job is offered."""

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        return super().reconsider(beliefs, intention) or bool(new_jobs(beliefs, intention))


@dataclass(frozen=True)
class Delay(NewJob):
    """Re-plans when blocked, when a job is offered, and when new jams add so much to the route."""

    monitor: PlanMonitor
    seconds: float

    def reconsider(self, beliefs: CityBeliefs, intention: Intention) -> bool:
        if super().reconsider(beliefs, intention):
            return True
        return self.monitor.timing(beliefs, intention).delay >= self.seconds


def rules(monitor: PlanMonitor) -> dict[str, Strategy | Callable[[float], Strategy]]:
    return {
        "blocked": Blocked(),
        "each-stop": EachStop(),
        "new-job": NewJob(),
        "period:SECONDS": lambda seconds: Period(positive(seconds)),
        "distance:METRES": lambda metres: Distance(positive(metres)),
        "delay:SECONDS": lambda seconds: Delay(monitor, positive(seconds)),
    }
