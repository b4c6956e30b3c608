"""How fire spreads: each cell catches at the earliest time that a step from a burnt one brings.

The world burns by this model, and the boss predicts by it. Only the steps under way are kept, so
the work follows the front, and the size of the map does not matter.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from bdi_pomdp.worlds.phoenix.terrain import Terrain

# With knight's moves, the quickest path on the grid is within 3% of a straight line.
MOVES = [(x, y) for x in range(-2, 3) for y in range(-2, 3) if math.gcd(x, y) == 1]
# The wind, in km/h, that adds the calm rate to the head's, and that adds 1 to length over breadth.
HEAD_WIND, STRETCHING_WIND = 5, 20
# The rate doubles with 10 degrees of slope, and halves with 8 more points of moisture.
SLOPE_EFFECT = math.log(2) / math.radians(10)
USUAL_MOISTURE = HALVING_MOISTURE = 8


class Weather(NamedTuple):
    wind_speed: float
    wind_from: float
    """Degrees clockwise from north."""
    moisture: float

    def rate(self, across: int, down: int) -> float:
        """How many times faster fire runs this way: it is an ellipse, lit at its rear focus."""
        head = 1 + self.wind_speed / HEAD_WIND
        eccentricity = math.sqrt(1 - (1 + self.wind_speed / STRETCHING_WIND) ** -2)
        downwind = -math.cos(math.atan2(across, -down) - math.radians(self.wind_from))
        dryness = math.exp2((USUAL_MOISTURE - self.moisture) / HALVING_MOISTURE)
        return dryness * head * (1 - eccentricity) / (1 - eccentricity * downwind)


class Event(NamedTuple):
    """At a time in steps, the weather changes or a cell is set alight."""

    time: float
    what: Weather | int


class _Step(NamedTuple):
    """One of `MOVES` as offsets: where it ends, and the two cells that it passes."""

    end: int
    first: int
    second: int
    length: float
    delay: float
    """Its time, over the sum of the `burn` times of its four cells, on level ground."""


class Fire:
    """All the fire on a map."""

    def __init__(
        self, terrain: Terrain, weather: Weather, dynamism: float, events: Iterable[Event] = ()
    ) -> None:
        self.terrain, self._dynamism, self.events = terrain, dynamism, deque(events)
        self.time = 0.0
        self.burnt: dict[int, float] = {}
        """When each cell caught."""
        self.cleared: dict[int, float] = {}
        """When each cell of line was finished."""
        self.ignitions: list[int] = []
        self.threatened: dict[int, float] = {}
        """The fuel beside the fire, each cell with the value that it is losing in a step."""
        # Of (arrival, end, start, the step's place in `MOVES`).
        self._under_way: list[tuple[float, int, int, int]] = []
        self._steps: list[_Step] = []
        self._change_weather(weather)

    @property
    def is_over(self) -> bool:
        return not self.threatened and all(isinstance(each.what, Weather) for each in self.events)

    def clear(self, cell: int) -> None:
        self.cleared[cell] = self.time
        self.threatened.pop(cell, None)

    def burn_until(self, time: float) -> list[int]:
        """The cells that catch meanwhile, in order."""
        caught: list[int] = []
        while self.events and self.events[0].time <= time:
            moment, what = self.events.popleft()
            self._run(moment, caught)
            if isinstance(what, Weather):
                self._change_weather(what)
            elif what not in self.burnt and what not in self.cleared:
                self.ignitions.append(what)
                self._catch(what, caught)
        self._run(time, caught)
        return caught

    def spread_from(self, cell: int, since: float) -> None:
        """Set off the steps from a cell that has burnt since then. None arrives in the past."""
        terrain, burnt, threatened = self.terrain, self.burnt, self.threatened
        burn, elevation = terrain.burn, terrain.elevation
        for number, (offset, first, second, length, delay) in enumerate(self._steps):
            if (end := cell + offset) in burnt:
                continue
            time = (burn[cell] + burn[cell + first] + burn[cell + second] + burn[end]) * delay
            if time == math.inf or end in self.cleared:
                continue
            time *= math.exp(SLOPE_EFFECT * math.atan2(elevation[cell] - elevation[end], length))
            arrival = since + time if since + time > self.time else self.time
            heapq.heappush(self._under_way, (arrival, end, cell, number))
            if length == 1:
                threatened[end] = max(threatened.get(end, 0), terrain.value[end] / time)

    def _run(self, until: float, caught: list[int]) -> None:
        under_way, cleared = self._under_way, self.cleared
        while under_way and under_way[0][0] <= until:
            arrival, end, start, number = heapq.heappop(under_way)
            if end in self.burnt or end in cleared:
                continue
            step = self._steps[number]
            if start + step.first not in cleared and start + step.second not in cleared:
                self.time = arrival
                self._catch(end, caught)
        self.time = until

    def _catch(self, cell: int, caught: list[int]) -> None:
        self.burnt[cell] = self.time
        self.threatened.pop(cell, None)
        caught.append(cell)
        self.spread_from(cell, self.time)

    def _change_weather(self, weather: Weather) -> None:
        """Each step under way goes the rest of its way at the new rate."""
        old, now = self._steps, self.time
        self.weather, self._steps = weather, [self._step(x, y, weather) for x, y in MOVES]
        self._under_way = [
            (now + (arrival - now) * self._steps[at].delay / old[at].delay, end, start, at)
            for arrival, end, start, at in self._under_way
            if end not in self.burnt
        ]
        heapq.heapify(self._under_way)

    def _step(self, x: int, y: int, weather: Weather) -> _Step:
        # The cells passed join the ends side by side, so no step slips through a diagonal line.
        if abs(x) == 2:
            passed = (x // 2, 0), (x // 2, y)
        elif abs(y) == 2:
            passed = (0, y // 2), (x, y // 2)
        else:
            passed = (x, 0), (0, y)
        end, first, second = (self.terrain.offset(*move) for move in ((x, y), *passed))
        length = math.hypot(x, y)
        return _Step(end, first, second, length, length / 4 / weather.rate(x, y) / self._dynamism)

    def contained_at(self, origin: int) -> float | None:
        """When the fire lit here was cut off from the map's edge; None if it has not been."""
        terrain, latest = self.terrain, self.burnt[origin]
        reached, pending = {origin}, [origin]
        while pending:
            if terrain.is_on_edge(cell := pending.pop()):
                return None
            for beside in (cell + side for side in terrain.sides):
                if beside in self.cleared:
                    latest = max(latest, self.cleared[beside])
                elif beside not in reached and terrain.burn[beside] < math.inf:
                    reached.add(beside)
                    pending.append(beside)
        return latest
