"""MICE (Montgomery and Durfee), as Hanks, Pollack and Cohen (1993) describe it."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

from bdi_pomdp.agents.protocols import Intention, Strategy
from bdi_pomdp.worlds.grid import Cell
from bdi_pomdp.worlds.mice import strategies
from bdi_pomdp.worlds.mice.beliefs import Chart, MiceBeliefs
from bdi_pomdp.worlds.mice.board import CELLS, LIFE, TICKS_PER_STEP, Agent, Board
from bdi_pomdp.worlds.mice.commands import carry_out, checked
from bdi_pomdp.worlds.mice.kinds import Command, Kind, Percept, Sighting, as_names
from bdi_pomdp.worlds.mice.planner import MicePlanner
from bdi_pomdp.worlds.mice.scene import MiceScene
from bdi_pomdp.worlds.mice.settings import MiceSettings
from bdi_pomdp.worlds.streams import pick, pick_cell, scramble, uniform

# A newcomer has so many tries at an empty cell.
TRIES = 50

# Agents by the time at which something is due. The number keeps the heap from comparing them.
Agenda = list[tuple[float, int, Agent]]


class Mice:
    """A grid that holds only agents. Those of the scenario's team run the BDI cycle.

    The keyword arguments are the settings of docs/reference/worlds/mice.md.
    An action is a `Command`. It takes effect when it begins, and then keeps its agent busy.
    """

    Settings = MiceSettings
    candidates, edges = strategies.CANDIDATES, strategies.EDGES
    truncated = True

    def __init__(self, **settings: object) -> None:
        self.settings = MiceSettings.read(settings)
        self._make_scenario = self.settings.scenario_class()
        self._kinds = self.settings.kinds_of(self._make_scenario())
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.scenario = self._make_scenario()
        self.board = board = Board(self.settings.grid, self._kinds, int(seed))
        free = _shuffled_cells(self.settings.grid, self._kinds, scramble(int(seed), -1))
        for kind in self._kinds:
            given = iter(kind.cells)
            for _ in range(kind.count):
                board.enter(board.create(kind), next(given, None) or next(free))
        names = as_names(self.scenario.team)
        self.team = {agent.name: agent for kind in names for agent in board.agents(kind)}
        self.members = list(self.team)
        self.failures = self.messages = 0
        self._chart = _chart(board)
        self._commands: dict[Agent, Command] = {}
        self._turns: Agenda = []
        self._ends: Agenda = []
        self._numbers = 0
        self._with_successor = {agent for agent in board.newcomers if agent.kind.life}
        self._enrol()

    @property
    def time(self) -> float:
        return self.board.time

    @property
    def reward(self) -> float:
        return self.board.reward

    @property
    def done(self) -> bool:
        return self.board.time >= self.settings.steps

    def is_active(self, member: str) -> bool:
        return member in self.board.present

    def look(self, member: str) -> Percept:
        return self.board.sense(self.team[member])

    def begin(self, member: str, action: Command) -> float:
        agent = self.team[member]
        # One that was removed while it deliberated may still go on to its first action.
        if self.is_active(member):
            self._commands[agent] = checked(action, agent)
            self.messages += action.send is not None
        return _turn(agent.kind)

    def advance(self, time: float) -> list[str]:
        board, until = self.board, min(time, self.settings.steps)
        failed = self._play()
        while board.time < until:
            board.time = min([until, *(due[0][0] for due in (self._turns, self._ends) if due)])
            self._renew()
            if board.time < until:
                self._play()
        return failed

    def _play(self) -> list[str]:
        """Carry out the commands of this moment, and name the members whose commands failed."""
        board, scenario = self.board, self.scenario
        commands, self._commands = self._commands, {}
        members = list(commands)
        for agent in _due(self._turns, board.time):
            if agent.name in board.present:
                self._schedule(self._turns, agent, _turn(agent.kind))
                command = scenario.behave(board, agent)
                commands[agent] = Command() if command is None else checked(command, agent)
        if not commands:
            return []
        failed = carry_out(board, commands, scenario.priority)
        scenario.interact(board)
        self._enrol()
        names = [agent.name for agent in members if agent in failed]
        self.failures += len(names)
        return names

    def _renew(self) -> None:
        """End the lives that are over. Successors come on time, whatever became of those."""
        board = self.board
        ended = list(_due(self._ends, board.time))
        for agent in ended:
            board.remove(agent)
        for agent in ended:
            if agent in self._with_successor and not self.done:
                self._with_successor.remove(agent)
                self._with_successor.add(successor := board.create(agent.kind))
                key, side = scramble(successor.key, CELLS), self.settings.grid
                cells = (pick_cell(side, uniform(key, draw)) for draw in range(TRIES))
                if cell := next((cell for cell in cells if cell not in board.cells), None):
                    board.enter(successor, cell)
                else:
                    board.newcomers.append(successor)
        self._enrol()

    def _enrol(self) -> None:
        """Give each newcomer its first turn and the end of its life."""
        for agent in self.board.newcomers:
            kind = agent.kind
            if kind.speed and agent.name not in self.team:
                self._schedule(self._turns, agent, _turn(kind))
            if kind.life:
                life = pick(*kind.life, uniform(agent.key, LIFE)) / self.settings.dynamism
                self._schedule(self._ends, agent, math.ceil(life))
        self.board.newcomers.clear()

    def _schedule(self, agenda: Agenda, agent: Agent, delay: float) -> None:
        self._numbers += 1
        heapq.heappush(agenda, (self.board.time + delay, self._numbers, agent))

    def planner(self, member: str) -> MicePlanner:
        beliefs, key = MiceBeliefs(self._chart, self.scenario), self.team[member].key
        return MicePlanner(beliefs, self.settings.planning_cost, scramble(key, CELLS))

    def measures(self) -> dict[str, float]:
        return {
            "effectiveness": self.reward / max(self.board.appeared[self.scenario.target], 1),
            "score": self.reward,
            "first_score": self.team[self.members[0]].score,
            "failed_commands": self.failures,
            "messages": self.messages,
        }

    def rules(self) -> dict[str, Strategy | Callable[[float], Strategy]]:
        return strategies.RULES

    def features(self, beliefs: MiceBeliefs, intention: Intention) -> dict[str, float | str]:
        features = strategies.outlook(beliefs, intention)._asdict()
        if len(as_names(self.scenario.team)) > 1:
            features["kind"] = beliefs.me.kind
        return features

    def scene(self) -> MiceScene:
        return MiceScene(self)


def _turn(kind: Kind) -> float:
    """The time that a command takes."""
    return round(TICKS_PER_STEP / kind.speed) / TICKS_PER_STEP


def _due(agenda: Agenda, time: float) -> Iterator[Agent]:
    while agenda and agenda[0][0] <= time:
        yield heapq.heappop(agenda)[2]


def _shuffled_cells(side: int, kinds: Sequence[Kind], key: int) -> Iterator[Cell]:
    """The cells that no kind asks for, by a Fisher-Yates shuffle that stores only its swaps."""
    taken = {cell for kind in kinds for cell in kind.cells}
    swapped: dict[int, int] = {}
    for first in range(side**2):
        place = pick(first, side**2 - 1, uniform(key, first))
        cell = divmod(swapped.get(place, place), side)
        swapped[place] = swapped.get(first, first)
        if cell not in taken:
            yield cell


def _chart(board: Board) -> Chart:
    agents = [agent for agent in board.present.values() if agent.kind.fixed]
    fixed = {each.cell: Sighting(each.name, each.kind.name, each.cell, None, 0) for each in agents}
    opaque = {agent.cell for agent in agents if agent.kind.opaque}
    return Chart(board.grid, board.kinds, board.blockers, fixed, opaque)
