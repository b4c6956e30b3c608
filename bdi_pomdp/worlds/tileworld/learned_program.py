"""`Follower` and `explore` over Tileworld's features, as a program for the compiled engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.agents import learned
from bdi_pomdp.agents.learned import BASELINE, CUT, HAS_PLAN, MOVES, Follower, Trace
from bdi_pomdp.policies.features import Binned
from bdi_pomdp.worlds.tileworld import engine, features
from bdi_pomdp.worlds.tileworld.engine import AGE, NOWHERE, Program, View, cell_of, closest, inlined
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NAMES = (HAS_PLAN, MOVES, *features.NAMES, BASELINE)
_MULTIPLIER, _INCREMENT = np.uint64(learned.MULTIPLIER), np.uint64(learned.INCREMENT)


class LearnedProgram(NamedTuple):
    """With `chances` it explores and fills the trace. Without, it obeys `entries`.

    `edges` has a row for each of NAMES, padded with NaN; a feature that the table lacks has none.
    """

    baseline: Program
    edges: NDArray[np.float64]
    strides: NDArray[np.int64]
    entries: NDArray[np.uint8]
    chances: NDArray[np.float64]
    trace: Trace
    rows: NDArray[np.int64]
    draw: NDArray[np.uint64]

    def start(self, seed: np.uint64) -> None:
        self.draw[0] = seed * _INCREMENT

    def should_look(self, view: View) -> bool:
        return engine._should_look(self.baseline, view)

    def reconsider(self, view: View) -> bool:
        goal = view.goal if view.remaining else NOWHERE
        other = closest(view)
        if other == goal:
            other = NOWHERE
        state = (
            _offset(self, 0, view.remaining)
            + _offset(self, 1, view.moves)
            + _offset(self, 2, _distance(view, goal))
            + _offset(self, 3, _age(view, goal))
            + _offset(self, 4, _distance(view, other))
            + _offset(self, 5, _age(view, other))
            + _offset(self, 6, engine._reconsider(self.baseline, view))
        )
        if not len(self.chances):
            return self.entries[state >> 3] >> (state & 7) & 1 == 1
        self.draw[0] = self.draw[0] * _MULTIPLIER + _INCREMENT
        deliberate = np.int64(self.draw[0] >> np.uint64(11)) * 2.0**-53 < self.chances[state]
        _record(self, 2 * state + deliberate, view)
        return deliberate

    def finish(self, view: View) -> None:
        if len(self.chances):
            _record(self, CUT, view)


@inlined
def _offset(program: LearnedProgram, feature: int, value: float) -> int:
    index = 0
    while program.edges[feature, index] <= value:
        index += 1
    return index * program.strides[feature]


@inlined
def _distance(view: View, cell: Cell) -> float:
    return np.inf if cell == NOWHERE else distance(view.agent, cell)


@inlined
def _age(view: View, cell: Cell) -> float:
    age = np.inf
    for row in range(view.reported):
        if cell_of(view.reports, row) == cell:
            age = view.reports[row, AGE]
    return age


@inlined
def _record(program: LearnedProgram, pair: int, view: View) -> None:
    row, trace = program.rows[0], program.trace
    trace.pairs[row], trace.rewards[row], trace.times[row] = pair, view.filled, view.time
    program.rows[0] = row + 1


def build(follower: Follower, baseline: Program) -> LearnedProgram | None:
    """The program, or None if the follower's features are not Tileworld's own."""
    space = follower.table.space
    if follower.features is not features.features or not set(space.names) <= set(NAMES):
        return None
    edges = np.full((len(NAMES), max(space.shape, default=1)), np.nan)
    strides, stride = np.zeros(len(NAMES), np.int64), space.size
    for feature in space.features:
        row = NAMES.index(feature.name)
        strides[row] = stride = stride // feature.size
        if feature.name in (HAS_PLAN, BASELINE):
            if getattr(feature, "values", None) != (False, True):
                return None
            edges[row, 0] = 1
        elif isinstance(feature, Binned):
            edges[row, : len(feature.edges)] = feature.edges
        else:
            return None
    memory = np.zeros(1, np.int64), np.zeros(1, np.uint64)
    entries = follower.table.entries.copy()
    return LearnedProgram(baseline, edges, strides, entries, np.empty(0), _trace(0), *memory)


def explore(
    settings: TileworldSettings, program: LearnedProgram, chances: ArrayLike, seeds: Sequence[int]
) -> Trace:
    # Every decision takes a step or more, and each trial adds a row for its end.
    trace = _trace(len(seeds) * (settings.ticks // settings.dynamism + 2))
    engine.run(settings, program._replace(chances=np.array(chances, float), trace=trace), seeds)
    rows = program.rows[0]
    return Trace(trace.pairs[:rows], trace.rewards[:rows] * settings.score, trace.times[:rows])


def _trace(rows: int) -> Trace:
    return Trace(np.empty(rows, np.int32), np.empty(rows), np.empty(rows))
