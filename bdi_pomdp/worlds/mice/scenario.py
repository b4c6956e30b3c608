"""What the experimenter writes: the kinds, how they behave, and what the team is after."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.worlds.grid import FOUR_MOVES, Cell
from bdi_pomdp.worlds.mice.kinds import STILL, Command, Kind, Sighting

if TYPE_CHECKING:
    from bdi_pomdp.worlds.mice.beliefs import MiceBeliefs
    from bdi_pomdp.worlds.mice.board import Agent, Board


class Goal(NamedTuple):
    """Something for a member of the team to do: walk up to an agent, and act there.

    Args:
        target: that agent, from `beliefs.known`.
        side: where to stand, as (dx, dy) from it. By default, on its cell.
        finish: the commands to do on arrival.
        penalty: steps to add to its distance, when the nearest goal is chosen.

    Example:
        >>> from bdi_pomdp.worlds.mice import Command, Goal
        >>> def goals(self, beliefs):  # a method of a scenario
        ...     tiles = beliefs.known("tile")
        ...     return [Goal(tile, finish=[Command(link=tile.name)]) for tile in tiles]
    """

    target: Sighting
    side: Cell = STILL
    finish: Sequence[Command] = ()
    penalty: float = 0

    def __str__(self) -> str:
        return self.target.name + f" {self.side}" * (self.side != STILL)


class Scenario:
    """The base class of a scenario. Each trial gets a new instance.

    A subclass sets `kinds`, `team` and `target`, and needs the method `interact`.

    Example:
        >>> import bdi_pomdp as bp
        >>> from bdi_pomdp.worlds.mice import Kind, Scenario
        >>> class Supper(Scenario):
        ...     kinds = Kind("mouse", speed=1, sight=3), Kind("cheese", 2)
        ...     team, target = "mouse", "cheese"
        ...     def interact(self, board):
        ...         for mouse in board.agents("mouse"):
        ...             for cheese in board.at(mouse.cell, "cheese"):
        ...                 board.remove(cheese)
        ...                 board.credit([mouse])
        >>> rows = bp.evaluate(world="mice", scenario=Supper, grid=4, steps=20, trials=2, jobs=1)
        >>> float(rows.effectiveness.min())
        1.0
    """

    kinds: Sequence[Kind]
    team: str | Collection[str]
    """The kind or kinds that run the BDI cycle. Every other kind with a speed follows `behave`."""
    target: str
    """The kind that the team is after. Effectiveness is the reward for each that has appeared."""

    def interact(self, board: "Board") -> None:
        """Apply the scenario's own rules, after all the commands of a moment have taken effect."""
        raise NotImplementedError

    def behave(self, board: "Board", agent: "Agent") -> Command | None:
        """The next command of an agent outside the team. By default, a random move.

        It must leave the board as it is, since others choose at the same moment.
        """
        return Command(FOUR_MOVES[int(4 * board.chance(agent))])

    def priority(self, board: "Board", agent: "Agent") -> float:
        """Of agents that want one cell or one load at once, the highest gets it; in a tie, none.

        By default they draw lots.
        """
        return board.chance(agent, draw=-1)

    def goals(self, beliefs: "MiceBeliefs") -> Iterable[Goal]:
        """What a member of the team could do now. By default, step onto any target."""
        return map(Goal, beliefs.known(self.target))
