"""How a world describes what a replay shows. A world's optional method `scene()` returns a `Scene`.

x grows to the right and y downwards. A marker is one unit wide, so make the unit about a cell.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from bdi_pomdp.agents.protocols import Beliefs, Intention

Point = tuple[float, float]

# A marker is drawn at each of a shape's points, and a line through them all.
MARKERS = ("obstacle", "target", "item", "belief", "hazard", "other", "goal", "teammate", "agent")
LINES = ("grid", "road", "slow", "closed", "sight", "link", "plan")
# Ground fills the unit square around each point, beneath all else.
GROUNDS = ("grass", "brush", "forest", "water", "pavement", "burnt", "cleared", "fire")
# For streets whose unit is a lane's width. The first two are markers, and the rest lines.
STREETS = ("junction", "pedestrian", "lane", "marking", "centre", "crossing", "building", "car")
SIGNALS = ("red", "amber", "green")
ROLES = MARKERS + LINES + GROUNDS + STREETS + SIGNALS


class Shape(NamedTuple):
    """Something to draw. Its role fixes its look, the same in every world."""

    role: str
    """One of `ROLES`."""
    points: Sequence[Point]
    label: str = ""
    """A few characters, written on a marker."""


class Scene(Protocol):
    """A view of one world, which it reads and never changes. It is made after `reset`.

    Two attributes are optional. `legend` maps roles to the world's words, as {"target": "hole"}.
    `divisible_waits = True` promises that `wait(2)` is `wait(1)` twice, so that a replay may show
    the world moving on during a deliberation. In a shared world it promises that of `advance`.

    A lone agent's world with long actions may have `during_actions(take_frame)`. It is given a
    function, which the world then calls whenever it wants a frame within an action or a wait.

    A shared world's `frame` is given the first member's mind, and draws what is common to all. Its
    optional `member_frame(member, beliefs, intention)` draws one member, with its goal and plan.
    """

    def backdrop(self) -> Iterable[Shape]:
        """What never changes in a trial. The picture is cut to fit it."""

    def frame(self, beliefs: Beliefs, intention: Intention) -> Iterable[Shape]:
        """All else as it is now, with the goal and the plan. Beliefs are None before a look."""


def grid_lines(width: int, height: int) -> list[Shape]:
    """The backdrop of a board whose cells are centred on whole numbers from 0."""
    right, bottom = width - 0.5, height - 0.5
    return [
        *(Shape("grid", [(x - 0.5, -0.5), (x - 0.5, bottom)]) for x in range(width + 1)),
        *(Shape("grid", [(-0.5, y - 0.5), (right, y - 0.5)]) for y in range(height + 1)),
    ]


def trace(start: Point, moves: Iterable[Point]) -> list[Point]:
    """The corners of the path that moves (dx, dy) make from a start."""
    corners, previous = [start], None
    for move in moves:
        x, y = corners.pop() if move == previous else corners[-1]
        corners.append((x + move[0], y + move[1]))
        previous = move
    return corners
