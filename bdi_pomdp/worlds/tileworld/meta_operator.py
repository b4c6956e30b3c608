"""The Bellman operator of a model over ⟨closest hole, agent, intention⟩, with no matrix.

Values are held as [intention, agent, closest]. A *slice* is one intention's part of them and a
*row* one agent cell's part of a slice. A model says what acting and deliberating are worth along
a row; this module does the rest.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.common.threads import map_threads, thread_count
from bdi_pomdp.models.operator import Choices, Residual, Values
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.tileworld.abstraction import state_space
from bdi_pomdp.worlds.tileworld.grid_tables import grid_tables

Result = TypeVar("Result")

# The least and the greatest change in value, and the number of choices that changed.
Changes = tuple[float, float, int]

# How a pass picks each state's action.
BEST, FOLLOW, IMPROVE = range(3)
# Below this many states, starting threads costs more than it saves.
_THREADED_STATES = 500_000


class Pass(NamedTuple):
    """One pass over the states. `out` or `choices` is empty where it is not wanted."""

    values: Values
    out: Values
    choices: NDArray[np.uint8]
    mode: int
    margin: float
    in_place: bool


class MetaOperator(ABC):
    """Action 0 is to act and action 1 to deliberate.

    Slices do not read each other during a pass, so any number of threads gives the same result.
    """

    discounts: tuple[float, float]
    largest_value: float

    def __init__(self, grid: int, symmetric: bool, threads: int | None) -> None:
        self.space = state_space(grid, symmetric)
        self.size = self.space.size
        self.tables = grid_tables(grid, symmetric)
        self._threads = min(thread_count(threads), 1 + self.size // _THREADED_STATES)
        self._policy: Choices | None = None

    @abstractmethod
    def _prepare(self, work: Pass) -> Callable[[int], Changes]:
        """Gather what slices need of each other; return the function that does one slice."""

    def tabulate(self, choices: Choices) -> Table:
        return Table.from_choices(self.space, META_ACTIONS, choices)

    def lower_bound(self) -> Values:
        return np.zeros(self.size)

    def sweep(self, values: Values) -> float:
        low, high, _ = self._run(values, values, None, 0.0)
        return max(-low, high)

    def backup(
        self, values: Values, out: Values | None = None, policy: Choices | None = None
    ) -> Residual:
        return self._run(values, out, policy, 2 * self.rounding(values))

    def greedy(self, values: Values, margin: float) -> Choices:
        policy = np.zeros(self.size, np.uint8)
        self._run(values, None, policy, margin)
        return policy

    def fixed(self, policy: Choices) -> Self:
        following = copy.copy(self)
        following._policy = policy
        return following

    def rounding(self, values: Values) -> float:
        # A backup adds at most two terms for each cell, and none is far above `largest_value`.
        return float(8 * self.tables.grid**2 * np.finfo(float).eps * self.largest_value)

    def _each_slice(self, function: Callable[[int], Result]) -> list[Result]:
        return map_threads(function, range(self.space.shape[0]), self._threads)

    def _run(
        self, values: Values, out: Values | None, policy: Choices | None, margin: float
    ) -> Residual:
        mode = BEST if policy is None else IMPROVE
        if self._policy is not None:
            mode, policy = FOLLOW, self._policy
        arrays = (values, np.float64), (out, np.float64), (policy, np.uint8)
        old, new, choices = (self._shaped(array, dtype) for array, dtype in arrays)
        work = Pass(old, new, choices, mode, float(margin), out is values)
        lows, highs, changed = zip(*self._each_slice(self._prepare(work)), strict=True)
        return Residual(min(lows), max(highs), sum(changed))

    def _shaped(self, array: NDArray | None, dtype: type) -> NDArray:
        if array is None:
            return np.empty((0, 0, 0), dtype)
        if array.shape != (self.size,) or array.dtype != dtype or not array.flags.c_contiguous:
            raise InputError(f"expected {self.size:,} contiguous values of type {dtype.__name__}")
        return array.reshape(self.space.shape)


@kernel()
def maximise_row(work: Pass, part: int, agent: int, act: Values, deliberate: Values) -> Changes:
    """Choose between the two actions along a row, overwriting `act` with the new values."""
    changed = 0
    if work.mode == IMPROVE:
        choices = work.choices[part, agent]
        for closest in range(len(act)):
            gain = deliberate[closest] - act[closest]
            switch = (-gain if choices[closest] else gain) > work.margin
            choices[closest] ^= switch
            changed += switch
    if work.mode == FOLLOW:
        choices = work.choices[part, agent]
        for closest in range(len(act)):
            act[closest] = deliberate[closest] if choices[closest] else act[closest]
    else:
        for closest in range(len(act)):
            act[closest] = max(act[closest], deliberate[closest])

    old = work.values[part, agent]
    low, high = np.inf, -np.inf
    for closest in range(len(act)):
        change = act[closest] - old[closest]
        low, high = min(low, change), max(high, change)
    if work.out.size:
        new = work.out[part, agent]
        for closest in range(len(act)):
            new[closest] = act[closest]
    return low, high, changed
