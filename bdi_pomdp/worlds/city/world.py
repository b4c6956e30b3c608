"""The city's rules: the missions of Choi, Morgan, Park and Langley (2007), road by road."""

import math
from collections.abc import Callable
from numbers import Integral

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.city import monitoring, strategies
from bdi_pomdp.worlds.city.beliefs import Action, CityBeliefs, CityPercept, Job, Stop
from bdi_pomdp.worlds.city.maps import roads_for
from bdi_pomdp.worlds.city.planner import TourPlanner
from bdi_pomdp.worlds.city.scene import CityScene
from bdi_pomdp.worlds.city.settings import STEP_SECONDS, CitySettings
from bdi_pomdp.worlds.city.traffic import CLOSED, Traffic, check_incident_count
from bdi_pomdp.worlds.streams import pick, scramble, uniform

JOBS, TRAFFIC = range(2)
FORCED_STOP_SECONDS = 20


class City:
    """One vehicle serves jobs that arrive over time, on roads that close and jam.

    The keyword arguments are the settings of docs/reference/worlds/city.md.
    An action is a road's number or a
    `Stop`. The vehicle starts at the central junction, which is also the hospital.
    """

    Settings = CitySettings
    truncated = True
    candidates = strategies.CANDIDATES
    edges = monitoring.EDGES

    def __init__(self, **settings: object) -> None:
        self.settings = CitySettings.read(settings)
        self.mission = self.settings.work
        self.roads = roads_for(self.settings)
        check_incident_count(self.roads, self.settings)
        self._monitor = monitoring.PlanMonitor(self.roads, self.settings)
        self._end = self.settings.ticks * self.settings.tick_seconds
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.traffic = Traffic(self.roads, self.settings, scramble(int(seed), TRAFFIC))
        self.junction = self.roads.centre
        self.jobs: tuple[Job, ...] = ()
        self.seconds = self.odometer = self._job_seconds = 0.0
        self.offered = self.finished = self.missed = self.forced_stops = 0
        self._job_key = scramble(int(seed), JOBS)
        self._next_job = self._draw_job(after=0)
        self._pass(0)

    @property
    def time(self) -> float:
        return self.seconds / STEP_SECONDS

    @property
    def reward(self) -> float:
        return self.finished

    def look(self) -> CityPercept:
        in_sight, on = self.roads.ahead(self.junction, self.settings.sight), self.traffic.now.on
        seen = tuple(incident for road in in_sight if road in on for incident in on[road])
        reports = self.traffic.reports(self.seconds)
        return CityPercept(
            self.seconds, self.junction, self.odometer, self.jobs, in_sight, seen, reports
        )

    def act(self, action: Action) -> bool:
        """Whether it could be done. If not, the stale plan has forced a stop, and is void."""
        done = self._serve(action) if isinstance(action, Stop) else self._drive(action)
        if not done:
            self.forced_stops += 1
            self._pass(FORCED_STOP_SECONDS)
        return done

    def wait(self, duration: float) -> None:
        self._pass(duration * STEP_SECONDS)

    def _drive(self, road: int) -> bool:
        """Drive to the road's end, at the speed that it allows on entry, and wait there to go."""
        roads, traffic = self.roads, self.traffic
        if not (isinstance(road, int | Integral) and road in roads.leaving(self.junction)):
            raise InputError(
                f"an action at junction {self.junction} is a Stop or one of the roads "
                f"{list(roads.leaving(self.junction))}, not {road!r}"
            )
        slowdown = traffic.now.slowdown.get(road, 1)
        if slowdown == CLOSED:
            return False
        self.junction = roads.end[road]
        self.odometer += roads.length[road]
        taken = roads.seconds[road] * slowdown
        if not self.mission.emergency:
            taken += traffic.red_for(road, self.seconds + taken)
        self._pass(taken + traffic.crossing_for(self.junction, self.seconds + taken))
        return True

    def _serve(self, stop: Stop) -> bool:
        job = next((each for each in self.jobs if each.number == stop.job), None)
        if job is None or job.aboard == stop.pick_up:
            return False
        if self.junction != (job.origin if stop.pick_up else job.destination):
            return False
        if stop.pick_up:
            if self.mission.passengers and any(each.aboard for each in self.jobs):
                return False
            deadline = math.inf if self.mission.due_at_pick_up else job.deadline
            loaded = job._replace(aboard=True, deadline=deadline)
            self.jobs = tuple(loaded if each is job else each for each in self.jobs)
        else:
            self.jobs = tuple(each for each in self.jobs if each is not job)
            if self.seconds <= job.deadline:
                self.finished += 1
                self._job_seconds += self.seconds - job.offered
            else:
                self.missed += 1
        self._pass(self.mission.stop_seconds)
        return True

    def _pass(self, duration: float) -> None:
        """Move the clock on: traffic changes, jobs are offered, and overdue ones are withdrawn."""
        self.seconds = now = min(self.seconds + duration, self._end)
        self.done = now == self._end
        self.traffic.advance(now)
        while (job := self._next_job).offered <= now:
            self.offered += 1
            self._next_job = self._draw_job(after=job.offered)
            if job.deadline < now:
                self.missed += 1
            else:
                self.jobs += (job,)
        for job in self.jobs:
            if job.deadline < now and not (job.aboard and self.mission.passengers):
                self.jobs = tuple(each for each in self.jobs if each is not job)
                self.missed += 1

    def _draw_job(self, after: float) -> Job:
        settings, number, junctions = self.settings, self.offered, self.roads.junctions
        gap, life, one, other = (uniform(self._job_key, 4 * number + draw) for draw in range(4))
        destination = self.roads.centre if self.mission.emergency else int(one * junctions)
        origin = (destination + pick(1, junctions - 1, other)) % junctions
        offered = after + pick(*self.mission.gestation, gap) * settings.tick_seconds
        deadline = offered + pick(*self.mission.life, life) * settings.tick_seconds
        return Job(number, origin, destination, offered, deadline)

    def planner(self) -> TourPlanner:
        return TourPlanner(self.roads, self.settings)

    def measures(self) -> dict[str, float]:
        return {
            "effectiveness": self.finished / max(self.offered, 1),
            "time_per_job": self._job_seconds / self.finished if self.finished else math.nan,
            "missed_jobs": self.missed,
            "distance": self.odometer / 1000,
            "forced_stops": self.forced_stops,
        }

    def rules(self) -> dict[str, Strategy | Callable[[float], Strategy]]:
        return strategies.rules(self._monitor)

    def features(self, beliefs: CityBeliefs, intention: Intention) -> dict[str, float]:
        return self._monitor.features(beliefs, intention)

    def fingerprint(self) -> dict[str, str]:
        """The content of the user's map, so that stored results can tell when it has changed."""
        return {} if self.settings.map == "grid" else {"map": self.roads.digest}

    def scene(self) -> CityScene:
        return CityScene(self)
