"""What the driver perceives, believes and does."""

from collections.abc import Sequence
from typing import NamedTuple

from bdi_pomdp.worlds.city.traffic import Incident, RoadIncidents, TrafficReport


class Job(NamedTuple):
    """Something to carry between two junctions. Times are seconds on the driver's clock."""

    number: int
    origin: int
    destination: int
    offered: float
    deadline: float
    aboard: bool = False


class Stop(NamedTuple):
    """The action of picking a job up or dropping it off."""

    job: int
    junction: int
    pick_up: bool


# A road's number stands for driving along it.
Action = int | Stop


class CityPercept(NamedTuple):
    seconds: float
    junction: int
    odometer: float
    jobs: tuple[Job, ...]
    """The open jobs, oldest first. The dispatcher's list is always up to date."""
    in_sight: Sequence[int]
    seen: tuple[Incident, ...]
    """The incidents on the roads in sight."""
    reports: tuple[TrafficReport, ...]
    """Those that came in since the last look."""


class CityBeliefs:
    """The last percept's clock, place and jobs, and all that was seen or heard of the traffic."""

    def __init__(self) -> None:
        self.seconds = self.odometer = 0.0
        self.junction = 0
        self.jobs: tuple[Job, ...] = ()
        self.traffic = RoadIncidents()
        self.clearances = 0
        """How many incidents are known to have ended."""
        self._seen_over: set[int] = set()

    def update(self, percept: CityPercept) -> None:
        """Sight outranks a report, which is older."""
        self.seconds, self.junction, self.odometer, self.jobs, in_sight, seen, reports = percept
        for incident, over in reports:
            if over:
                self._forget(incident)
                self._seen_over.discard(incident.number)
            elif incident.number not in self._seen_over:
                self.traffic.add(incident)
        for incident in seen:
            self.traffic.add(incident)
        for road in in_sight:
            for incident in self.traffic.on.get(road, ()):
                if incident not in seen:
                    self._forget(incident)
                    self._seen_over.add(incident.number)

    def _forget(self, incident: Incident) -> None:
        self.clearances += incident.number in self.traffic.incidents
        self.traffic.remove(incident)
