"""The fire boss: it keeps a map of what is reported, predicts the spread and plans the lines."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.grid import EIGHT_MOVES, shifted
from bdi_pomdp.worlds.phoenix.beliefs import (
    MONITOR,
    Attack,
    BossBeliefs,
    BossPercept,
    Dispatch,
    Ring,
)
from bdi_pomdp.worlds.phoenix.fire import Fire
from bdi_pomdp.worlds.phoenix.lines import Hand, cheapest_ring, schedule
from bdi_pomdp.worlds.phoenix.settings import STEP_MINUTES, PhoenixSettings
from bdi_pomdp.worlds.phoenix.terrain import Terrain

# Fronts in neighbouring blocks of this many cells a side are fought as one fire.
BLOCK = 4
SMALLEST_CREW = 4
# A line must stay ahead of the fire for this many times as long as it should take to cut.
MARGIN = 1.2
# In steps of the world's clock. Beyond five hours a prediction is worth little.
LONGEST_FORECAST = 60

# The cells of a fire's front.
Front = list[int]


class Boss(Planner):
    def __init__(self, terrain: Terrain, settings: PhoenixSettings) -> None:
        self._terrain, self._settings = terrain, settings
        self.planning_cost = settings.planning_cost
        self._tank = settings.tank
        self._rings: list[Ring] = []
        self._detours: dict[tuple[tuple[int, int], tuple[int, int]], float] = {}

    def revise(self, beliefs: BossBeliefs | None, percept: BossPercept) -> BossBeliefs:
        beliefs = beliefs or BossBeliefs(percept.time, percept.weather, percept.crew)
        beliefs.time, beliefs.weather, beliefs.crew = percept.time, percept.weather, percept.crew
        news = percept.reports[len(beliefs.reports) :]
        beliefs.reports += news
        beliefs.burnt.update(news)
        beliefs.front.update(cell for cell, _ in news if cell not in beliefs.held)
        beliefs.cleared.update(dict.fromkeys(percept.cut[len(beliefs.cleared) :], percept.time))
        for ring in [*self._rings]:
            if all(cell in beliefs.cleared for cell in ring.line):
                self._rings.remove(ring)
                beliefs.held |= ring.inside
                beliefs.front -= ring.inside
        return beliefs

    def options(self, beliefs: BossBeliefs, intention: Intention) -> list[Front]:
        """The fires that can still spread."""
        terrain = self._terrain
        blocks: dict[tuple[float, tuple[int, int]], Front] = defaultdict(list)
        for cell in sorted(beliefs.front):
            if any(self._is_fuel(beliefs, cell + side) for side in terrain.sides):
                blocks[terrain.region[cell], self._block(cell)].append(cell)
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
        """Attack them all, beginning with the one that a bulldozer is nearest to."""
        attack = Attack(beliefs.weather, len(beliefs.crew), len(beliefs.reports))
        ready = beliefs.time + self.planning_cost
        hands = {name: Hand(ready, *status) for name, status in beliefs.crew.items()}
        size = max(SMALLEST_CREW, math.ceil(len(hands) / len(options)))
        for front in sorted(
            options, key=lambda front: min(self._arrivals(front, hands), default=())
        ):
            if soonest := sorted(self._arrivals(front, hands))[:size]:
                crew = {name: self._delayed(hands[name], cell) for _, name, cell in soonest}
                for name, hand in self._encircle(beliefs, front, crew, attack):
                    hands[name], attack.due[hand.cell] = hand, hand.free
                    attack.orders[name] = (*attack.orders.get(name, ()), hand.cell)
        self._rings = [*attack.rings]
        return attack

    def plan(self, beliefs: BossBeliefs, goal: Attack) -> list[Dispatch | str]:
        allowed = MARGIN * (max(goal.due.values(), default=beliefs.time) - beliefs.time)
        return [Dispatch(goal.orders), *[MONITOR] * math.ceil(allowed)]

    def _encircle(
        self, beliefs: BossBeliefs, front: Front, crew: Mapping[str, Hand], attack: Attack
    ) -> list[tuple[str, Hand]]:
        """Look ever farther ahead, until the crew can ring the fire as it will be by then."""
        now, forecast = beliefs.time, self._forecast(beliefs, front)
        longest = LONGEST_FORECAST / self._settings.dynamism
        doomed, ahead = [*front], min(hand.free for hand in crew.values()) - now + 2
        while True:
            doomed += forecast.burn_until(now + min(ahead, longest))
            ring = cheapest_ring(
                self._terrain, doomed, lambda cell: cell in beliefs.burnt or cell in beliefs.cleared
            )
            jobs = list(schedule(self._terrain, ring.line, crew, self._tank))
            needed = MARGIN * (max((hand.free for _, hand in jobs), default=now) - now)
            if needed <= ahead or ahead >= longest:
                break
            # The longer line will take longer still.
            ahead = 1.15 * needed
        attack.rings.append(ring)
        attack.expected |= {cell: forecast.burnt.get(cell, forecast.time) for cell in ring.inside}
        return jobs

    def _forecast(self, beliefs: BossBeliefs, front: Front) -> Fire:
        """The fire as the boss has it, in a weather that stays as it is."""
        fire = Fire(self._terrain, beliefs.weather, self._settings.dynamism)
        fire.burnt, fire.cleared = dict(beliefs.burnt), beliefs.cleared
        # What caught before this would have been reported.
        fire.time = beliefs.time - self._settings.report_delay / STEP_MINUTES
        for cell in front:
            fire.spread_from(cell, beliefs.burnt[cell])
        return fire

    def _arrivals(
        self, front: Front, hands: Mapping[str, Hand]
    ) -> Iterator[tuple[float, str, int]]:
        """Roughly when and where each bulldozer that can get there would reach the front."""
        terrain, marks = self._terrain, front[:: 1 + len(front) // 8]
        for name, hand in hands.items():
            if terrain.region[hand.cell] == terrain.region[front[0]] and hand.fuel > 0:
                drive, cell = min((self._straight(hand.cell, cell), cell) for cell in marks)
                yield hand.free + drive, name, cell

    def _delayed(self, hand: Hand, goal: int) -> Hand:
        """A schedule reckons in straight lines, so add what forest and rivers cost on the way."""
        if (key := (self._block(hand.cell), self._block(goal))) not in self._detours:
            route = self._terrain.route(hand.cell, goal)
            self._detours[key] = route.cost - self._straight(hand.cell, goal) if route else 0
        return hand._replace(free=hand.free + max(self._detours[key], 0))

    def _straight(self, start: int, end: int) -> float:
        terrain = self._terrain
        return math.dist(terrain.place(start), terrain.place(end)) * terrain.usual_drive

    def _block(self, cell: int) -> tuple[int, int]:
        x, y = self._terrain.place(cell)
        return x // BLOCK, y // BLOCK

    def _is_fuel(self, beliefs: BossBeliefs, cell: int) -> bool:
        spent = cell in beliefs.burnt or cell in beliefs.cleared
        return not spent and self._terrain.burn[cell] < math.inf
