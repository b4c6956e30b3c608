"""The driving world: raw controls below, and manoeuvres that the stock driver carries out above."""

import math
from array import array
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import TYPE_CHECKING

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.city.beliefs import CityPercept
from bdi_pomdp.worlds.city.maps import roads_for
from bdi_pomdp.worlds.city.settings import STEP_SECONDS
from bdi_pomdp.worlds.city.traffic import check_incident_count
from bdi_pomdp.worlds.driving import strategies
from bdi_pomdp.worlds.driving.beliefs import Atlas, DrivingBeliefs, Manoeuvre
from bdi_pomdp.worlds.driving.buildings import Buildings
from bdi_pomdp.worlds.driving.jobs import Chases, Jobs
from bdi_pomdp.worlds.driving.layout import Layout
from bdi_pomdp.worlds.driving.manoeuvres import Navigator
from bdi_pomdp.worlds.driving.percepts import Perceived, percepts
from bdi_pomdp.worlds.driving.planner import ManoeuvrePlanner
from bdi_pomdp.worlds.driving.scene import DrivingScene
from bdi_pomdp.worlds.driving.senses import Me, Senses, degrees
from bdi_pomdp.worlds.driving.settings import DrivingSettings
from bdi_pomdp.worlds.driving.streets import Streets
from bdi_pomdp.worlds.driving.vehicle import Control, check_control
from bdi_pomdp.worlds.streams import scramble

if TYPE_CHECKING:
    import pandas as pd

JOBS, STREETS = range(2)
# What a violation takes off the reward, which counts jobs, or on a joy-ride kilometres.
FINE = 0.25
TRACE_SECONDS = 2
_JOB_KINDS = {
    "delivery": "package",
    "taxi": "passenger",
    "ambulance": "patient",
    "police": "suspect",
}


class Driving:
    """One vehicle with a mission, in a city of lanes, signals, buildings, cars and pedestrians.

    An `Agent` drives it by manoeuvres. `control` and `percepts` are for driving it yourself.

    Args:
        settings: those of docs/reference/worlds/driving.md.

    Example:
        >>> import bdi_pomdp as bp
        >>> world = bp.Driving(mission="taxi", cars=0)
        >>> world.control(("gas", 50), "straighten")
        >>> round(world.percepts()[0]["speed"], 2)
        0.73
    """

    Settings = DrivingSettings
    truncated = True
    candidates = strategies.CANDIDATES
    edges = strategies.EDGES

    def __init__(self, **settings: object) -> None:
        self.settings = DrivingSettings.read(settings)
        self.layout = Layout(roads_for(self.settings))
        check_incident_count(self.layout.roads, self.settings)
        self.buildings = Buildings(self.layout)
        self._start, self._end = self.buildings.find(self.settings.start), self.settings.seconds
        self._atlas = Atlas(self.layout, self.buildings, self.settings)
        self._monitor = strategies.Monitor(self._atlas)
        self.reset(0)

    def reset(self, seed: int) -> None:
        start, key = self.buildings.door(self._start), scramble(int(seed), STREETS)
        self.streets = Streets(self.layout, self.settings, key, start)
        self.senses = Senses(self.streets, self.buildings)
        work = Chases if self.settings.mission == "police" else Jobs
        self.jobs = work(self.streets, self.buildings, scramble(int(seed), JOBS), self._start)
        self.jobs.advance()
        self.done, self._navigator = False, Navigator(self)
        self.on_trace: Callable[[], None] | None = None
        self._trace = array("d")
        self._record()

    @property
    def time(self) -> float:
        return self.streets.seconds / STEP_SECONDS

    @property
    def reward(self) -> float:
        streets = self.streets
        won = streets.odometer / 1000 if self.settings.mission == "joy-ride" else self.jobs.finished
        return won - FINE * sum(streets.violations.values())

    def control(self, *controls: Control) -> None:
        """Set any of the controls, and let half a second pass. If one is wrong, none is set.

        Args:
            controls: `"cruise"`, `("gas", percent)`, `("brake", percent)`, `"straighten"` or
                `("steer", degrees to the left)`.
        """
        for control in controls:
            check_control(control)
        if self.done:
            raise InputError("the trial is over; call reset, or raise ticks")
        self.advance(controls)

    def percepts(self) -> list[Perceived]:
        """What can be perceived now.

        Returns:
            A dict for each object, with its `kind`. The first is the vehicle itself.
        """
        return percepts(self.senses, self.jobs, _JOB_KINDS.get(self.settings.mission, ""))

    def trace(self) -> "pd.DataFrame":
        """Where the vehicle has been since the trial began.

        Returns:
            A row every two `seconds`: `x` and `y` in metres east and north, `speed` in m/s, and
            `heading` in degrees anticlockwise from east.
        """
        import pandas as pd

        names = "seconds", "x", "y", "speed", "heading"
        return pd.DataFrame({name: self._trace[at :: len(names)] for at, name in enumerate(names)})

    def look(self) -> tuple[CityPercept, Me]:
        streets, traffic, junction = self.streets, self.streets.traffic, self.streets.way.end
        in_sight = self.layout.roads.ahead(junction, self.settings.sight)
        seen = tuple(incident for road in in_sight for incident in traffic.now.on.get(road, ()))
        news = self.jobs.now(), in_sight, seen, traffic.reports(streets.seconds)
        return CityPercept(streets.seconds, junction, streets.odometer, *news), self.senses.me()

    def act(self, manoeuvre: Manoeuvre) -> bool:
        return self._navigator.carry_out(manoeuvre)

    def wait(self, duration: float) -> None:
        self._navigator.idle(duration * STEP_SECONDS)

    def advance(self, controls: Iterable[Control]) -> None:
        """One period, with controls that are known to be sound."""
        streets = self.streets
        for control in controls:
            streets.vehicle.apply(control)
        streets.advance()
        self.jobs.advance()
        self.done = streets.seconds >= self._end
        if not streets.seconds % TRACE_SECONDS:
            self._record()

    def _record(self) -> None:
        streets, (place, heading) = self.streets, self.streets.pose_on_map()
        row = streets.seconds, place.real, place.imag, streets.vehicle.speed, degrees(heading)
        self._trace.extend(row)
        if self.on_trace:
            self.on_trace()

    def planner(self) -> ManoeuvrePlanner:
        return ManoeuvrePlanner(self._atlas)

    def measures(self) -> dict[str, float]:
        streets, jobs, kilometres = self.streets, self.jobs, self.streets.odometer / 1000
        mission, farthest = self.settings.mission, max(self.layout.roads.limit) * self._end / 1000
        return {
            "effectiveness": self.reward / (farthest if mission == "joy-ride" else jobs.offered),
            "jobs_done": jobs.finished,
            "job_time": fmean(jobs.durations) if jobs.durations else math.nan,
            "errors": jobs.errors,
            "tickets_issued": jobs.finished if mission == "police" else 0,
            "tickets_received": sum(streets.violations.values()),
            **streets.violations,
            "distance": kilometres,
            "average_speed": 3600 * kilometres / (streets.seconds or 1),
            "forced_stops": self._navigator.forced_stops,
        }

    def rules(self) -> dict[str, Strategy | Callable[[float], Strategy]]:
        return strategies.rules(self._monitor)

    def features(self, beliefs: DrivingBeliefs, intention: Intention) -> dict[str, float]:
        return self._monitor.features(beliefs, intention)

    def fingerprint(self) -> dict[str, str]:
        return {} if self.settings.map == "grid" else {"map": self.layout.roads.digest}

    def scene(self) -> DrivingScene:
        return DrivingScene(self)
