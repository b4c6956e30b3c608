"""What the agents perceive, believe, intend and do. Cells are numbered as in `Terrain`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from bdi_pomdp.worlds.phoenix.fire import Weather

BOSS = "boss"
# In steps.
REFUELLING, FLAME_LIFE = 3, 6

Orders = tuple[int, ...]
"""The cells that a bulldozer is to cut, in order."""


class Work(NamedTuple):
    """A bulldozer's action. It drives to a neighbouring cell, and cuts or refuels in its own."""

    kind: Literal["drive", "cut", "refuel"]
    cell: int


class Dispatch(NamedTuple):
    """The boss's action: these orders replace all others."""

    orders: Mapping[str, Orders]


MONITOR = "monitor"
"""The boss's other action: a step of listening. It fails once all that was ordered is cut."""


class Report(NamedTuple):
    cell: int
    time: float
    """When the cell was seen to have caught."""


class Status(NamedTuple):
    cell: int
    fuel: float
    """Steps of work."""


class BossPercept(NamedTuple):
    time: float
    weather: Weather
    reports: Sequence[Report]
    """All so far, in the order that they came in. So is `cut`."""
    cut: Sequence[int]
    crew: Mapping[str, Status]
    """The bulldozers that are not lost."""


class BulldozerPercept(NamedTuple):
    time: float
    cell: int
    fuel: float
    orders: Orders
    flames: Sequence[int]
    """In sight."""
    bare: Sequence[int]
    """In sight, and burnt out or cut."""


@dataclass
class BossBeliefs:
    role: ClassVar[str] = "boss"
    time: float
    weather: Weather
    crew: Mapping[str, Status]
    reports: list[Report] = field(default_factory=list)
    burnt: dict[int, float] = field(default_factory=dict)
    cleared: dict[int, float] = field(default_factory=dict)
    held: set[int] = field(default_factory=set)
    """The cells inside finished lines."""
    front: set[int] = field(default_factory=set)
    """The burnt cells that may still spread the fire, and are not held."""

    def is_spent(self, cell: int) -> bool:
        return cell in self.burnt or cell in self.cleared


@dataclass
class BulldozerBeliefs:
    role: ClassVar[str] = "bulldozer"
    time: float
    cell: int
    fuel: float
    orders: Orders
    flames: dict[int, float] = field(default_factory=dict)
    """When each cell that is believed to be in flames was last seen so."""
    spent: set[int] = field(default_factory=set)
    """The cells that it has seen burnt or cut."""


Beliefs = BossBeliefs | BulldozerBeliefs


class Ring(NamedTuple):
    """With water, rock and older lines, the cells of `line` shut in those `inside`."""

    line: list[int]
    inside: set[int]


@dataclass
class Attack:
    """The boss's goal: a ring round each fire, with what it expects of the crew and the fire."""

    weather: Weather
    crew_size: int
    reports_read: int
    fires: int
    orders: dict[str, Orders] = field(default_factory=dict)
    due: dict[int, float] = field(default_factory=dict)
    """When each cell of line should be finished."""
    expected: dict[int, float] = field(default_factory=dict)
    """The earliest that each cell inside a ring should catch."""

    def __str__(self) -> str:
        return f"{len(self.due)} cells of line round {self.fires} fire{'s' * (self.fires != 1)}"


class Task(NamedTuple):
    """A bulldozer's goal: to flee, cut line or refuel, under the orders that it then had."""

    kind: str
    orders: Orders

    def __str__(self) -> str:
        return self.kind
