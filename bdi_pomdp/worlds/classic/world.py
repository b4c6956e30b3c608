"""The Tileworld of Pollack and Ringuette, as Hanks, Pollack and Cohen (1993) describe it."""

import heapq
import math
from collections.abc import Callable

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.classic import strategies
from bdi_pomdp.worlds.classic.board import (
    EMPTY,
    HOLE,
    MOVES,
    OBSTACLE,
    TILE,
    Board,
    Cell,
    Content,
    ScoredHole,
)
from bdi_pomdp.worlds.classic.planner import ClassicBeliefs, ClassicPercept, PushPlanner
from bdi_pomdp.worlds.classic.scene import ClassicScene
from bdi_pomdp.worlds.classic.settings import ClassicSettings
from bdi_pomdp.worlds.streams import pick, pick_cell, scramble, uniform

# An event is (tick, kind, number). Within a tick, things vanish before others appear.
VANISH = 0

# The numbers of the draws that make an object. It has so many tries at a free cell.
GAP, LIFE, SCORE, CAPACITY, CELLS = range(5)
TRIES = 50


class ClassicTileworld:
    """Holes, tiles and obstacles come and go, and the agent pushes the tiles into the holes.

    The keyword arguments are the settings of docs/reference/worlds/classic.md.
    An action is a move (dx, dy).
    Each object has random draws of its own, so every agent meets the same ones under one seed.
    """

    Settings = ClassicSettings
    truncated = True

    def __init__(self, **settings: object) -> None:
        self.settings = given = ClassicSettings.read(settings)
        self._lives = {HOLE: given.life, TILE: given.tile_life, OBSTACLE: given.obstacle_life}
        self._rates = {TILE: given.tile_rate, OBSTACLE: given.obstacle_rate}
        self.reset(0)

    def reset(self, seed: int) -> None:
        grid = self.settings.grid
        self._keys = [scramble(int(seed), stream) for stream in (EMPTY, HOLE, TILE, OBSTACLE)]
        self.board = Board(grid, pick_cell(grid, uniform(self._keys[EMPTY], 0)))
        self.time = self.tick = self.filled = self.offered = self.bumps = self._added = 0
        self.reward = 0.0
        self.done = False
        self._events: list[tuple[float, int, int]] = []
        self._changed: set[Cell] = set()
        # Tiles move, so the event that ends an object names it by a number, not by its cell.
        self._cell_of: dict[int, Cell] = {}
        self._number_at: dict[Cell, int] = {}
        self._schedule(HOLE, 0, 0)
        for kind, rate in self._rates.items():
            if rate:
                # Begun one longest life ago, they are at their usual density from the start.
                self._schedule(kind, 0, -self._lives[kind][1])
        self.wait(0)

    def look(self) -> ClassicPercept:
        changes = {cell: self.board.at(cell) for cell in self._changed}
        self._changed.clear()
        return ClassicPercept(self.tick, self.board.agent, changes)

    def act(self, action: Cell) -> bool:
        """Make a move, which takes a step even if it is barred. Returns whether the agent moved."""
        if action not in MOVES:
            raise InputError(f"a move is one of {', '.join(map(str, MOVES))}, not {action!r}")
        board, (x, y) = self.board, self.board.agent
        beyond = x + 2 * action[0], y + 2 * action[1]
        hole = board.holes.get(beyond)
        if board.move(action):
            tile = self._forget(board.agent)
            self._changed.add(beyond)
            if hole is None:
                self._cell_of[tile], self._number_at[beyond] = beyond, tile
            elif hole.needs == 1:
                self._forget(beyond)
                self.filled += 1
                self.reward += hole.worth(self.tick, self.settings.decay)
        moved = board.agent != (x, y)
        self.bumps += not moved
        self.wait(1)
        return moved

    def wait(self, duration: float) -> None:
        """Let objects come and go."""
        settings, events = self.settings, self._events
        self.time += int(duration)
        self.tick = min(self.time * settings.dynamism, settings.ticks)
        self.done = self.tick == settings.ticks
        while events[0][0] <= self.tick:
            tick, kind, number = heapq.heappop(events)
            if kind != VANISH:
                self._appear(kind, number, tick)
                self._schedule(kind, number + 1, tick)
            elif cell := self._cell_of.get(number):
                self._forget(cell)
                self.board.put(cell, EMPTY)

    def add(self, cell: Cell, content: Content, until: float) -> None:
        """Put an object on an empty cell, where it lasts until that tick."""
        self._added += 1
        self._cell_of[self._added], self._number_at[cell] = cell, self._added
        self._changed.add(cell)
        self.board.put(cell, content)
        heapq.heappush(self._events, (until, VANISH, self._added))

    def _forget(self, cell: Cell) -> int:
        number = self._number_at.pop(cell)
        del self._cell_of[number]
        self._changed.add(cell)
        return number

    def _schedule(self, kind: int, number: int, previous: float) -> None:
        chance = uniform(scramble(self._keys[kind], number), GAP)
        if kind == HOLE:
            gap: float = pick(*self.settings.gestation, chance)
        else:
            gap = -math.log1p(-chance) / self._rates[kind]
        heapq.heappush(self._events, (previous + gap, kind, number))

    def _appear(self, kind: int, number: int, tick: float) -> None:
        settings, board, key = self.settings, self.board, scramble(self._keys[kind], number)
        content: Content = kind
        if kind == HOLE:
            score = pick(*settings.score, uniform(key, SCORE))
            content = ScoredHole(int(tick), score, pick(*settings.capacity, uniform(key, CAPACITY)))
            self.offered += score
        for draw in range(CELLS, CELLS + TRIES):
            cell = pick_cell(settings.grid, uniform(key, draw))
            if cell not in self._number_at and cell != board.agent:
                self.add(cell, content, tick + pick(*self._lives[kind], uniform(key, LIFE)))
                return

    def planner(self) -> PushPlanner:
        return PushPlanner(self.settings)

    def measures(self) -> dict[str, float]:
        return {
            "effectiveness": self.reward / max(self.offered, 1),
            "holes_filled": self.filled,
            "barred_moves": self.bumps,
        }

    def rules(self) -> dict[str, Strategy | Callable[[float], Strategy]]:
        return strategies.RULES

    @property
    def candidates(self) -> dict[str, list[float]]:
        """The thresholds that `learn` tries, spread over the differences that scores can have."""
        low, high = self.settings.score
        return {"filter:V": sorted({(high - low + 1) * share // 5 for share in range(-3, 5)})}

    def features(self, beliefs: ClassicBeliefs, intention: Intention) -> dict[str, float]:
        return strategies.features(beliefs, intention)

    @property
    def edges(self) -> dict[str, list[float]]:
        # An agent that reasons during its moves can hide a deliberation behind the last few.
        return {"left": [max(self.settings.planning_cost, 1) + 1], "rival": [0.5, 1, 1.5, 2.5, 5]}

    def scene(self) -> ClassicScene:
        return ClassicScene(self)
