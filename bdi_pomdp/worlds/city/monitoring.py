"""Plan monitoring: what a driver can tell by one pass along the plan, with no search."""

import math
from typing import NamedTuple, Self

from bdi_pomdp.agents.protocols import Intention
from bdi_pomdp.worlds.city.beliefs import CityBeliefs, Job, Stop
from bdi_pomdp.worlds.city.roads import Roads
from bdi_pomdp.worlds.city.settings import STEP_SECONDS, CitySettings
from bdi_pomdp.worlds.city.traffic import CLOSED, mean_waits

# The last edge of `detour` sets apart infinity, which stands for no new job.
EDGES = {"slack": [-15, 0, 60], "delay": [30], "detour": [60, 200, 10**9]}
# How much longer than the straight line a route on a square grid is, on average.
CIRCUITY = 4 / math.pi


class PlanTiming(NamedTuple):
    slack: float
    """Seconds to spare at the plan's tightest stop; minus infinity if a job was withdrawn."""
    delay: float
    """Seconds that jams add to the rest of the plan, beyond what was planned for."""


class PlanMonitor:
    def __init__(self, roads: Roads, settings: CitySettings) -> None:
        self._roads, self._mission = roads, settings.work
        self._waits: list[float] = mean_waits(roads, settings).tolist()
        self._thinking = settings.planning_cost * STEP_SECONDS
        driving = sum(roads.seconds) + sum(self._waits)
        self._seconds_per_metre = CIRCUITY * driving / (sum(roads.length) or 1)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def features(self, beliefs: CityBeliefs, intention: Intention) -> dict[str, float]:
        slack, delay = self.timing(beliefs, intention)
        return {
            "blocked": blocked(beliefs, intention),
            "slack": slack,
            "delay": delay,
            "detour": self.detour(beliefs, intention),
            "loaded": any(job.aboard for job in beliefs.jobs),
        }

    def timing(self, beliefs: CityBeliefs, intention: Intention) -> PlanTiming:
        """Time the rest of the plan under present beliefs. Closures are left to `blocked`."""
        mission, free_flow, waits = self._mission, self._roads.seconds, self._waits
        slowdowns = beliefs.traffic.slowdown
        deadlines = {job.number: job.deadline for job in beliefs.jobs}
        taken, slack = 0.0, math.inf
        for action in intention.plan:
            if isinstance(action, Stop):
                if action.pick_up or not mission.due_at_pick_up:
                    deadline = deadlines.get(action.job, -math.inf)
                    slack = min(slack, deadline - beliefs.seconds - taken)
                taken += mission.stop_seconds
            elif action in slowdowns and slowdowns[action] != CLOSED:
                taken += free_flow[action] * slowdowns[action] + waits[action]
            else:
                taken += free_flow[action] + waits[action]
        planned = sum(intention.goal.seconds[intention.moves :]) if intention.plan else 0
        return PlanTiming(slack, round(taken - planned, 3))

    def detour(self, beliefs: CityBeliefs, intention: Intention) -> float:
        """The least seconds that picking a new job up would add to the way to the next stop.

        It is judged by straight lines, and is infinite if no new job seems possible. With no plan,
        every waiting job is new, and the whole way to it is added.
        """
        mission, here, least = self._mission, beliefs.junction, math.inf
        if mission.passengers and any(job.aboard for job in beliefs.jobs):
            return least
        for job in new_jobs(beliefs, intention):
            added = self._guess(here, job.origin)
            ride = mission.stop_seconds + self._guess(job.origin, job.destination)
            needed = self._thinking + added + (0 if mission.due_at_pick_up else ride)
            if beliefs.seconds + needed > job.deadline:
                continue
            if intention.plan:
                stop = next(each.junction for each in intention.plan if isinstance(each, Stop))
                added += self._guess(job.origin, stop) - self._guess(here, stop)
            least = min(least, added)
        return least

    def _guess(self, one: int, other: int) -> float:
        return self._roads.distance(one, other) * self._seconds_per_metre


def blocked(beliefs: CityBeliefs, intention: Intention) -> bool:
    """Whether a road of the plan is believed closed."""
    return CLOSED in map(beliefs.traffic.slowdown.get, intention.plan)  # type: ignore[arg-type]


def new_jobs(beliefs: CityBeliefs, intention: Intention) -> list[Job]:
    """The waiting jobs that were offered after the plan, if there is one, was made."""
    newest = intention.goal.newest_job if intention.plan else -1
    return [job for job in beliefs.jobs if job.number > newest and not job.aboard]


def just_stopped(intention: Intention) -> bool:
    """Whether the last action was a pick-up or a drop-off."""
    return intention.moves > 0 and isinstance(intention.goal.actions[intention.moves - 1], Stop)
