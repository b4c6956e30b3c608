"""The NASA Tileworld of Philips and Bresina, as Hanks, Pollack and Cohen (1993) describe it."""

import math
from collections import deque
from itertools import count
from typing import ClassVar, NamedTuple

from bdi_pomdp.agents.strategies import Rules
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import FOUR_MOVES, Cell, Grid, shifted
from bdi_pomdp.worlds.nasa import strategies
from bdi_pomdp.worlds.nasa.meta_models import Errands
from bdi_pomdp.worlds.nasa.planner import GRASP, RELEASE, Command, ErrandPlanner, NasaPercept
from bdi_pomdp.worlds.nasa.scene import NasaScene
from bdi_pomdp.worlds.nasa.settings import NasaSettings
from bdi_pomdp.worlds.streams import pick, pick_cell, scramble, uniform

COMMANDS = (*FOUR_MOVES, GRASP, RELEASE)
START, WINDS, FAILURES = range(3)


class Gust(NamedTuple):
    time: float
    lane: int
    """The row or column that it sweeps."""
    direction: Cell
    strength: int

    def cells(self, grid: int) -> list[Cell]:
        """Those of its lane, from the downwind end."""
        places = range(grid)[:: -sum(self.direction)]
        return [(at, self.lane) if self.direction[0] else (self.lane, at) for at in places]


class NasaTileworld:
    """Winds blow tiles about, and the agent carries them to the cells of the experimenter's goal.

    The keyword arguments are the settings of docs/reference/worlds/nasa.md.
    An action is a move (dx, dy), "grasp" or "release". It runs later, and may fail in silence.
    """

    Settings = NasaSettings
    meta_models = (Errands(),)
    truncated = True
    candidates: ClassVar = strategies.CANDIDATES
    features = staticmethod(strategies.features)

    def __init__(self, **settings: object) -> None:
        self.settings = NasaSettings.read(settings)
        self._grid = Grid(self.settings.grid, self.settings.grid)
        self._pattern = frozenset(self.settings.pattern)
        self.reset(0)

    def reset(self, seed: int) -> None:
        start, self._wind_key, self._failure_key = (
            scramble(int(seed), stream) for stream in (START, WINDS, FAILURES)
        )
        cells = (pick_cell(self.settings.grid, uniform(start, draw)) for draw in count())
        self.agent, self.holding = next(cells), False
        self.tiles: set[Cell] = set()
        while len(self.tiles) < self.settings.tiles:
            self.tiles.add(next(cells))
        # Each command, with the time at which it will have run.
        self.queue: deque[tuple[int, Command]] = deque()
        self.time = self.looks = self.failures = self._covered = self._complete = 0
        self.reward, self.done = 0.0, False
        self.last_gust: Gust | None = None
        self._next_gust = self._gust(0, 0)
        self._gusts = 0

    def look(self) -> NasaPercept:
        """The whole world, once the commands before the look, and then the look, have run."""
        self.looks += 1
        self.wait(self.settings.look_steps)
        return NasaPercept(self.agent, self.holding, frozenset(self.tiles))

    def act(self, action: Command) -> None:
        """Post a command, which takes a step. Nothing says what comes of it."""
        if not isinstance(action, tuple | str) or action not in COMMANDS:
            raise InputError(
                f"a command is one of {', '.join(map(repr, COMMANDS))}, not {action!r}"
            )
        self.queue.append((self.time + self.settings.latency + 1, action))
        self.wait(1)

    def wait(self, duration: float) -> None:
        """In each step the command that is due runs, the wind blows, and the goal is scored."""
        steps, queue = self.settings.steps, self.queue
        for _ in range(math.ceil(min(duration, steps - self.time))):
            self.time += 1
            if queue and queue[0][0] == self.time:
                self._run(queue.popleft()[1])
            while (gust := self._next_gust).time <= self.time:
                self.blow(gust)
                self._gusts += 1
                self._next_gust = self._gust(self._gusts, gust.time)
            covered = len(self._pattern & self.tiles)
            self._covered += covered
            self._complete += covered == len(self._pattern)
        self.done = self.time == steps

    def blow(self, gust: Gust) -> None:
        """Slide each tile in the lane, until the edge or another tile stops it."""
        self.last_gust, cells, first_free = gust, gust.cells(self.settings.grid), 0
        for place, cell in enumerate(cells):
            if cell in self.tiles:
                landing = max(place - gust.strength, first_free)
                self.tiles.remove(cell)
                self.tiles.add(cells[landing])
                first_free = landing + 1

    def _gust(self, number: int, previous: float) -> Gust:
        settings = self.settings
        gap, lane, way, strength = (uniform(self._wind_key, 4 * number + at) for at in range(4))
        wait = -100 * math.log1p(-gap) / settings.dynamism if settings.dynamism else math.inf
        where = pick(0, settings.grid - 1, lane), FOUR_MOVES[pick(0, 3, way)]
        return Gust(previous + wait, *where, pick(*settings.gust, strength))

    def _run(self, command: Command) -> None:
        here = self.agent
        if isinstance(command, tuple):
            if self._fails(self.settings.move_failure):
                others = [move for move in FOUR_MOVES if move != command]
                command = others[pick(0, 2, uniform(self._failure_key, 2 * self.time + 1))]
            if self._grid.holds(there := shifted(here, command)):
                self.agent = there
        elif command == GRASP:
            if here in self.tiles and not (
                self.holding or self._fails(self.settings.grasp_failure)
            ):
                self.holding = True
                self.tiles.remove(here)
                self.reward -= self._worth(here)
        elif self.holding and here not in self.tiles:
            self.holding = False
            self.tiles.add(here)
            self.reward += self._worth(here)

    def _fails(self, chance: float) -> bool:
        failed = uniform(self._failure_key, 2 * self.time) < chance
        self.failures += failed
        return failed

    def _worth(self, cell: Cell) -> float:
        """The effectiveness that a tile on this cell should earn before the next gust strikes it.

        Crediting it at once, and not over the tile's stay, keeps the wind's luck from a learner.
        """
        if cell not in self._pattern:
            return 0
        rate, steps = self.settings.wind_rate, self.settings.steps
        left = steps - self.time + 1
        stay = -math.expm1(-rate * left) / rate if rate else left
        return stay / (steps * len(self._pattern))

    def planner(self) -> ErrandPlanner:
        return ErrandPlanner(self.settings)

    def measures(self) -> dict[str, float]:
        steps = max(self.time, 1)
        return {
            "effectiveness": self._covered / (steps * len(self._pattern)),
            "complete": self._complete / steps,
            "looks": self.looks,
            "failures": self.failures,
        }

    def rules(self) -> Rules:
        return strategies.RULES

    def scene(self) -> NasaScene:
        return NasaScene(self)
