"""What a member of the team believes, from its own looks and from its teammates' reports."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.grid import Cell, Grid, chebyshev, manhattan, shifted
from bdi_pomdp.worlds.mice.kinds import Command, Kind, Message, Percept, Sighting
from bdi_pomdp.worlds.mice.scenario import Goal, Scenario
from bdi_pomdp.worlds.mice.sight import is_hidden

# The steps for which a sighting, a claim or a failed route is believed.
MEMORY = 30

# A goal stays the same while its target moves: the target's name, and the side.
Post = tuple[str, Cell]


def post_of(goal: Goal) -> Post:
    return goal.target.name, goal.side


def cell_of(goal: Goal) -> Cell:
    return shifted(goal.target.cell, goal.side)


def _check_goal(goal: object) -> None:
    if not (isinstance(goal, Goal) and isinstance(goal.target, Sighting)):
        raise InputError(f"goals should give Goal(one of beliefs.known), not {goal!r:.80}")
    # A bare Command is a tuple, and would pass for a sequence of its fields.
    if isinstance(goal.finish, Command):
        raise InputError("a Goal's finish should be a list, such as [Command(...)], not a Command")
    if not (isinstance(goal.side, tuple) and len(goal.side) == 2):
        raise InputError(f"a Goal's side should be a tuple (dx, dy), not {goal.side!r:.80}")


class Report(NamedTuple):
    """The message that goes with a plan's first command."""

    post: Post | None
    """The goal that the sender claims, or None if it is searching."""
    arrival: float
    targets: list[Sighting]


class Chart(NamedTuple):
    """What every member knows from the start."""

    grid: Grid
    kinds: Mapping[str, Kind]
    blockers: Mapping[str, set[str]]
    fixed: Mapping[Cell, Sighting]
    opaque: set[Cell]
    """The cells of the fixed agents that block sight."""


class Offer(NamedTuple):
    goal: Goal
    cell: Cell
    cost: float
    """The city-block distance, and the goal's penalty."""


class MiceBeliefs:
    """Each look brings the same object up to date."""

    me: Sighting
    load: list[Sighting]
    messages: list[Message]

    def __init__(self, chart: Chart, scenario: Scenario) -> None:
        self.chart, self.scenario = chart, scenario
        self.others: dict[str, Sighting] = {}
        self.claims: dict[str, Report] = {}
        """The last report of each member that has a goal, itself included."""
        self.unreachable: dict[Post, float] = {}
        """The goals to which it has lately found no route, and when."""
        self._claimants: dict[str, list[str]] = {}
        self._taken: dict[Cell, list[str]] = {}
        self._offers: dict[Post, Offer] | None = None

    def update(self, percept: Percept) -> None:
        self.me, self.load, seen, self.messages = percept
        self._hear()
        self._see(seen)
        if tried := self.unreachable.items():
            self.unreachable = {post: time for post, time in tried if self._is_recent(time)}
        self._offers = None

    def _hear(self) -> None:
        for sender, report in self.messages:
            if isinstance(report, Report):
                self.claims[sender] = report
                for told in report.targets:
                    if told.name not in self.others or self.others[told.name].time < told.time:
                        self.others[told.name] = told
        self.claims = {
            sender: report
            for sender, report in self.claims.items()
            if report.post and self._is_recent(report.arrival)
        }
        self._claimants = {}
        for sender, report in sorted(self.claims.items(), key=lambda claim: claim[1].arrival):
            if report.post:
                self._claimants.setdefault(report.post[0], []).append(sender)

    def _see(self, seen: list[Sighting]) -> None:
        others = {each.name: each for each in seen}
        for each in self.others.values():
            if each.name not in others and self._is_recent(each.time) and not self._would_see(each):
                others[each.name] = each
        for each in self.load:
            others.pop(each.name, None)
        self.others, self._taken = others, {}
        for each in others.values():
            # An agent that can move is not taken to be in the way once it is out of sight.
            if each.time == self.me.time or not self.chart.kinds[each.kind].speed:
                self._taken.setdefault(each.cell, []).append(each.kind)

    def _is_recent(self, time: float) -> bool:
        return self.me.time - time < MEMORY

    def step(self, move: Cell) -> None:
        """Suppose that its own move succeeded, and that nothing else changed."""
        body = self.me, *self.load
        self.me, *self.load = (each._replace(cell=shifted(each.cell, move)) for each in body)
        self.messages, self._offers = [], None

    def known(self, kind: str) -> list[Sighting]:
        """The other agents of a kind that it sees, remembers or was told of."""
        if kind not in self.chart.kinds:
            raise InputError(unknown("kind", kind, self.chart.kinds))
        among = self.chart.fixed if self.chart.kinds[kind].fixed else self.others
        return [each for each in among.values() if each.kind == kind]

    def is_open(self, cell: Cell, kind: str) -> bool:
        """Whether the cell is on the grid, and no other agent there is known to block this kind."""
        grid, kinds, blockers, fixed, _ = self.chart
        if kind not in kinds:
            raise InputError(unknown("kind", kind, kinds))
        if cell in fixed and fixed[cell].kind in blockers[kind]:
            return False
        if cell in self._taken and not blockers[kind].isdisjoint(self._taken[cell]):
            return False
        return grid.holds(cell)

    def fits(self, cell: Cell) -> bool:
        """Whether it could stand there, with its load."""
        me = self.me
        for part in self.load:
            place = cell[0] + part.cell[0] - me.cell[0], cell[1] + part.cell[1] - me.cell[1]
            if not self.is_open(place, part.kind):
                return False
        return self.is_open(cell, me.kind)

    def claimants(self, target: Sighting) -> list[str]:
        """The members, itself included, that have said they are after it, the soonest first."""
        return self._claimants.get(target.name, [])

    def offers(self) -> dict[Post, Offer]:
        """The scenario's goals, less those that are taken or that a nearer teammate has claimed."""
        if self._offers is None:
            self._offers = dict(self._offering())
        return self._offers

    def _offering(self) -> Iterator[tuple[Post, Offer]]:
        here, now, speed = self.me.cell, self.me.time, self.chart.kinds[self.me.kind].speed
        rivals: dict[Post | None, float] = {}
        for sender, (claim, arrival, _) in self.claims.items():
            if sender != self.me.name:
                rivals[claim] = min(max(arrival - now, 0), rivals.get(claim, arrival))
        if (goals := self.scenario.goals(self)) is None:
            raise InputError("goals should return its goals, or [] if there are none, not None")
        for goal in goals:
            _check_goal(goal)
            post, cell = post_of(goal), cell_of(goal)
            distance = manhattan(here, cell)
            is_lost = post in rivals and rivals[post] < distance / speed
            if not is_lost and self.fits(cell):
                yield post, Offer(goal, cell, distance + goal.penalty)

    def _would_see(self, other: Sighting) -> bool:
        """Whether it would be in sight if it were still there, as far as the map tells."""
        kind, eye = self.chart.kinds[self.me.kind], self.me.cell
        return (
            chebyshev(eye, other.cell) <= kind.sight
            and (kind.senses is None or other.kind in kind.senses)
            and not is_hidden(eye, other.cell, self.chart.opaque)
        )
