"""The driver's deliberation: which jobs to do, in what order, and by which roads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.city.beliefs import Action, CityBeliefs, CityPercept, Job, Stop
from bdi_pomdp.worlds.city.roads import Roads
from bdi_pomdp.worlds.city.routing import Numbers, Times, best_order, quickest_routes
from bdi_pomdp.worlds.city.settings import STEP_SECONDS, CitySettings, Mission
from bdi_pomdp.worlds.city.traffic import mean_waits

# The search for the best order takes time and memory in proportion to 3 ** jobs.
JOBS_CONSIDERED = 7


@dataclass(frozen=True, slots=True)
class Tour:
    """The goal: jobs in the order of their drop-offs. The rest records how it was planned."""

    jobs: tuple[int, ...]
    last_address: str
    actions: tuple[Action, ...] = field(compare=False)
    seconds: tuple[float, ...] = field(compare=False)
    """How long each action was expected to take."""
    newest_job: int = field(compare=False)
    odometer: float = field(compare=False)

    def __str__(self) -> str:
        if not self.jobs:
            return "no job"
        numbers = ", ".join(map(str, self.jobs))
        return f"job{'s' * (len(self.jobs) > 1)} {numbers}, ending at {self.last_address}"

    def __deepcopy__(self, memo: object) -> Self:
        return self


class TourPlanner(Planner):
    """Finds the best tour exactly, supposing that the traffic stays as it is believed to be."""

    def __init__(self, roads: Roads, settings: CitySettings) -> None:
        self.planning_cost = settings.planning_cost
        self._roads, self._mission = roads, settings.work
        self._waits = mean_waits(roads, settings)
        # The newest job and the count of cleared incidents, when no job at all could be done.
        self._fruitless: tuple[int, int] | None = None

    def revise(self, beliefs: CityBeliefs | None, percept: CityPercept) -> CityBeliefs:
        beliefs = beliefs or CityBeliefs()
        beliefs.update(percept)
        return beliefs

    def options(self, beliefs: CityBeliefs, intention: Intention) -> Sequence[Job]:
        """The open jobs, unless all were tried in vain and no road has cleared since."""
        jobs = beliefs.jobs
        if jobs and self._fruitless is not None:
            newest_job, clearances = self._fruitless
            if jobs[-1].number <= newest_job and beliefs.clearances == clearances:
                return ()
        return jobs

    def choose(self, beliefs: CityBeliefs, options: Sequence[Job], intention: Intention) -> Tour:
        roads, mission = self._roads, self._mission
        seconds = self._road_seconds(beliefs)
        jobs = self._shortlist(beliefs, options, seconds)
        # A job that is aboard needs no pick-up, and so no search from its origin.
        ends = [(job.destination if job.aboard else job.origin, job.destination) for job in jobs]
        places = [*(junction for pair in ends for junction in pair), beliefs.junction]
        distinct = list(dict.fromkeys(places))
        rows = [distinct.index(place) for place in places]
        sources = np.array(distinct, np.int32)
        times, last_road = quickest_routes(*roads.arrays, seconds, sources, sources)

        departure = beliefs.seconds + self.planning_cost * STEP_SECONDS
        order = best_order(
            times.take(rows, 0).take(rows, 1),
            np.array([due - departure for job in jobs for due in latest_stops(job, mission)]),
            np.array([job.aboard for job in jobs]),
            1 if mission.passengers else len(jobs),
            float(mission.stop_seconds),
        )
        actions: list[Action] = []
        for origin, stop in pairwise([-1, *order]):
            actions += route_to(places[stop], places[origin], last_road[rows[origin]], roads)
            actions.append(Stop(jobs[stop // 2].number, places[stop], pick_up=stop % 2 == 0))
        expected = (
            mission.stop_seconds if isinstance(a, Stop) else seconds.item(a) for a in actions
        )
        newest_job, hopeless = options[-1].number, not order and len(jobs) == len(options)
        self._fruitless = (newest_job, beliefs.clearances) if hopeless else None
        dropped = tuple(jobs[stop // 2].number for stop in order if stop % 2)
        address = roads.address(places[order[-1]]) if order else ""
        return Tour(dropped, address, tuple(actions), tuple(expected), newest_job, beliefs.odometer)

    def plan(self, beliefs: CityBeliefs, goal: Tour) -> tuple[Action, ...]:
        return goal.actions

    def _road_seconds(self, beliefs: CityBeliefs) -> Times:
        seconds, slowdown = self._roads.free_flow.copy(), beliefs.traffic.slowdown
        seconds[np.fromiter(slowdown, np.intp)] *= np.fromiter(slowdown.values(), float)
        seconds += self._waits
        return seconds

    def _shortlist(
        self, beliefs: CityBeliefs, jobs: Sequence[Job], seconds: Times
    ) -> Sequence[Job]:
        """Of too many jobs, the nearest that can be reached in time; those aboard come first."""
        if len(jobs) <= JOBS_CONSIDERED:
            return jobs
        car = np.array([beliefs.junction], np.int32)
        stops = np.array([job.destination if job.aboard else job.origin for job in jobs], np.int32)
        times, _ = quickest_routes(*self._roads.arrays, seconds, car, stops)

        def rank(entry: tuple[Job, float]) -> tuple[bool, bool, float]:
            job, time = entry
            due = latest_stops(job, self._mission)[job.aboard]
            return beliefs.seconds + time >= due, not job.aboard, time

        ranked = sorted(zip(jobs, times[0].tolist(), strict=True), key=rank)
        return [job for job, _ in ranked[:JOBS_CONSIDERED]]


def latest_stops(job: Job, mission: Mission) -> tuple[float, float]:
    """The latest times for the pick-up and for the drop-off."""
    any_time = mission.due_at_pick_up or (mission.passengers and job.aboard)
    return job.deadline, math.inf if any_time else job.deadline


def route_to(junction: int, origin: int, last_road: Numbers, roads: Roads) -> list[int]:
    """The roads of the route that `quickest_routes` found from the origin."""
    route = []
    while junction != origin:
        route.append(road := last_road.item(junction))
        junction = roads.start[road]
    return route[::-1]
