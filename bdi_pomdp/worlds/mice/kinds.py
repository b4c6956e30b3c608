"""What agents are, what they can do, and what they learn by looking."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import NamedTuple

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.worlds.grid import Cell

MAX_AGENTS = 10**6
MAX_SPEED = 16
MAX_SIGHT = 100
MAX_STEPS = 10**6

STILL = (0, 0)
ROLES = "obstacle", "target", "item", "hazard", "other"


@dataclass(frozen=True)
class Kind:
    """A kind of agent. Walls, tiles and holes are agents too.

    Args:
        name: its agents are called `name_0`, `name_1` and so on.
        count: how many there are at the start.
        cells: where the first of them start. The rest start on random empty cells.
        speed: commands in a step. With 0 it never acts, but it may be carried.
        life: the least and the most steps that one stays. When they are over it leaves, and the
            next appears on a random empty cell. By default it stays for good.
        sight: how far it senses, in cells across or down.
        senses: the kinds that it senses. By default, all.
        blocks: the kinds that cannot share a cell with it. Either kind may name the other.
        opaque: whether it blocks sight.
        fixed: whether it is part of the map: it never moves or leaves, and all know where it is.
        carries: the kinds that it can link to.
        message_range: how far its messages go, in cells across or down.
        message_delay: the steps that they take to arrive.
        role: how `watch` draws it: obstacle, target, item, hazard or other.

    Example:
        >>> from bdi_pomdp.worlds.mice import Kind
        >>> Kind("cat", 2, speed=0.5, blocks=["cat", "wall"]).blocks
        ('cat', 'wall')
    """

    name: str
    count: int = 1
    _: KW_ONLY
    cells: Collection[Cell] = ()
    speed: float = 0
    life: tuple[int, int] | None = None
    sight: int = 0
    senses: Collection[str] | None = None
    blocks: Collection[str] = ()
    opaque: bool = False
    fixed: bool = False
    carries: Collection[str] = ()
    message_range: int = 0
    message_delay: float = 1
    role: str = "other"

    def __post_init__(self) -> None:
        for field in ("senses", "blocks", "carries"):
            if (given := getattr(self, field)) is not None or field != "senses":
                object.__setattr__(self, field, as_names(given or ()))
        try:
            self._check()
        except InputError as error:
            raise error.within(f"the kind {self.name!r}") from None
        object.__setattr__(self, "cells", tuple((int(x), int(y)) for x, y in self.cells))

    def _check(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise InputError("its name should be a word")
        _require_number("count", self.count, Integral, MAX_AGENTS)
        _require_number("speed", self.speed, Real, MAX_SPEED)
        _require_number("sight", self.sight, Integral, MAX_SIGHT)
        _require_number("message_range", self.message_range, Integral, MAX_STEPS)
        _require_number("message_delay", self.message_delay, Real, MAX_STEPS)
        life = self.life
        if life is not None and not (_is_pair(life) and 1 <= life[0] <= life[1]):
            raise InputError(f"life should be steps from low to high, as (60, 240), not {life!r}")
        for cell in self.cells:
            if not _is_pair(cell):
                raise InputError(f"cells should list pairs of whole numbers, not {cell!r}")
        if len(self.cells) > self.count:
            raise InputError(f"it has {len(self.cells)} cells, but its count is {self.count}")
        if self.fixed and (self.speed or life):
            raise InputError("it is fixed, so it can have no speed and no life")
        if self.role not in ROLES:
            raise InputError(unknown("role", self.role, ROLES))


def as_names(given: Collection[str]) -> tuple[str, ...]:
    """Some names, of which one may be given bare."""
    return (given,) if isinstance(given, str) else tuple(given)


def _require_number(name: str, value: float, sort: type, most: int) -> None:
    if not (isinstance(value, sort) and 0 <= value <= most):
        wanted = "a whole number" if sort is Integral else "a number"
        raise InputError(f"{name} should be {wanted} from 0 to {most:,}, not {value!r}")


def _is_pair(value: object) -> bool:
    listed = value if isinstance(value, tuple | list) else ()
    return len(listed) == 2 and all(isinstance(each, Integral) for each in listed)


class Command(NamedTuple):
    """What an agent does in one turn. It may do several things at once; with none, it stays.

    Args:
        move: (dx, dy) to one of the four cells beside it. What it carries moves along.
        link: the name of an agent on or beside its cell, which it then carries.
        unlink: the name of an agent that it carries, or that carries it.
        send: a message for every agent in range.

    Example:
        >>> from bdi_pomdp.worlds.mice import Command
        >>> Command((1, 0), send="follow me").move
        (1, 0)
    """

    move: Cell = STILL
    link: str | None = None
    unlink: str | None = None
    send: object = None


class Sighting(NamedTuple):
    """An agent as it was at some time."""

    name: str
    kind: str
    cell: Cell
    carrier: str | None
    time: float


class Message(NamedTuple):
    sender: str
    content: object


class Percept(NamedTuple):
    me: Sighting
    load: list[Sighting]
    """What it carries, and what those carry."""
    seen: list[Sighting]
    """The others that it senses, by name. The fixed ones are not listed."""
    messages: list[Message]
    """Those that have arrived since the last look."""
