"""`Follower` and `explore` over Tileworld's features, as a program for the compiled engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents import learned
from bdi_pomdp.agents.learned import CUT, ChanceTree, Explorer, Follower, Trace
from bdi_pomdp.policies.base import BASELINE, HAS_PLAN, MOVES
from bdi_pomdp.policies.features import Binned
from bdi_pomdp.worlds.tileworld import engine, features
from bdi_pomdp.worlds.tileworld.engine import NOWHERE, Program, View, closest, inlined
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

NAMES = (HAS_PLAN, MOVES, *features.NAMES, BASELINE)
_FLAGS = (HAS_PLAN, BASELINE)
_MULTIPLIER, _INCREMENT = np.uint64(learned.MULTIPLIER), np.uint64(learned.INCREMENT)


# The columns of a tree's node, whose feature is −1 in a leaf, and of a decision, after NAMES.
_FEATURE, _NUMBER, _THEN, _ELSE = range(4)
_CHOICE, _CHANCE, _FILLED, _TIME = range(len(NAMES), len(NAMES) + 4)


class LearnedProgram(NamedTuple):
    """With `nodes` it explores by that tree. Without, it obeys a table's `entries`.

    `edges` has a row for each of NAMES, padded with NaN; a feature that the table lacks has none.
    An explorer counts each trial's decisions and firings in `counts`. `rows` gets one row for each
    decision and each trial's end, or has room for only the present one.
    """

    baseline: Program
    edges: NDArray[np.float64]
    strides: NDArray[np.int64]
    entries: NDArray[np.uint8]
    nodes: NDArray[np.float64]
    rows: NDArray[np.float64]
    counts: NDArray[np.int64]
    place: NDArray[np.int64]
    """The present row and trial."""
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
        rows, row = self.rows, self.place[0]
        rows[row, 0], rows[row, 1] = view.remaining > 0, view.moves
        rows[row, 2], rows[row, 3] = _distance(view, goal), engine.age_at(view, goal)
        rows[row, 4], rows[row, 5] = _distance(view, other), engine.age_at(view, other)
        rows[row, 6] = engine._reconsider(self.baseline, view)
        if len(self.nodes):
            return _explore(self, view)
        state = 0
        for feature in range(len(NAMES)):
            state += _offset(self, feature, rows[row, feature])
        return self.entries[state >> 3] >> (state & 7) & 1 == 1

    def finish(self, view: View) -> None:
        _record(self, view)
        self.place[1] += 1


@inlined
def _explore(program: LearnedProgram, view: View) -> bool:
    nodes, rows, row, node = program.nodes, program.rows, program.place[0], 0
    while nodes[node, _FEATURE] >= 0:
        below = rows[row, int(nodes[node, _FEATURE])] < nodes[node, _NUMBER]
        node = int(nodes[node, _THEN if below else _ELSE])
    program.draw[0] = program.draw[0] * _MULTIPLIER + _INCREMENT
    deliberate = np.int64(program.draw[0] >> np.uint64(11)) * 2.0**-53 < nodes[node, _NUMBER]
    rows[row, _CHOICE], rows[row, _CHANCE] = deliberate, nodes[node, _NUMBER]
    program.counts[program.place[1], 0] += 1
    program.counts[program.place[1], 1] += deliberate & (view.remaining > 0)
    _record(program, view)
    return deliberate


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
def _record(program: LearnedProgram, view: View) -> None:
    row = program.place[0]
    program.rows[row, _FILLED], program.rows[row, _TIME] = view.filled, view.time
    program.place[0] = row + (len(program.rows) > 1)


def build(strategy: Follower | Explorer, baseline: Program) -> LearnedProgram | None:
    """The program, or None if the strategy's features are not Tileworld's own."""
    if strategy.features is not features.features:
        return None
    program = LearnedProgram(
        baseline,
        edges=np.empty((0, 0)),
        strides=np.zeros(len(NAMES), np.int64),
        entries=np.empty(0, np.uint8),
        nodes=np.empty((0, 4)),
        rows=np.zeros((1, _TIME + 1)),
        counts=np.zeros((0, 2), np.int64),
        place=np.zeros(2, np.int64),
        draw=np.zeros(1, np.uint64),
    )
    if isinstance(strategy, Explorer):
        return program._replace(nodes=np.array(_nodes(strategy.tree, 0), float))
    space = strategy.table.space
    if not set(space.names) <= set(NAMES):
        return None
    edges, stride = np.full((len(NAMES), max(space.shape, default=1)), np.nan), space.size
    for feature in space.features:
        row = NAMES.index(feature.name)
        program.strides[row] = stride = stride // feature.size
        if feature.name in _FLAGS:
            if getattr(feature, "values", None) != (False, True):
                return None
            edges[row, 0] = 1
        elif isinstance(feature, Binned):
            edges[row, : len(feature.edges)] = feature.edges
        else:
            return None
    return program._replace(edges=edges, entries=strategy.table.entries.copy())


def _nodes(tree: ChanceTree, first: int) -> list[tuple[float, ...]]:
    """The tree's nodes, root first, numbered from `first`."""
    if not isinstance(tree, dict):
        return [(-1, tree, 0, 0)]
    # A flag is true where it is not below 1.
    sides = ("else", "then") if tree.get("is") else ("then", "else")
    below = _nodes(tree[sides[0]], first + 1)
    above = _nodes(tree[sides[1]], after := first + 1 + len(below))
    return [(NAMES.index(tree["feature"]), tree.get("below", 1), first + 1, after), *below, *above]


def explore(
    settings: TileworldSettings,
    program: LearnedProgram,
    seeds: Sequence[int],
    cap: int,
    record: bool,
) -> Trace | None:
    """None if a trial might pass the cap, since the engine cannot stop one."""
    # Every decision takes a step or more.
    if (steps := settings.most_steps) > cap:
        return None
    rows = np.zeros((1 + record * len(seeds) * (steps + 1), _TIME + 1))
    program = program._replace(rows=rows, counts=np.zeros((len(seeds), 2), np.int64))
    scores = engine.run(settings, program, seeds)["effectiveness"]
    lengths, firings = program.counts.T
    decided = np.delete(np.arange(program.place[0]), np.cumsum(lengths + 1) - 1 if record else [])
    now, then = rows[decided].T, rows[decided + 1].T
    return Trace(
        scores,
        lengths,
        firings,
        np.full(len(seeds), CUT, np.int8),
        {name: now[at] > 0 if name in _FLAGS else now[at].copy() for at, name in enumerate(NAMES)},
        now[_CHOICE] > 0,
        now[_CHANCE].copy(),
        (then[_FILLED] - now[_FILLED]) * settings.score,
        then[_TIME] - now[_TIME],
        lengths if record else lengths[:0],
    )
