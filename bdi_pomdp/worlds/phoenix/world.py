"""Phoenix (Hanks, Pollack and Cohen 1993): the clock, the radio and the score."""

import hashlib
import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.phoenix import strategies
from bdi_pomdp.worlds.phoenix.beliefs import (
    BOSS,
    MONITOR,
    Beliefs,
    BossPercept,
    BulldozerPercept,
    Dispatch,
    Report,
    Status,
    Work,
)
from bdi_pomdp.worlds.phoenix.boss import Boss
from bdi_pomdp.worlds.phoenix.bulldozer import Bulldozer
from bdi_pomdp.worlds.phoenix.crew import Crew, Machine
from bdi_pomdp.worlds.phoenix.driving import Driving
from bdi_pomdp.worlds.phoenix.fire import Fire
from bdi_pomdp.worlds.phoenix.scene import PhoenixScene
from bdi_pomdp.worlds.phoenix.script import read_script, trial_events
from bdi_pomdp.worlds.phoenix.settings import GENERATED, STEP_MINUTES, PhoenixSettings
from bdi_pomdp.worlds.phoenix.terrain import terrain_for

Action = Work | Dispatch | str
# In steps.
RADIO_TIME = 0.2
# The running reward charges for this many steps of the world's clock at the fire's present rate.
LOOKAHEAD = 24


class Damage(NamedTuple):
    hectares: float
    buildings: float
    value: float


