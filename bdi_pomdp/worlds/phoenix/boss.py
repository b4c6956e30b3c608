"""The fire boss: it keeps a map of what is reported, predicts the spread and plans the lines."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.grid import EIGHT_MOVES, shifted
from bdi_pomdp.worlds.phoenix.beliefs import (
    MONITOR,
    Attack,
    BossBeliefs,
    BossPercept,
    Dispatch,
    Orders,
    Ring,
)
from bdi_pomdp.worlds.phoenix.driving import Driving
from bdi_pomdp.worlds.phoenix.fire import Fire, Weather
from bdi_pomdp.worlds.phoenix.rings import cheapest_ring, cost_of
from bdi_pomdp.worlds.phoenix.scheduling import Hand, Hands, Scheduler, Timetable
from bdi_pomdp.worlds.phoenix.settings import STEP_MINUTES, PhoenixSettings

# Fronts in neighbouring blocks of this many cells a side are fought as one fire.
BLOCK = 4
SMALLEST_CREW = 4
# A line must stay ahead of the fire for this many times as long as it should take to cut.
MARGIN = 1.2
# In steps: the first guess at how long a ring takes.
SHORTEST_JOB = 2
# In steps of the world's clock. Beyond five hours a prediction is worth little.
LONGEST_FORECAST = 60

# The cells of a fire's front.
Front = list[int]


class Operation(NamedTuple):
    """The part of an attack that deals with one fire."""

    ring: Ring
    orders: dict[str, Orders]
    timetable: Timetable
    forecast: Fire
    weather: Weather
    """The weather that the ring was last weighed in."""
    hopeless: bool = False
    """No ring was found that the crew could finish in time."""


class Boss(Planner):
    def __init__(self, driving: Driving, settings: PhoenixSettings) -> None:
        self._terrain, self._settings = driving.terrain, settings
        self.planning_cost = settings.planning_cost
        self._scheduler = Scheduler(driving, settings.tank)
        self._operations: list[Operation] = []

    def revise(self, beliefs: BossBeliefs | None, percept: BossPercept) -> BossBeliefs:
        beliefs = beliefs or BossBeliefs(percept.time, percept.weather, percept.crew)
        beliefs.time, beliefs.weather, beliefs.crew = percept.time, percept.weather, percept.crew
        news = percept.reports[len(beliefs.reports) :]
        beliefs.reports += news
        beliefs.burnt.update(news)
        beliefs.front.update(cell for cell, _ in news if cell not in beliefs.held)
        beliefs.cleared.update(dict.fromkeys(percept.cut[len(beliefs.cleared) :], percept.time))
        for each in [*self._operations]:
            if all(cell in beliefs.cleared for cell in each.ring.line):
                self._operations.remove(each)
                beliefs.held |= each.ring.inside
                beliefs.front -= each.ring.inside
        return beliefs

    def options(self, beliefs: BossBeliefs, intention: Intention) -> list[Front]:
        """The fires that can still spread."""
        terrain = self._terrain
        blocks: dict[tuple[float, tuple[int, int]], Front] = defaultdict(list)
        for cell in sorted(beliefs.front):
            if any(self._is_fuel(beliefs, cell + side) for side in terrain.sides):
                blocks[terrain.region[cell], terrain.block(cell, BLOCK)].append(cell)
            else:
                beliefs.front.remove(cell)
        fronts = []
        while blocks:
            front, pending = [], [next(iter(blocks))]
            for region, block in pending:
                if cells := blocks.pop((region, block), None):
                    front += cells
                    pending += [(region, shifted(block, move)) for move in EIGHT_MOVES]
            fronts.append(front)
        return fronts

    def choose(
        self, beliefs: BossBeliefs, options: Sequence[Front], intention: Intention
    ) -> Attack:
        """Attack them all: first those in hand, in the old order, and then the nearest."""
        crew = {name: status for name, status in beliefs.crew.items() if status.fuel > 0}
        hands = {name: Hand(beliefs.time, *status) for name, status in crew.items()}
        fires = self._with_operations(sorted(options, key=partial(self._scheduler.soonest, hands)))
        attack = Attack(beliefs.weather, len(beliefs.crew), len(beliefs.reports), len(fires))
        size, self._operations = max(SMALLEST_CREW, math.ceil(len(hands) / len(fires))), []
        for front, former in fires:
            if operation := self._operation(beliefs, front, former, hands, size):
                self._operations.append(operation)
                _include(attack, operation)
                hands |= dict(operation.timetable)
        return attack

    def plan(self, beliefs: BossBeliefs, goal: Attack) -> list[Dispatch | str]:
        allowed = MARGIN * (max(goal.due.values(), default=beliefs.time) - beliefs.time)
        return [Dispatch(goal.orders), *[MONITOR] * math.ceil(allowed)]

    def _with_operations(self, fronts: list[Front]) -> list[tuple[Front, Operation | None]]:
        """Each fire with the operation that is in hand for it. Fronts in one ring are one fire."""
        fires: list[tuple[Front, Operation | None]] = []
        for operation in self._operations:
            if ringed := [each for each in fronts if not operation.ring.inside.isdisjoint(each)]:
                fires.append(([cell for front in ringed for cell in front], operation))
                fronts = [each for each in fronts if each not in ringed]
        return fires + [(front, None) for front in fronts]

    def _operation(
        self, beliefs: BossBeliefs, front: Front, former: Operation | None, hands: Hands, size: int
    ) -> Operation | None:
        """A line that will still hold is kept, unless new weather offers a cheaper one."""
        kept = former and self._continued(beliefs, front, former, hands)
        if kept and former and former.weather == beliefs.weather:
            return kept
        # New orders cannot be followed before they are given.
        start = beliefs.time + self.planning_cost
        waiting = {name: hand._replace(free=max(hand.free, start)) for name, hand in hands.items()}
        if (soonest := self._scheduler.soonest(waiting, front)) == math.inf:
            return kept
        muster = partial(self._scheduler.muster, front, waiting, size)
        if former and not kept:
            kept = self._reordered(beliefs, front, former, muster(_finish(former.timetable)))
        choices = filter(None, (kept, self._new(beliefs, front, muster, soonest)))
        terrain, cleared = self._terrain, beliefs.cleared
        return min(choices, key=lambda each: (each.hopeless, cost_of(terrain, each.ring, cleared)))

    def _continued(
        self, beliefs: BossBeliefs, front: Front, former: Operation, hands: Hands
    ) -> Operation | None:
        """The same ring under the same orders, if the fire will nowhere get there first."""
        if not (former.ring.inside.issuperset(front) and former.orders.keys() <= hands.keys()):
            return None
        timetable = self._scheduler.follow(former.orders, hands, beliefs.cleared)
        kept = former._replace(timetable=timetable, weather=beliefs.weather)
        if former.hopeless:
            return kept
        kept = kept._replace(forecast=self._forecast(beliefs, front))
        return None if _overrun(kept.forecast, timetable) else kept

    def _reordered(
        self, beliefs: BossBeliefs, front: Front, former: Operation, crew: Hands
    ) -> Operation | None:
        """The same ring, if it can be saved by cutting the part in danger first."""
        if former.hopeless or not former.ring.inside.issuperset(front):
            return None
        forecast = self._forecast(beliefs, front)
        left = [cell for cell in former.ring.line if cell not in beliefs.cleared]
        forecast.burn_until(_finish(self._scheduler.share(left, crew)))
        timetable = self._scheduler.share([cell for cell in left if cell in forecast.burnt], crew)
        rest = [cell for cell in left if cell not in forecast.burnt]
        timetable += self._scheduler.share(rest, {**crew, **dict(timetable)})
        if _overrun(forecast, timetable):
            return None
        return Operation(former.ring, _orders(timetable), timetable, forecast, beliefs.weather)

    def _new(
        self, beliefs: BossBeliefs, front: Front, muster: Callable[[float], Hands], soonest: float
    ) -> Operation:
        """Look ever farther ahead, until the crew can ring the fire as it will be by then."""
        now, forecast = beliefs.time, self._forecast(beliefs, front)
        longest = LONGEST_FORECAST / self._settings.dynamism
        doomed, ahead = [*front], MARGIN * (soonest - now) + SHORTEST_JOB
        while True:
            doomed += forecast.burn_until(now + min(ahead, longest))
            ring = cheapest_ring(self._terrain, doomed, beliefs.is_spent)
            timetable = self._scheduler.share(ring.line, muster(now + ahead))
            needed = MARGIN * (_finish(timetable) - now)
            if needed <= ahead or ahead >= longest:
                orders, hopeless = _orders(timetable), needed > min(ahead, longest)
                return Operation(ring, orders, timetable, forecast, beliefs.weather, hopeless)
            # The longer line will take longer still.
            ahead = 1.15 * needed

    def _forecast(self, beliefs: BossBeliefs, front: Front) -> Fire:
        """The fire as the boss has it, in a weather that stays as it is."""
        fire = Fire(self._terrain, beliefs.weather, self._settings.dynamism)
        fire.burnt, fire.cleared = dict(beliefs.burnt), beliefs.cleared
        # What caught before this would have been reported.
        fire.time = beliefs.time - self._settings.report_delay / STEP_MINUTES
        for cell in front:
            fire.spread_from(cell, beliefs.burnt[cell])
        return fire

    def _is_fuel(self, beliefs: BossBeliefs, cell: int) -> bool:
        return not beliefs.is_spent(cell) and self._terrain.burn[cell] < math.inf


def _finish(timetable: Timetable) -> float:
    return max((hand.free for _, hand in timetable), default=0)


def _overrun(forecast: Fire, timetable: Timetable) -> bool:
    """Whether any cell will catch before it is cut."""
    forecast.burn_until(max(forecast.time, _finish(timetable)))
    return any(forecast.burnt.get(hand.cell, math.inf) < hand.free for _, hand in timetable)


def _orders(timetable: Timetable) -> dict[str, Orders]:
    names = dict(timetable)
    return {name: tuple(hand.cell for who, hand in timetable if who == name) for name in names}


def _include(attack: Attack, operation: Operation) -> None:
    for name, orders in operation.orders.items():
        attack.orders[name] = attack.orders.get(name, ()) + orders
    attack.due |= {hand.cell: hand.free for _, hand in operation.timetable}
    burnt, horizon = operation.forecast.burnt, operation.forecast.time
    attack.expected |= {cell: burnt.get(cell, horizon) for cell in operation.ring.inside}
