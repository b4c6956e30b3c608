"""The BDI agent's deliberation: which jobs to do, and by which manoeuvres."""

import math
from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.city.beliefs import CityPercept, Job
from bdi_pomdp.worlds.city.planner import JOBS_CONSIDERED, latest_stops, route_to
from bdi_pomdp.worlds.city.routing import best_order, quickest_routes
from bdi_pomdp.worlds.city.settings import STEP_SECONDS
from bdi_pomdp.worlds.city.traffic import CLOSED
from bdi_pomdp.worlds.driving.beliefs import Atlas, DrivingBeliefs, Itinerary, Manoeuvre
from bdi_pomdp.worlds.driving.layout import STRAIGHT, Way
from bdi_pomdp.worlds.driving.senses import Me

# Turns after the suspect that a chase allows for, and roads in a joy-ride's plan.
PURSUITS, RIDE = 8, 8
RIDE_TURN_SECONDS = {"straight": 0, "left": 4, "right": 4, "u-turn": 12}

# A way, and how far along it.
Place = tuple[Way, float]


class ManoeuvrePlanner(Planner):
    """Supposes that the traffic, and any suspect, stay as they are believed to be."""

    def __init__(self, atlas: Atlas) -> None:
        self._atlas, self._layout, self._mission = atlas, atlas.layout, atlas.mission
        self.planning_cost = atlas.settings.planning_cost
        # The newest job and the count of cleared incidents, when no job at all could be done.
        self._fruitless: tuple[int, int] | None = None

    def revise(
        self, beliefs: DrivingBeliefs | None, percept: tuple[CityPercept, Me]
    ) -> DrivingBeliefs:
        beliefs = beliefs or DrivingBeliefs()
        news, beliefs.me = percept
        beliefs.update(news)
        return beliefs

    def options(self, beliefs: DrivingBeliefs, intention: Intention) -> Sequence[Job | None]:
        if self._atlas.settings.mission == "joy-ride":
            return [None]
        return () if self._fruitless == _news(beliefs) else beliefs.jobs

    def choose(
        self, beliefs: DrivingBeliefs, options: Sequence[Job], intention: Intention
    ) -> Itinerary:
        search = {"joy-ride": self._ride, "police": self._chase}.get(self._atlas.settings.mission)
        words, manoeuvres = (search or self._tour)(beliefs)
        is_settled = not (manoeuvres or search) and len(options) <= JOBS_CONSIDERED
        self._fruitless = _news(beliefs) if is_settled else None
        for at, (turn, following) in enumerate(pairwise(manoeuvres.copy())):
            if following.kind == "right":
                manoeuvres[at] = turn._replace(lane=0)
        slowdowns, newest_job = dict(beliefs.traffic.slowdown), _news(beliefs)[0]
        return Itinerary(words, tuple(manoeuvres), slowdowns, newest_job, beliefs.odometer)

    def plan(self, beliefs: DrivingBeliefs, goal: Itinerary) -> tuple[Manoeuvre, ...]:
        return goal.manoeuvres

    def _tour(self, beliefs: DrivingBeliefs) -> tuple[str, list[Manoeuvre]]:
        """The order of stops that finishes the most jobs on time, and among those the soonest."""
        mission, buildings, jobs = self._mission, self._atlas.buildings, self._shortlist(beliefs)
        doors = [each for job in jobs for each in (job.origin, job.destination)]
        legs = _Legs(self._atlas, beliefs, doors)
        begins = beliefs.seconds + self.planning_cost * STEP_SECONDS + mission.stop_seconds
        due = np.array([each - begins for job in jobs for each in latest_stops(job, mission)])
        aboard = np.array([job.aboard for job in jobs])
        seats = 1 if mission.passengers else len(jobs)
        order = best_order(legs.times, due, aboard, seats, float(mission.stop_seconds))
        manoeuvres: list[Manoeuvre] = []
        for last, stop in pairwise([-1, *order]):
            *ahead, final = legs.manoeuvres(last, stop) or [Manoeuvre("pull up")]
            visit = jobs[stop // 2].number, doors[stop], stop % 2 == 1
            manoeuvres += [*ahead, Manoeuvre(final.kind, final.road, 0, *visit)]
        if not order:
            return "no job", []
        done = [str(jobs[stop // 2].number) for stop in order if stop % 2]
        address = buildings.address(doors[order[-1]])
        return f"job{'s' * (len(done) > 1)} {', '.join(done)}, ending at {address}", manoeuvres

    def _shortlist(self, beliefs: DrivingBeliefs) -> Sequence[Job]:
        """Of too many jobs, those aboard and the nearest."""
        here, on_map = self._layout.centre(beliefs.junction), self._atlas.buildings.on_map

        def rank(job: Job) -> tuple[bool, float]:
            return not job.aboard, abs(on_map(job.destination if job.aboard else job.origin) - here)

        jobs = beliefs.jobs
        return jobs if len(jobs) <= JOBS_CONSIDERED else sorted(jobs, key=rank)[:JOBS_CONSIDERED]

    def _chase(self, beliefs: DrivingBeliefs) -> tuple[str, list[Manoeuvre]]:
        """To where the nearest suspect was reported, and then after it."""
        jobs = self._shortlist(beliefs)
        legs = _Legs(self._atlas, beliefs, [job.origin for job in jobs], rolling=True)
        nearest = int(legs.times[-1, :-1].argmin())
        if legs.times[-1, nearest] == math.inf:
            return "no suspect in reach", []
        pursuit = [Manoeuvre("pursue", job=jobs[nearest].number)] * PURSUITS
        return f"suspect {jobs[nearest].number}", legs.manoeuvres(-1, nearest) + pursuit

    def _ride(self, beliefs: DrivingBeliefs) -> tuple[str, list[Manoeuvre]]:
        """The next few roads that lose the least time against the map's highest limit."""
        layout, roads = self._layout, self._layout.roads
        seconds, top = self._atlas.road_seconds(beliefs.traffic.slowdown), max(roads.limit)
        best: dict[int, tuple[float, list[Manoeuvre]]] = {beliefs.me.segment: (0, [])}
        for _ in range(RIDE):
            reached: dict[int, tuple[float, list[Manoeuvre]]] = {}
            for road, (lost, route) in best.items():
                for following in layout.exits(way := layout.way(road)):
                    turn, number = _turn(way, following), following.number
                    total = lost + seconds.item(number) - roads.length[number] / top
                    total += RIDE_TURN_SECONDS[turn.kind]
                    if total < reached.get(number, (math.inf,))[0]:
                        reached[number] = total, [*route, turn]
            best = reached or best
        last = min(best, key=lambda road: best[road][0])
        return f"a ride to {layout.name(last)}", best[last][1]


class _Legs:
    """The quickest ways between some doors. The last row of `times` is from the vehicle."""

    def __init__(
        self, atlas: Atlas, beliefs: DrivingBeliefs, doors: list[int], rolling: bool = False
    ) -> None:
        self._layout = layout = atlas.layout
        me, slowdowns = beliefs.me, beliefs.traffic.slowdown
        own = layout.way(me.segment)
        # A moving vehicle rolls on while the agent thinks, and passes any door on this road.
        along = me.along if rolling or not (me.speed or me.lane) else own.length
        self._places = places = [*map(atlas.buildings.door, doors), (own, along)]
        ends = np.array([way.end for way, _ in places], np.int32)
        starts = np.array([way.start for way, _ in places], np.int32)
        seconds = atlas.road_seconds(slowdowns)
        self.times, self._last_road = quickest_routes(*layout.roads.arrays, seconds, ends, starts)
        self.times += [[atlas.part(way, way.length - at, slowdowns)] for way, at in places]
        self.times += [
            math.inf if slowdowns.get(way.number) == CLOSED else atlas.part(way, at, slowdowns)
            for way, at in places
        ]
        for (row, one), (column, other) in product(enumerate(places), repeat=2):
            if _is_ahead(one, other):
                self.times[row, column] = atlas.part(one[0], max(other[1] - one[1], 0), slowdowns)

    def manoeuvres(self, origin: int, target: int) -> list[Manoeuvre]:
        if _is_ahead(self._places[origin], self._places[target]):
            return []
        layout, first, last = self._layout, self._places[origin][0], self._places[target][0]
        route = route_to(last.start, first.end, self._last_road[origin], layout.roads)
        return [_turn(*pair) for pair in pairwise([first, *map(layout.way, route), last])]


def _is_ahead(here: Place, door: Place) -> bool:
    return door[0] is here[0] and door[1] > here[1] - 1


def _turn(way: Way, following: Way) -> Manoeuvre:
    """Into the passing lane, where there is one: slow cars keep to the kerb."""
    turn = way.turn_to(following)
    kind = "straight" if abs(turn) < STRAIGHT else "left" if turn > 0 else "right"
    return Manoeuvre("u-turn" if turn == math.pi else kind, following.number, following.lanes - 1)


def _news(beliefs: DrivingBeliefs) -> tuple[int, int]:
    return beliefs.jobs[-1].number if beliefs.jobs else -1, beliefs.clearances