class Phoenix:
    """A fire boss and bulldozers, each an agent of its own, cut lines round forest fires.

    The keyword arguments are the settings of docs/reference/worlds/phoenix.md.
    """

    Settings = PhoenixSettings
    candidates = strategies.CANDIDATES
    # Nothing is lost after the end, whichever way it comes.
    truncated = False

    def __init__(self, **settings: object) -> None:
        self.settings = own = PhoenixSettings.read(settings)
        self.terrain = terrain_for(own)
        self._driving = Driving(self.terrain)
        self._script = read_script(own, self.terrain)
        self._bulldozers = [f"bulldozer_{at + 1}" for at in range(own.bulldozers)]
        self.members = [BOSS, *self._bulldozers]
        self._end = own.hours * 60 / STEP_MINUTES / own.dynamism
        self._unfought_by_seed: dict[int, Damage] = {}
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._seed = int(seed)
        self.time, self.done = 0.0, False
        self.fire = self._new_fire()
        self.crew = Crew(self.fire, self._driving, self.settings, self._bulldozers)
        self._reports: list[Report] = []
        self._reported: set[int] = set()
        self._from_towers: deque[Report] = deque()
        self._ordered: list[int] = []
        # Of (when it ends, member, duration, action).
        self._under_way: list[tuple[float, str, float, Action]] = []
        self._lost = self._looming = 0.0

    @property
    def reward(self) -> float:
        """Minus the share of the unfought fire's damage that is done, or soon will be."""
        charged = self._lost + self._looming
        return -charged / self._unfought.value if charged else 0.0

    def planner(self, member: str) -> Boss | Bulldozer:
        return (Boss if member == BOSS else Bulldozer)(self._driving, self.settings)

    def is_active(self, member: str) -> bool:
        return member == BOSS or not self.crew.machines[member].lost

    def look(self, member: str) -> BossPercept | BulldozerPercept:
        if member != BOSS:
            return self.crew.look(self.crew.machines[member])
        machines = self.crew.machines.items()
        crew = {name: Status(each.cell, each.fuel) for name, each in machines if not each.lost}
        return BossPercept(self.time, self.fire.weather, self._reports, self.crew.cut, crew)

    def begin(self, member: str, action: Action) -> float:
        if member != BOSS and isinstance(action, Work):
            duration = self.crew.duration(self.crew.machines[member], action)
        elif member == BOSS and (isinstance(action, Dispatch) or action == MONITOR):
            duration = 1 if action == MONITOR else RADIO_TIME
        else:
            raise InputError(f"{action!r:.60} is no action for {member}")
        heapq.heappush(self._under_way, (self.time + duration, member, duration, action))
        return duration

    def advance(self, time: float) -> list[str]:
        time, failed = min(time, self._end), []
        for step in range(int(self.time) + 1, int(time) + 1):
            self._burn_until(step)
            self._take_stock()
        self._burn_until(time)
        finished = []
        while self._under_way and self._under_way[0][0] <= time:
            finished.append(heapq.heappop(self._under_way))
        # The boss hears of what was finished at this very moment.
        for _, member, duration, action in sorted(finished, key=lambda each: each[1] == BOSS):
            if not self._finish(member, action, duration):
                failed.append(member)
        self.done = time == self._end or self.fire.is_over
        if self.done:
            self._looming = 0
        return failed

    def _burn_until(self, time: float) -> None:
        self.time, terrain = time, self.terrain
        for cell in self.fire.burn_until(time):
            self._lost += terrain.value[cell]
            if terrain.watched[cell]:
                self._from_towers.append(Report(cell, self.fire.burnt[cell]))
        sent = time - self.settings.report_delay / STEP_MINUTES
        while self._from_towers and self._from_towers[0].time <= sent:
            self._report(self._from_towers.popleft())

    def _take_stock(self) -> None:
        """Once a step, whatever the agents are doing."""
        for machine in self.crew.machines.values():
            self.crew.expose(machine)
            self._call_in(machine)
        ahead = min(LOOKAHEAD / self.settings.dynamism, self._end - self.time)
        self._looming = ahead * sum(self.fire.threatened.values())

    def _finish(self, member: str, action: Action, duration: float) -> bool:
        if isinstance(action, Work):
            succeeded = self.crew.finish(machine := self.crew.machines[member], action, duration)
            self._call_in(machine)
            return succeeded
        if isinstance(action, Dispatch):
            for name, machine in self.crew.machines.items():
                machine.orders = action.orders.get(name, ())
            self._ordered = [cell for orders in action.orders.values() for cell in orders]
            return True
        return not all(cell in self.fire.cleared for cell in self._ordered)

    def _call_in(self, machine: Machine) -> None:
        for cell in () if machine.lost else self.crew.fire_in_sight(machine):
            self._report(Report(cell, self.time))

    def _report(self, report: Report) -> None:
        if report.cell not in self._reported:
            self._reported.add(report.cell)
            self._reports.append(report)

    def _new_fire(self) -> Fire:
        weather, events = trial_events(self.settings, self._script, self.terrain, self._seed)
        return Fire(self.terrain, weather, self.settings.dynamism, events)

    @property
    def _unfought(self) -> Damage:
        """What this trial's fires would do if nobody fought them. Paired trials share it."""
        if self._seed not in self._unfought_by_seed:
            self._unfought_by_seed[self._seed] = self._damage(
                self._new_fire().burn_until(self._end)
            )
        return self._unfought_by_seed[self._seed]

    def _damage(self, cells: Iterable[int]) -> Damage:
        terrain, counts = self.terrain, [self.terrain.buildings[cell] for cell in cells]
        hectares, buildings = len(counts) * terrain.hectares, math.fsum(counts)
        return Damage(hectares, buildings, hectares + buildings * self.settings.building_value)

    def measures(self) -> dict[str, float]:
        fire, done, unfought = self.fire, self._damage(self.fire.burnt), self._unfought
        ends = {origin: fire.contained_at(origin) for origin in fire.ignitions}
        times = [end - fire.burnt[origin] for origin, end in ends.items() if end is not None]
        return {
            "effectiveness": 1 - done.value / unfought.value if unfought.value else 0,
            "area_burnt": done.hectares,
            "area_saved": unfought.hectares - done.hectares,
            "buildings_saved": unfought.buildings - done.buildings,
            "contained": len(times) / len(ends) if ends else math.nan,
            "time_to_contain": STEP_MINUTES * fmean(times) if times else math.nan,
            "line_cut": len(fire.cleared) * self.terrain.cell_size / 1000,
            "bulldozers_lost": sum(machine.lost for machine in self.crew.machines.values()),
        }

    def rules(self) -> dict[str, Strategy | Callable[[float], Strategy]]:
        return strategies.RULES

    def features(self, beliefs: Beliefs, intention: Intention) -> dict[str, float | str]:
        return strategies.features(beliefs, intention)

    def fingerprint(self) -> dict[str, str]:
        """The content of the user's map and script, so that stored results notice a change."""
        found = {} if self.settings.map == GENERATED else {"map": self.terrain.layers.digest}
        if self.settings.script is not None:
            found["script"] = hashlib.sha256(repr(self._script).encode()).hexdigest()[:16]
        return found

    def scene(self) -> PhoenixScene:
        return PhoenixScene(self)
