"""What the IRMA agent believes, how it chooses a hole, and how it plans to fill it."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.classic import search
from bdi_pomdp.worlds.classic.board import MOVES, Board, Cell, Content
from bdi_pomdp.worlds.classic.settings import ClassicSettings

# The search for one tile's route gives up after so much work for each cell of the grid.
WORK_PER_CELL = 50


class ClassicPercept(NamedTuple):
    tick: int
    agent: Cell
    changes: dict[Cell, Content]
    """What is now in each cell that has changed since the last look, or since the empty board."""


class ClassicBeliefs(Board):
    """The board as the agent last saw it. Each look brings the same object up to date."""

    def __init__(self, settings: ClassicSettings) -> None:
        super().__init__(settings.grid, (0, 0))
        self.settings = settings
        self.tick = 0
        self.unfillable: set[Cell] = set()
        """The holes for which the last deliberation looked for a route and found none."""

    def worth(self, cell: Cell) -> float:
        return self.holes[cell].worth(self.tick, self.settings.decay)

    def estimate_cost(self, cell: Cell) -> tuple[int, int]:
        """The summed distances of the tiles that the hole needs, and a guess at the moves."""
        agent, hole = self.place(self.agent), self.place(cell)
        return search.estimate_cost(self.array(), self.width, agent, hole, self.holes[cell].needs)

    def ranked(self, goal: Cell | None = None) -> list[Cell]:
        """The holes of any worth, best first. The goal wins a tie, and then the oldest."""
        values = {cell: worth for cell in self.holes if (worth := self.worth(cell))}
        if self.settings.deliberator == "likely-value" and len(values) > 1:
            values = {cell: worth / self.estimate_cost(cell)[0] for cell, worth in values.items()}
        return sorted(values, key=lambda cell: (-values[cell], cell != goal, self.holes[cell].born))

    def favourite(self, goal: Cell | None = None) -> Cell | None:
        """The hole that a deliberation would choose, as far as can be told without a search."""
        return next((cell for cell in self.ranked(goal) if cell not in self.unfillable), None)


class PushPlanner(Planner):
    """Commits to the best hole for which it finds a route, so that no hole can trap the agent."""

    def __init__(self, settings: ClassicSettings) -> None:
        self.planning_cost = settings.planning_cost
        self._settings = settings
        self._seen = ClassicBeliefs(settings)
        self._route: list[Cell] = []
        self._work = 0

    def revise(self, beliefs: ClassicBeliefs | None, percept: ClassicPercept) -> ClassicBeliefs:
        seen = self._seen
        seen.tick, seen.agent = percept.tick, percept.agent
        for cell, content in percept.changes.items():
            seen.put(cell, content)
        return seen

    def predict(self, beliefs: ClassicBeliefs, action: Cell | None) -> ClassicBeliefs:
        """Suppose that nothing changed but by the agent's own move."""
        return beliefs.after([action] if action else [])

    def options(self, beliefs: ClassicBeliefs, intention: Intention) -> Sequence[Cell]:
        return [cell for cell in beliefs.holes if beliefs.worth(cell)]

    def choose(
        self, beliefs: ClassicBeliefs, options: Sequence[Cell], intention: Intention
    ) -> Cell | None:
        settings = self._settings
        self._route = meanwhile = self._moves_while_reasoning(beliefs, intention)
        start = beliefs.after(meanwhile)
        self._work, goal = 0, None
        beliefs.unfillable.clear()
        for hole in start.ranked(intention.goal):
            if route := self._fill(start, hole):
                self._route, goal = meanwhile + route, hole
                break
            beliefs.unfillable.add(hole)
        searching = math.ceil(settings.search_cost * self._work / 1000)
        self.planning_cost = settings.planning_cost + searching
        self.overlap = min(len(meanwhile), settings.planning_cost + searching)
        return goal

    def plan(self, beliefs: ClassicBeliefs, goal: Cell | None) -> list[Cell]:
        return self._route

    def _moves_while_reasoning(self, beliefs: ClassicBeliefs, intention: Intention) -> list[Cell]:
        """The moves to go on with while reasoning, which is expected to last as it did before."""
        if self._settings.reasoning == "during" and beliefs.fills(intention.goal, intention.plan):
            return list(islice(intention.plan, int(self.planning_cost)))
        return []

    def _fill(self, start: Board, hole: Cell) -> list[Cell]:
        """Moves that fill the hole, by the shortest route for one tile after another, or none."""
        board, route = start.after([]), []
        limit = WORK_PER_CELL * self._settings.grid**2
        while hole in board.holes:
            agent, target = board.place(board.agent), board.place(hole)
            directions, work = search.fetch_tile(board.array(), board.width, agent, target, limit)
            self._work += work
            if not directions.size:
                return []
            for direction in directions.tolist():
                board.move(MOVES[direction])
                route.append(MOVES[direction])
        return route
