"""The grid and the agents on it: where they are, what they sense, and the messages under way."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.grid import Cell, Grid
from bdi_pomdp.worlds.mice.kinds import MAX_AGENTS, Kind, Message, Percept, Sighting
from bdi_pomdp.worlds.mice.sight import is_hidden
from bdi_pomdp.worlds.streams import scramble, uniform

# Times are whole numbers of ticks, which floats hold exactly, so that "at once" is exact too.
TICKS_PER_STEP = 64
# Agents are filed by squares of this side, so that a look costs what is near, not what exists.
DISTRICT = 8
# The streams of an agent's own chance.
TURNS, LIFE, CELLS = range(3)


@dataclass(eq=False, slots=True)
class Agent:
    name: str
    kind: Kind
    cell: Cell
    key: int
    """The seed of its own chance."""
    score: float = 0
    carrier: "Agent | None" = field(default=None, repr=False)
    carried: list["Agent"] = field(default_factory=list, repr=False)
    inbox: list[tuple[float, Message]] = field(default_factory=list, repr=False)

    def with_load(self) -> list["Agent"]:
        """Itself, what it carries, and what those carry."""
        group = [self]
        for agent in group:
            group += agent.carried
        return group


class Board:
    """The state of a trial. Scenarios use the members that docs/reference/worlds/mice.md lists."""

    def __init__(self, side: int, kinds: Sequence[Kind], seed: int) -> None:
        self.grid, self.kinds = Grid(side, side), {kind.name: kind for kind in kinds}
        self.blockers = {
            kind.name: {*kind.blocks, *(each.name for each in kinds if kind.name in each.blocks)}
            for kind in kinds
        }
        self.time = self.reward = 0.0
        self.present: dict[str, Agent] = {}
        self.cells: dict[Cell, list[Agent]] = {}
        self.appeared: Counter[str] = Counter()
        self.newcomers: list[Agent] = []
        """Those that the world has yet to give a turn and an end."""
        self._keys = {kind.name: scramble(seed, number) for number, kind in enumerate(kinds)}
        self._by_kind: dict[str, dict[str, Agent]] = {name: {} for name in self.kinds}
        self._districts: defaultdict[Cell, list[Agent]] = defaultdict(list)
        self._opaque: set[Cell] = set()

    def agents(self, kind: str) -> list[Agent]:
        return list(self._by_kind[self._kind(kind).name].values())

    def at(self, cell: Cell, kind: str) -> list[Agent]:
        wanted = self._kind(kind)
        return [agent for agent in self.cells.get(cell, ()) if agent.kind is wanted]

    def is_open(self, cell: Cell, kind: str) -> bool:
        """Whether the cell is on the grid, and holds nothing that blocks this kind."""
        blockers = self.blockers[self._kind(kind).name]
        for agent in self.cells.get(cell, ()):
            if agent.kind.name in blockers:
                return False
        return self.grid.holds(cell)

    def chance(self, agent: Agent, draw: int = 0) -> float:
        """A number in [0, 1) that depends only on the seed, the agent, the time and `draw`."""
        tick = round(self.time * TICKS_PER_STEP)
        return uniform(scramble(scramble(agent.key, TURNS), tick), draw)

    def sense(self, agent: Agent) -> Percept:
        """What the agent senses, and the messages that have arrived, each of which it gets once."""
        senses, eye, now = agent.kind.senses, agent.cell, self.time
        seen = [
            self._sighting(other)
            for other in self._near(agent, agent.kind.sight)
            if (senses is None or other.kind.name in senses)
            and not is_hidden(eye, other.cell, self._opaque)
        ]
        arrived = [entry for entry in agent.inbox if entry[0] <= now]
        if arrived:
            arrived.sort(key=lambda entry: (entry[0], entry[1].sender))
            agent.inbox = [entry for entry in agent.inbox if entry[0] > now]
        me, *load = map(self._sighting, agent.with_load())
        return Percept(me, load, sorted(seen), [message for _, message in arrived])

    def credit(self, agents: Collection[Agent], reward: float = 1) -> None:
        """Add to the team's reward, and share it among the scores of those who earned it."""
        self.reward += reward
        for agent in agents:
            agent.score += reward / len(agents)

    def add(self, kind: str, cell: Cell) -> Agent | None:
        """A new agent on the cell, or None if the cell is not open to it."""
        self._refuse_fixed(self._kind(kind))
        if not self.is_open(cell, kind):
            return None
        if len(self.present) >= MAX_AGENTS:
            raise InputError(f"adding a {kind} would pass the limit of {MAX_AGENTS:,} agents")
        return self.enter(self.create(self.kinds[kind]), cell)

    def remove(self, agent: Agent) -> None:
        """Take an agent off the board, if it is still there. Its links are undone."""
        self._refuse_fixed(agent.kind)
        if self.present.pop(agent.name, None):
            del self._by_kind[agent.kind.name][agent.name]
            self._lift(agent)
            for carried in (agent, *agent.carried):
                self.unlink(carried)

    def create(self, kind: Kind) -> Agent:
        """The next agent of a kind, not yet on the board."""
        number = self.appeared[kind.name]
        self.appeared[kind.name] += 1
        return Agent(f"{kind.name}_{number}", kind, (0, 0), scramble(self._keys[kind.name], number))

    def enter(self, agent: Agent, cell: Cell) -> Agent:
        self.present[agent.name] = self._by_kind[agent.kind.name][agent.name] = agent
        self.newcomers.append(agent)
        self._put(agent, cell)
        return agent

    def move(self, agent: Agent, cell: Cell) -> None:
        self._lift(agent)
        self._put(agent, cell)

    def unlink(self, carried: Agent) -> None:
        if carried.carrier:
            carried.carrier.carried.remove(carried)
            carried.carrier = None

    def send(self, sender: Agent, content: object) -> None:
        """Post a message to those in range now that can act."""
        entry = self.time + sender.kind.message_delay, Message(sender.name, content)
        for agent in self._near(sender, sender.kind.message_range):
            if agent.kind.speed:
                agent.inbox.append(entry)

    def _kind(self, name: str) -> Kind:
        if name not in self.kinds:
            raise InputError(unknown("kind", name, self.kinds))
        return self.kinds[name]

    def _refuse_fixed(self, kind: Kind) -> None:
        if kind.fixed:
            raise InputError(f"the kind {kind.name!r} is fixed, so none can be added or removed")

    def _sighting(self, agent: Agent) -> Sighting:
        carrier = agent.carrier.name if agent.carrier else None
        return Sighting(agent.name, agent.kind.name, agent.cell, carrier, self.time)

    def _near(self, centre: Agent, reach: int) -> Iterator[Agent]:
        """The others within so many cells across and down, but for the fixed ones."""
        (x, y), last = centre.cell, self.grid.width - 1
        left, right = max(x - reach, 0), min(x + reach, last)
        top, bottom = max(y - reach, 0), min(y + reach, last)
        for column in range(left // DISTRICT, right // DISTRICT + 1):
            for row in range(top // DISTRICT, bottom // DISTRICT + 1):
                for agent in self._districts.get((column, row), ()):
                    x, y = agent.cell
                    if left <= x <= right and top <= y <= bottom and agent is not centre:
                        yield agent

    def _put(self, agent: Agent, cell: Cell) -> None:
        agent.cell = cell
        self.cells.setdefault(cell, []).append(agent)
        if not agent.kind.fixed:
            self._districts[cell[0] // DISTRICT, cell[1] // DISTRICT].append(agent)
        if agent.kind.opaque:
            self._opaque.add(cell)

    def _lift(self, agent: Agent) -> None:
        cell = agent.cell
        (others := self.cells[cell]).remove(agent)
        self._districts[cell[0] // DISTRICT, cell[1] // DISTRICT].remove(agent)
        if agent.kind.opaque and not any(other.kind.opaque for other in others):
            self._opaque.remove(cell)
        if not others:
            del self.cells[cell]
