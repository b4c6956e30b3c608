"""An act/deliberate policy for a grid, over distances, ages and how a hole lies to the route.

docs/reference/policy-file.md gives the look-up step by step.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Never, Self, cast

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.policies.base import META_ACTIONS, Description, Policy
from bdi_pomdp.policies.features import GridCell
from bdi_pomdp.policies.file import Arrays, Header
from bdi_pomdp.policies.pace import Arrivals, PaceEstimator

Position = tuple[int, int]

# How the closest hole lies to the route: on it, or off it by a small, middling or large detour.
ON_ROUTE, DETOURS = 0, 3
MAX_GRID = 1000
_MISSING = cast(Position, ...)


class Layer(NamedTuple):
    """The bins of the table for one dynamism."""

    dynamism: int
    rings: int
    """Distances fall in rings 1 to `rings`. Ring 0 is no plan, and `rings` + 1 no hole."""
    ring_width: float
    ages: int
    """Ages fall in bins 0 to `ages` − 1. The next bin is an intended hole that is gone."""
    age_width: float
    usual_age: int
    """The bin of an intended hole whose age is not given."""
    look_interval: int

    @property
    def shape(self) -> tuple[int, int, int, int, int]:
        """The intention's ring, the closest hole's ring, its detour, and their two ages."""
        return self.rings + 1, self.rings + 2, DETOURS + 1, self.ages + 1, self.ages

    def ring_of(self, distances: NDArray[np.int64]) -> NDArray[np.int64]:
        nearest = (distances / self.ring_width + 0.5).astype(np.int64)
        return np.clip(nearest, distances > 0, self.rings)


class AgeTable(Policy):
    """The policy of Tileworld's `age-aware` and `adaptive` models, for a grid of any size.

    Attributes:
        grid: the side of the square.
        dynamisms: the paces that it holds a table for. Only `adaptive` has more than one.

    Example:
        >>> import bdi_pomdp as bp
        >>> policy = bp.compile(model="age-aware", grid=8, dynamism=80, planning_cost=2)
        >>> policy.kind, policy.grid, policy.dynamisms
        ('age-table', 8, (80,))
    """

    kind = "age-table"
    reconsiders = True
    features = ("closest", "agent", "intention", "closest_age", "intention_age")

    def __init__(
        self,
        grid: int,
        arrivals: Arrivals,
        layers: Sequence[Layer],
        entries: NDArray[np.uint8],
        made_by: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(META_ACTIONS, made_by)
        self.grid, self.arrivals, self.layers = grid, arrivals, tuple(layers)
        self.dynamisms = tuple(layer.dynamism for layer in layers)
        _validate(grid, arrivals, self.layers)
        *self.offsets, self.size = accumulate((math.prod(x.shape) for x in layers), initial=0)
        if entries.shape != ((self.size + 7) // 8,) or entries.dtype != np.uint8:
            raise InputError(f"its entries do not fit its {self.size:,} states")
        # An estimate takes the table whose dynamism is nearest by ratio.
        self.edges = [math.sqrt(low * high) for low, high in pairwise(self.dynamisms)]
        self._bits = entries.tobytes()
        # One look-up both checks a coordinate and makes a Python integer of it.
        self._coordinates = {number: number for number in range(grid)}
        self._lookups = [
            (offset, x.ring_of(np.arange(grid)).tolist(), x.rings, x.ages, x.age_width, x.usual_age)
            for offset, x in zip(self.offsets, layers, strict=True)
        ]

    @property
    def entries(self) -> NDArray[np.uint8]:
        """One bit a state, lowest bit first: 1 to deliberate."""
        return np.frombuffer(self._bits, np.uint8)

    def reconsider(
        self,
        *,
        closest: Position | None = _MISSING,
        agent: Position = _MISSING,
        intention: Position | None = _MISSING,
        closest_age: float | None = None,
        intention_age: float | None = None,
        dynamism: float | None = None,
        **keywords: Never,
    ) -> bool:
        """Whether to deliberate. False with no plan means that it is best to wait.

        Args:
            closest: the closest hole's cell, or None. The intended hole wins a tie.
            agent: the agent's cell.
            intention: the cell that the plan leads to, or None if the plan has run out.
            closest_age: ticks since that hole appeared. Without it, the hole counts as new.
            intention_age: the same for the intended hole, and `math.inf` if it is gone. Without
                it, the hole counts as gone only if `closest` is no closer.
            dynamism: for an `adaptive` policy, the estimate of a `pace_estimator`.

        Returns:
            True to deliberate, and False to act.

        Example:
            >>> import bdi_pomdp as bp
            >>> policy = bp.compile(model="age-aware", grid=8, dynamism=80, planning_cost=2)
            >>> state = dict(closest=(5, 5), agent=(0, 0), intention=None)
            >>> [policy.reconsider(**state, closest_age=age) for age in (0, 700)]
            [True, False]
        """
        # This is one flat function because each call of another would add a tenth to its time.
        if keywords:
            raise InputError(unknown("feature", min(keywords), [*self.features, "dynamism"]))
        layer = 0 if dynamism is None and not self.edges else self._layer(dynamism)
        offset, ring_of, rings, ages, age_width, goal_bin = self._lookups[layer]
        whole = self._coordinates
        try:
            x, y = agent
            x, y = whole[x], whole[y]
            goal_x = goal_y = hole_bin = 0
            if intention is not None:
                goal_x, goal_y = intention
                goal_x, goal_y = whole[goal_x] - x, whole[goal_y] - y
            if closest_age is not None:
                if not closest_age >= 0:
                    raise ValueError
                place = closest_age / age_width + 0.5
                hole_bin = int(place) if place < ages else ages - 1
            if intention_age is not None:
                if not intention_age >= 0:
                    raise ValueError
                place = intention_age / age_width + 0.5
                goal_bin = int(place) if place < ages else ages - (place < math.inf)
            if closest is None:
                return intention is not None
            hole_x, hole_y = closest
            hole_x, hole_y = whole[hole_x] - x, whole[hole_y] - y
        except (KeyError, TypeError, ValueError, OverflowError):
            cells = {"closest": closest, "agent": agent, "intention": intention}
            raise self._fault(cells, closest_age, intention_age) from None

        if goal_x < 0:
            goal_x, hole_x = -goal_x, -hole_x
        if goal_y < 0:
            goal_y, hole_y = -goal_y, -hole_y
        if goal_x < goal_y:
            goal_x, goal_y, hole_x, hole_y = goal_y, goal_x, hole_y, hole_x
        # The route now runs along x and then diagonally, and goal_x is the goal's distance.
        across, down = abs(hole_x), abs(hole_y)
        near = across if across > down else down
        across, down = abs(goal_x - hole_x), abs(goal_y - hole_y)
        apart = across if across > down else down
        if 0 <= hole_x <= goal_x and hole_y == (goal_y - across if goal_y > across else 0):
            return False
        goal_ring, hole_ring = ring_of[goal_x], ring_of[near]
        if near < goal_x:
            detour = 1 + DETOURS * (apart - goal_x + near) // (2 * near + 1)
            if hole_ring == goal_ring > 1 and goal_bin < ages:
                hole_ring -= 1
        elif goal_x and intention_age is not None and goal_bin < ages:
            return False
        else:
            detour, goal_bin = 1 + DETOURS * (apart + goal_x - near) // (2 * goal_x + 1), ages
        number = (goal_ring * (rings + 2) + hole_ring) * (DETOURS + 1) + detour
        number = offset + (number * (ages + 1) + goal_bin) * ages + hole_bin
        return self._bits[number >> 3] >> (number & 7) & 1 == 1

    def action(self, /, **state: object) -> str:
        """The answer of `reconsider` as an action's name.

        Args:
            state: the arguments of `reconsider`.

        Returns:
            "act" or "deliberate".

        Example:
            >>> import bdi_pomdp as bp
            >>> policy = bp.compile(model="age-aware", grid=3)
            >>> policy.action(closest=(2, 2), agent=(0, 0), intention=None)
            'deliberate'
        """
        return self.actions[self.reconsider(**state)]  # type: ignore[arg-type]

    def should_look(self, moves_left: int, dynamism: float | None = None) -> bool:
        """Whether a look is worth its cost. An agent that does not look carries on with its plan.

        Args:
            moves_left: in the plan.
            dynamism: as for `reconsider`.

        Returns:
            Always True if the policy was made with no sensing cost.

        Example:
            >>> import bdi_pomdp as bp
            >>> policy = bp.compile(model="age-aware", grid=4, sensing_cost=2)
            >>> policy.should_look(1), policy.should_look(0)
            (False, True)
        """
        if not (hasattr(moves_left, "__index__") and moves_left >= 0):
            raise InputError(f"moves_left must be a whole number, 0 or more, not {moves_left!r}")
        return bool(moves_left % self.layers[self._layer(dynamism)].look_interval == 0)

    def pace_estimator(self) -> PaceEstimator:
        """A new estimate of the world's dynamism, for one agent to keep.

        Returns:
            An estimator whose first guess is the middle of `dynamisms`.

        Example:
            >>> import bdi_pomdp as bp
            >>> policy = bp.compile(model="adaptive", grid=3, dynamism_range="40-90")
            >>> policy.pace_estimator().dynamism
            60.0
        """
        return PaceEstimator(self.dynamisms, self.arrivals)

    def _layer(self, dynamism: float | None) -> int:
        if dynamism is None:
            if self.edges:
                raise InputError(
                    "an adaptive policy needs dynamism=, such as that of its pace_estimator()"
                )
            return 0
        if not _at_least_zero(dynamism):
            raise InputError(f"dynamism must be a number, 0 or more, not {dynamism!r}")
        return bisect_right(self.edges, dynamism)

    def _fault(self, cells: Mapping[str, object], *ages: object) -> InputError:
        for name, cell in cells.items():
            if cell is _MISSING:
                return InputError(f"no value for {name!r}; this policy needs {', '.join(cells)}")
            GridCell(name, self.grid, optional=name != "agent").index(cell)
        name, age = "intention_age", ages[1]
        if not (ages[0] is None or _at_least_zero(ages[0])):
            name, age = "closest_age", ages[0]
        return InputError(f"{name} must be a number of ticks, 0 or more, not {age!r:.40}")

    def describe(self) -> Description:
        paces = ", ".join(map(str, self.dynamisms))
        line = (
            f"An act/deliberate table for the {self.grid}×{self.grid} Tileworld at dynamism "
            f"{paces}, over the distances and ages of the closest hole and the intended one."
        )
        facts = {"grid": self.grid, "states": self.size, "dynamisms": list(self.dynamisms)}
        return Description([line], facts)

    def measure(self) -> tuple[int, str]:
        return self.size, "states"

    def _exported(self) -> tuple[Header, Arrays]:
        # Unlike a plain table's, these bits stay packed: there are millions of them.
        return self._pack()

    def _exported_size(self) -> int:
        return len(self._bits)

    def _pack(self) -> tuple[Header, Arrays]:
        layers = [layer._asdict() for layer in self.layers]
        header = {"grid": self.grid, "arrivals": self.arrivals._asdict(), "layers": layers}
        return header, {"entries": self.entries}

    @classmethod
    def _unpack(cls, header: Header, arrays: Arrays) -> Self:
        layers = [Layer(**fields) for fields in header["layers"]]
        grid, arrivals = header["grid"], Arrivals(**header["arrivals"])
        return cls(grid, arrivals, layers, arrays["entries"], header["made_by"])

    def __repr__(self) -> str:
        return f"<AgeTable for grid {self.grid}: {self.size:,} states>"


def _at_least_zero(value: object) -> bool:
    try:
        return bool(value / 1.0 >= 0)  # type: ignore[operator]
    except (TypeError, ValueError, OverflowError):
        return False


def _validate(grid: int, arrivals: Arrivals, layers: Sequence[Layer]) -> None:
    """The compiled engine indexes by these numbers unchecked."""
    chances = all(0 < number < math.inf for number in arrivals) and arrivals.change < 1
    if not (type(grid) is int and 2 <= grid <= MAX_GRID and chances and layers):
        raise InputError("its grid, arrivals or layers are out of range")
    for layer in layers:
        counts = layer.dynamism, layer.rings, layer.ages, layer.look_interval, layer.usual_age + 1
        whole = all(type(count) is int and 0 < count < 2**31 for count in counts)
        widths = layer.ring_width >= 1 and 0 < layer.age_width < math.inf
        if not (whole and widths and layer.usual_age < layer.ages):
            raise InputError(f"its layer for dynamism {layer.dynamism} is out of range")
    if any(low.dynamism >= high.dynamism for low, high in pairwise(layers)):
        raise InputError("its layers are not in order of dynamism")
