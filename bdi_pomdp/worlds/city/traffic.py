"""What holds a car up: closures and jams that come and go, red lights, and people crossing."""

import heapq
import math
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.city.roads import Roads
from bdi_pomdp.worlds.city.settings import CitySettings
from bdi_pomdp.worlds.streams import pick, scramble, uniform

CLOSURES, JAMS, SIGNALS, PEDESTRIANS = range(4)
CLOSED = math.inf
CROSSING_SECONDS = 10
MAX_INCIDENTS = 10**7


class Incident(NamedTuple):
    """A closure or a jam. Nobody is told how long it will last."""

    number: int
    roads: tuple[int, ...]
    slowdown: float
    """Times longer that the roads take: `CLOSED` for a closure."""


class TrafficReport(NamedTuple):
    incident: Incident
    over: bool


class RoadIncidents:
    """The incidents that are, or are believed to be, on the roads."""

    def __init__(self) -> None:
        self.incidents: dict[int, Incident] = {}
        self.on: dict[int, tuple[Incident, ...]] = {}
        self.slowdown: dict[int, float] = {}
        """For each road that has incidents, the worst of them."""

    def add(self, incident: Incident) -> None:
        if incident.number not in self.incidents:
            self.incidents[incident.number] = incident
            on, slowdown, alone, factor = self.on, self.slowdown, (incident,), incident.slowdown
            for road in incident.roads:
                if road in on:
                    on[road] += alone
                    slowdown[road] = max(factor, slowdown[road])
                else:
                    on[road], slowdown[road] = alone, factor

    def remove(self, incident: Incident) -> None:
        if self.incidents.pop(incident.number, None):
            on, slowdown, alone = self.on, self.slowdown, (incident,)
            for road in incident.roads:
                if on[road] == alone:
                    del on[road], slowdown[road]
                else:
                    on[road] = others = tuple([each for each in on[road] if each != incident])
                    slowdown[road] = max([each.slowdown for each in others])


class Traffic:
    """One trial's traffic. It depends on the key and the clock alone, never on the driver.

    Closures and jams each begin as a Poisson process, which was running before the trial began.
    Only the next of each is drawn ahead.
    """

    def __init__(self, roads: Roads, settings: CitySettings, key: int) -> None:
        self.now = RoadIncidents()
        self._roads, self._settings = roads, settings
        self._keys = [scramble(key, stream) for stream in range(4)]
        self._changes: list[tuple[float, bool, Incident]] = []
        self._reports: deque[tuple[float, TrafficReport]] = deque()
        self._processes = _processes(roads, settings)
        for kind, (rate, life) in enumerate(self._processes):
            if rate:
                self._draw(kind, -life[1] * settings.tick_seconds)

    def advance(self, seconds: float) -> None:
        changes = self._changes
        while changes and changes[0][0] <= seconds:
            when, over, incident = heapq.heappop(changes)
            self._reports.append(
                (when + self._settings.report_delay, TrafficReport(incident, over))
            )
            if over:
                self.now.remove(incident)
            else:
                self.now.add(incident)
                self._draw(incident.number + 2, when)

    def reports(self, seconds: float) -> tuple[TrafficReport, ...]:
        """The reports that have come in since the last call."""
        due = []
        while self._reports and self._reports[0][0] <= seconds:
            due.append(self._reports.popleft()[1])
        return tuple(due)

    def red_for(self, road: int, seconds: float) -> float:
        """How long the signal at the road's end stays red. The two axes share the period evenly."""
        junction, period = self._roads.end[road], self._settings.signal_period
        if not (period and self._roads.signal[junction]):
            return 0
        offset = uniform(self._keys[SIGNALS], junction) + self._roads.runs_north_south[road] / 2
        phase = (seconds / period + offset) % 1
        return (1 - phase) * period if phase >= 0.5 else 0

    def crossing_for(self, junction: int, seconds: float) -> float:
        """How long whoever is now crossing at the junction needs to finish."""
        slot, spent = divmod(seconds, CROSSING_SECONDS)
        chance = uniform(self._keys[PEDESTRIANS], int(slot) * self._roads.junctions + junction)
        return CROSSING_SECONDS - spent if chance < self._settings.pedestrians else 0

    def _draw(self, number: int, after: float) -> None:
        """Schedule an incident. Closures have the even numbers and jams the odd."""
        roads, settings, kind = self._roads, self._settings, number % 2
        rate, life = self._processes[kind]
        gap, place, length = (uniform(self._keys[kind], 3 * number + draw) for draw in range(3))
        if kind == CLOSURES:
            incident = Incident(number, roads.street(int(place * len(roads.end))), CLOSED)
        else:
            queue = roads.approaches(int(place * roads.junctions))
            incident = Incident(number, queue, settings.slowdown)
        begins = after - math.log1p(-gap) / rate * settings.tick_seconds
        ends = begins + pick(*life, length) * settings.tick_seconds
        heapq.heappush(self._changes, (begins, False, incident))
        heapq.heappush(self._changes, (ends, True, incident))


def _processes(roads: Roads, settings: CitySettings) -> list[tuple[float, tuple[int, int]]]:
    """Beginnings per tick, and the span of life, for closures and for jams (Little's law)."""
    kinds = (settings.closures, settings.closure_life), (settings.jams, settings.jam_life)
    return [(count * roads.junctions / 100 / (sum(life) / 2), life) for count, life in kinds]


def check_incident_count(roads: Roads, settings: CitySettings) -> None:
    count = sum(rate * (settings.ticks + life[1]) for rate, life in _processes(roads, settings))
    if count > MAX_INCIDENTS:
        raise InputError(
            f"a trial would have about {count:,.0f} closures and jams, over the limit of "
            f"{MAX_INCIDENTS:,}; lower ticks, closures or jams, or lengthen their lives"
        )


def mean_waits(roads: Roads, settings: CitySettings) -> NDArray[np.float64]:
    """The mean wait at the end of each road.

    Half of all arrivals meet a red light, which lasts half a period and is on average half over.
    """
    red = 0 if settings.work.emergency else settings.signal_period / 8
    return roads.ends_at_signal * red + settings.pedestrians * CROSSING_SECONDS / 2
