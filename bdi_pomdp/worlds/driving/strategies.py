"""Plan monitoring, by one pass along the plan with no search, and the rules that rest on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.agents.strategies import positive
from bdi_pomdp.worlds.city.monitoring import CIRCUITY, PlanTiming
from bdi_pomdp.worlds.city.strategies import Period
from bdi_pomdp.worlds.city.traffic import CLOSED
from bdi_pomdp.worlds.driving.beliefs import Atlas, DrivingBeliefs
from bdi_pomdp.worlds.driving.buildings import PER_WAY

# The last edge of `new_job` sets apart infinity, which stands for none.
EDGES = {"slack": [-15, 0, 60], "delay": [30], "new_job": [60, 150, 10**9]}
CANDIDATES = {
    "every:K": [2, 4, 8],
    "period:SECONDS": [60, 120, 240],
    "near-job:SECONDS": [60, 150],
    "delay:SECONDS": [15, 60],
}


class Monitor:
    def __init__(self, atlas: Atlas) -> None:
        self._atlas = atlas
        metres = sum(atlas.layout.roads.length) or 1
        self._seconds_per_metre = CIRCUITY * sum(atlas.usual) / metres

    def features(self, beliefs: DrivingBeliefs, intention: Intention) -> dict[str, float]:
        slack, delay = self.timing(beliefs, intention)
        return {
            "blocked": blocked(beliefs, intention),
            "slack": slack,
            "delay": delay,
            "new_job": self.new_job(beliefs, intention),
            "stopped": just_stopped(intention),
        }

    def timing(self, beliefs: DrivingBeliefs, intention: Intention) -> PlanTiming:
        """The delay is infinite if a suspect has got too far from the route's end to be pursued."""
        atlas, slowdowns, mission = self._atlas, beliefs.traffic.slowdown, self._atlas.mission
        jobs = {job.number: job for job in beliefs.jobs}
        way, along = atlas.layout.way(beliefs.me.segment), beliefs.me.along
        taken, slack, delay = 0.0, math.inf, 0.0
        for kind, road, _, number, building, aboard in intention.plan:
            if road is not None:
                taken += atlas.part(way, way.length - along, slowdowns)
                way, along = atlas.layout.way(road), 0
                planned = atlas.jam_seconds(road, intention.goal.slowdowns)
                delay += atlas.jam_seconds(road, slowdowns) - planned
            if number is None:
                continue
            if building is not None:
                door = atlas.buildings.door(building)[1]
                taken += atlas.part(way, door - along, slowdowns) + mission.stop_seconds
                along = door
            if number not in jobs:
                slack = -math.inf
            elif not (aboard and mission.due_at_pick_up):
                slack = min(slack, jobs[number].deadline - beliefs.seconds - taken)
            if kind == "pursue" and number in jobs:
                suspect = jobs[number].origin // PER_WAY
                if suspect != way.number and atlas.layout.towards(way.end, suspect) is None:
                    delay = math.inf
        return PlanTiming(slack, delay)

    def new_job(self, beliefs: DrivingBeliefs, intention: Intention) -> float:
        """Seconds, by straight lines, to the nearest job that is newer than the plan."""
        atlas, newest = self._atlas, intention.goal.newest_job if intention.plan else -1
        here = atlas.layout.centre(beliefs.junction)
        doors = (j.destination if j.aboard else j.origin for j in beliefs.jobs if j.number > newest)
        metres = min((abs(atlas.buildings.on_map(door) - here) for door in doors), default=None)
        return math.inf if metres is None else metres * self._seconds_per_metre


def blocked(beliefs: DrivingBeliefs, intention: Intention) -> bool:
    slowdowns = beliefs.traffic.slowdown
    return any(slowdowns.get(manoeuvre.road) == CLOSED for manoeuvre in intention.plan)


def just_stopped(intention: Intention) -> bool:
    moves = intention.moves
    return moves > 0 and intention.goal.manoeuvres[moves - 1].building is not None


@dataclass(frozen=True)
class Triggers:
    """Re-plans when it has no plan or is blocked, and on each of these that is set."""

    monitor: Monitor
    each_stop: bool = False
    job_within: float = 0
    delay: float | None = None
    late: bool = False

    def reconsider(self, beliefs: DrivingBeliefs, intention: Intention) -> bool:
        if not intention.plan or blocked(beliefs, intention):
            return True
        slack, delay = self.monitor.timing(beliefs, intention)
        return (
            (self.each_stop and just_stopped(intention))
            or self.monitor.new_job(beliefs, intention) < self.job_within
            or (self.delay is not None and delay >= self.delay)
            or (self.late and slack < 0)
        )


def rules(monitor: Monitor) -> dict[str, Strategy | Callable[[float], Strategy]]:
    return {
        "blocked": Triggers(monitor),
        "each-stop": Triggers(monitor, each_stop=True),
        "late": Triggers(monitor, late=True),
        "new-job": Triggers(monitor, job_within=math.inf),
        "near-job:SECONDS": lambda seconds: Triggers(monitor, job_within=positive(seconds)),
        "delay:SECONDS": lambda seconds: Triggers(
            monitor, job_within=math.inf, delay=positive(seconds)
        ),
        "period:SECONDS": lambda seconds: Period(positive(seconds)),
    }
