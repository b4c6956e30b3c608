"""How a member of the team chooses a goal, finds its way there, and tells the others."""

from collections.abc import Sequence
from typing import NamedTuple

from bdi_pomdp.agents.protocols import Intention, Planner
from bdi_pomdp.worlds.grid import Cell, moves_along
from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs, Report, cell_of, post_of
from bdi_pomdp.worlds.mice.kinds import Command, Percept
from bdi_pomdp.worlds.mice.scenario import Goal
from bdi_pomdp.worlds.routing import shortest_walk
from bdi_pomdp.worlds.streams import pick, uniform

# A deliberation tries so many goals, and as many places to search. Its routes stray at most
# `DETOUR` cells from the rectangle between their ends. So it costs no more on a larger grid.
TRIES = 4
DETOUR = 10
# How far across and down an agent with nothing to do walks, to look for something.
SEARCH_RANGE = 10


class Search(NamedTuple):
    cell: Cell

    def __str__(self) -> str:
        return f"search towards {self.cell}"


def destination(goal: Goal | Search) -> Cell:
    return goal.cell if isinstance(goal, Search) else cell_of(goal)


def _widened(first: int, second: int) -> tuple[int, int]:
    return min(first, second) - DETOUR, max(first, second) + DETOUR


class MicePlanner(Planner):
    """Commits to the cheapest goal to which it finds a route, or else searches, or else stays."""

    def __init__(self, beliefs: MiceBeliefs, planning_cost: int, key: int) -> None:
        self.planning_cost = planning_cost
        self._beliefs, self._key, self._draws = beliefs, key, 0
        self._route: list[Cell] = []

    def revise(self, beliefs: MiceBeliefs | None, percept: Percept) -> MiceBeliefs:
        self._beliefs.update(percept)
        return self._beliefs

    def predict(self, beliefs: MiceBeliefs, action: Command | None) -> MiceBeliefs:
        if action is not None:
            beliefs.step(action.move)
        return beliefs

    def options(self, beliefs: MiceBeliefs, intention: Intention) -> list[Goal | Search]:
        """The goals, cheapest first, then its search, then staying. What it intends wins a tie."""
        old = intention.goal
        held = post_of(old) if isinstance(old, Goal) else None
        offers = beliefs.offers()
        ranked = sorted(offers, key=lambda post: (offers[post].cost, post != held))
        # Those that had no route go last, or a few behind a wall would hide all the rest.
        ranked.sort(key=lambda post: post in beliefs.unreachable)
        searches = [old] if isinstance(old, Search) and intention.plan else []
        return [*(offers[post].goal for post in ranked[:TRIES]), *searches, Search(beliefs.me.cell)]

    def choose(
        self, beliefs: MiceBeliefs, options: Sequence[Goal | Search], intention: Intention
    ) -> Goal | Search:
        """The first that has a route. New places to search are tried before staying."""
        *wanted, stay = options
        for goal in wanted:
            is_reached = self._find_route(beliefs, destination(goal))
            if isinstance(goal, Goal):
                beliefs.unreachable.pop(post_of(goal), None)
                if not is_reached:
                    beliefs.unreachable[post_of(goal)] = beliefs.me.time
            if is_reached:
                return goal
        for _ in range(TRIES):
            if self._find_route(beliefs, cell := self._somewhere(beliefs)):
                return Search(cell)
        self._route = []
        return stay

    def plan(self, beliefs: MiceBeliefs, goal: Goal | Search) -> list[Command]:
        finish = goal.finish if isinstance(goal, Goal) else ()
        plan = [*map(Command, self._route), *finish] or [Command()]
        me = beliefs.me
        kind = beliefs.chart.kinds[me.kind]
        if kind.message_range and plan[0].send is None:
            arrival = me.time + self.planning_cost + len(self._route) / kind.speed
            targets = beliefs.known(beliefs.scenario.target)
            in_sight = [each for each in targets if each.time == me.time]
            post = post_of(goal) if isinstance(goal, Goal) else None
            beliefs.claims[me.name] = report = Report(post, arrival, in_sight)
            plan[0] = plan[0]._replace(send=report)
        return plan

    def _find_route(self, beliefs: MiceBeliefs, end: Cell) -> bool:
        start = beliefs.me.cell
        (left, right), (top, bottom) = map(_widened, start, end)

        def is_open(cell: Cell) -> bool:
            return left <= cell[0] <= right and top <= cell[1] <= bottom and beliefs.fits(cell)

        cells = shortest_walk(beliefs.chart.grid, start, end, is_open) if is_open(end) else None
        self._route = moves_along(cells or [])
        return cells is not None

    def _somewhere(self, beliefs: MiceBeliefs) -> Cell:
        last = beliefs.chart.grid.width - 1

        def near(place: int) -> int:
            self._draws += 1
            low, high = max(place - SEARCH_RANGE, 0), min(place + SEARCH_RANGE, last)
            return pick(low, high, uniform(self._key, self._draws))

        return near(beliefs.me.cell[0]), near(beliefs.me.cell[1])
