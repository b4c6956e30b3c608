"""What the BDI agent knows, believes and intends."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from bdi_pomdp.worlds.city.beliefs import CityBeliefs
from bdi_pomdp.worlds.city.routing import Times
from bdi_pomdp.worlds.city.traffic import CLOSED, mean_waits
from bdi_pomdp.worlds.driving.buildings import Buildings
from bdi_pomdp.worlds.driving.driver import HASTE
from bdi_pomdp.worlds.driving.layout import Layout, Way
from bdi_pomdp.worlds.driving.senses import Me
from bdi_pomdp.worlds.driving.settings import DrivingSettings

# What slowing down and giving way add at each junction, on average.
JUNCTION_SECONDS = 5.0


class Manoeuvre(NamedTuple):
    """Turn into a lane of a road, and follow it until the next turn must be chosen.

    With a job, stop at its door instead. `pull up` does so without a turn, and `pursue` takes
    whichever road leads after the job's suspect.
    """

    kind: str
    """`left`, `right`, `straight`, `u-turn`, `pull up` or `pursue`."""
    road: int | None = None
    lane: int = 0
    job: int | None = None
    building: int | None = None
    aboard: bool = False
    """Whether the job will be aboard before the stop."""


@dataclass(frozen=True, slots=True)
class Itinerary:
    """The goal. All but its words records how it was planned."""

    words: str
    manoeuvres: tuple[Manoeuvre, ...] = field(compare=False)
    slowdowns: dict[int, float] = field(compare=False)
    newest_job: int = field(compare=False)
    odometer: float = field(compare=False)

    def __str__(self) -> str:
        return self.words

    def __deepcopy__(self, memo: object) -> Self:
        return self


class DrivingBeliefs(CityBeliefs):
    """`junction` is the one ahead."""

    me: Me


class Atlas:
    """What the agent knows for good: the map, the addresses, and how long roads usually take."""

    def __init__(self, layout: Layout, buildings: Buildings, settings: DrivingSettings) -> None:
        self.layout, self.buildings, self.settings = layout, buildings, settings
        self.mission = settings.work
        self._driving = layout.roads.free_flow / (HASTE if self.mission.emergency else 1)
        self._waits = mean_waits(layout.roads, settings) + JUNCTION_SECONDS
        self.usual: list[float] = (self._driving + self._waits).tolist()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def road_seconds(self, slowdowns: dict[int, float]) -> Times:
        seconds = self._driving.copy()
        seconds[list(slowdowns)] *= list(slowdowns.values())
        return seconds + self._waits

    def jam_seconds(self, road: int, slowdowns: dict[int, float]) -> float:
        """What a jam adds to a road. A closure adds nothing for a car that is already on it."""
        slowdown = slowdowns.get(road, 1)
        return 0 if slowdown == CLOSED else (slowdown - 1) * self._driving.item(road)

    def part(self, way: Way, metres: float, slowdowns: dict[int, float]) -> float:
        """Seconds for so many metres of a way."""
        road = way.number % len(self.usual)
        return (self.usual[road] + self.jam_seconds(road, slowdowns)) * metres / way.length
