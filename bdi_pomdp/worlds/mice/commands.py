"""Carry out the commands of one moment together, so that their order favours none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import FOUR_MOVES, Cell, manhattan, shifted
from bdi_pomdp.worlds.mice.board import Agent, Board
from bdi_pomdp.worlds.mice.kinds import STILL, Command

Priority = Callable[[Board, Agent], float]
_MOVES = (STILL, *FOUR_MOVES)


def checked(command: object, agent: Agent) -> Command:
    if not isinstance(command, Command):
        raise InputError(
            f"{agent.name} should do a Command, such as Command((1, 0)), not {command}"
        )
    if command.move not in _MOVES:
        moves = ", ".join(map(str, FOUR_MOVES))
        raise InputError(f"{agent.name} should move by one of {moves}, not {command.move!r}")
    for other in (command.link, command.unlink):
        if not isinstance(other, str | None):
            raise InputError(f"{agent.name} should link and unlink by name, not {other!r:.80}")
    return command


def carry_out(board: Board, commands: Mapping[Agent, Command], priority: Priority) -> set[Agent]:
    """Send, unlink, link and then move. Returns those that failed in any part."""
    links, unlinks, moves = {}, {}, {}
    for agent, command in commands.items():
        if command.send is not None:
            board.send(agent, command.send)
        if command.unlink is not None:
            unlinks[agent] = board.present.get(command.unlink)
        if command.link is not None:
            links[agent] = board.present.get(command.link)
        if command.move != STILL:
            moves[agent] = command.move
    failed = _unlink(board, unlinks) if unlinks else set()
    if links:
        failed |= _link(board, links, priority)
    if moves:
        failed |= _Traffic(board, moves).settle(priority)
    return failed


def _unlink(board: Board, wishes: Mapping[Agent, Agent | None]) -> set[Agent]:
    """Either end may undo a link, and both may at once."""
    dropped = {
        agent: other if other.carrier is agent else agent
        for agent, other in wishes.items()
        if other and (other.carrier is agent or agent.carrier is other)
    }
    for carried in dropped.values():
        board.unlink(carried)
    return wishes.keys() - dropped.keys()


def _link(board: Board, wishes: Mapping[Agent, Agent | None], priority: Priority) -> set[Agent]:
    """An agent has at most one carrier, and none carries itself by way of others."""
    suitors = defaultdict(list)
    for agent, other in wishes.items():
        if other and _can_link(agent, other):
            suitors[other].append(agent)
    carriers = {}
    for other, rivals in suitors.items():
        ranks = [priority(board, agent) for agent in rivals]
        if ranks.count(max(ranks)) == 1:
            carriers[other] = rivals[ranks.index(max(ranks))]
    made = {other: agent for other, agent in carriers.items() if not _is_in_ring(other, carriers)}
    for other, agent in made.items():
        other.carrier = agent
        agent.carried.append(other)
    return wishes.keys() - made.values()


def _can_link(agent: Agent, other: Agent) -> bool:
    is_free = other is not agent and not other.carrier
    is_near = manhattan(agent.cell, other.cell) <= 1
    return is_free and is_near and other.kind.name in agent.kind.carries


def _is_in_ring(start: Agent, new_carriers: Mapping[Agent, Agent]) -> bool:
    passed = set()
    agent: Agent | None = start
    while agent and agent not in passed:
        passed.add(agent)
        agent = new_carriers.get(agent, agent.carrier)
    return agent is start


class _Traffic:
    """The moves of one moment. A mover and its load go as one, or stay as one."""

    def __init__(self, board: Board, moves: Mapping[Agent, Cell]) -> None:
        self._board = board
        self._stopped = {mover for mover in moves if mover.carrier}
        self._mover_of: dict[Agent, Agent] = {}
        self._destination: dict[Agent, Cell] = {}
        self._entering: defaultdict[Cell, list[Agent]] = defaultdict(list)
        for mover, move in moves.items():
            for part in () if mover.carrier else mover.with_load():
                self._mover_of[part] = mover
                self._destination[part] = cell = shifted(part.cell, move)
                self._entering[cell].append(part)

    def settle(self, priority: Priority) -> set[Agent]:
        """Make the moves that can be made, and return the movers that stay."""
        self._stop(filter(self._is_barred, self._destination))
        # All contests are judged before any loser stops, or their order would matter.
        self._stop([part for part in self._destination if self._loses(part, priority)])
        for part, cell in self._destination.items():
            if self._goes(part):
                self._board.move(part, cell)
        return self._stopped

    def _goes(self, part: Agent) -> bool:
        return self._mover_of[part] not in self._stopped

    def _blocking(self, part: Agent, others: Iterable[Agent]) -> list[Agent]:
        blockers = self._board.blockers[part.kind.name]
        return [other for other in others if other.kind.name in blockers and other is not part]

    def _is_barred(self, part: Agent) -> bool:
        """By the edge, by one that stays, or by one that comes the other way."""
        cell = self._destination[part]
        if not self._board.grid.holds(cell):
            return True
        ahead = self._blocking(part, self._board.cells.get(cell, ()))
        return any(self._destination.get(other, part.cell) == part.cell for other in ahead)

    def _loses(self, part: Agent, priority: Priority) -> bool:
        entering = self._entering[self._destination[part]]
        if len(entering) == 1:
            return False
        rivals = [
            self._mover_of[each] for each in self._blocking(part, entering) if self._goes(each)
        ]
        own = priority(self._board, self._mover_of[part])
        return not all(own > priority(self._board, rival) for rival in rivals)

    def _stop(self, parts: Iterable[Agent]) -> None:
        """Stop their movers, and in turn all that queue behind them."""
        pending = list(parts)
        while pending:
            if self._goes(part := pending.pop()):
                self._stopped.add(mover := self._mover_of[part])
                for staying in mover.with_load():
                    pending += self._blocking(staying, self._entering.get(staying.cell, ()))
