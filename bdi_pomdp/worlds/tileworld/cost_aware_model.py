"""The cost-aware meta-level model: holes come and go, moves slip, and planning takes time.

It is semi-Markov, and the reward is the holes filled. Acting is one move along the route.
Deliberating adopts the closest hole c and makes the first move toward it, `planning_cost` steps
later. With no plan and a hole in sight, the agent must deliberate; with none in sight it drops
its intention and waits, which takes one step.

After the move, to a cell from which c is k away and the intention i is D away:

1. If c was closer than i and no longer is, i becomes the closest, if it is still there.
2. A new hole may appear closer than that one, and take its place.
3. Otherwise it may vanish, or be filled if k = 0. The next closest is then i, if k < D and i is
   still there, or else one of the holes that the state does not name. Those are a uniform
   Poisson background from ring k outward.

New and background holes are uniform on each ring of equal distance, so the value after steps 2
and 3 is

    W(c) = base(k) + keep(k)·V(c),

where base is a running sum over the rings' values. A backup costs a few operations a state.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.worlds.tileworld.cost_aware_dynamics import (
    INTENDED,
    NEW,
    OLD,
    Dynamics,
    dynamics_for,
)
from bdi_pomdp.worlds.tileworld.grid_tables import STAY, GridTables
from bdi_pomdp.worlds.tileworld.meta_operator import Changes, MetaOperator, Pass, maximise_row
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings


class Expectations(NamedTuple):
    """Expected values over what the world does next, which a pass computes once for each row."""

    bases: Values
    """[slice, cell, k]: base(k) after one step."""
    intended: Values
    """[slice, cell, age]: W(i) after adopting an OLD or NEW hole, or after a step (INTENDED)."""
    adopting: Values
    """[agent, age, closest]: the value of deliberating, before any regret."""


Model = tuple[GridTables, Dynamics, Expectations]


class CostAwareModel(MetaOperator):
    def __init__(
        self,
        settings: TileworldSettings,
        discount: float,
        symmetric: bool = True,
        threads: int | None = None,
    ) -> None:
        super().__init__(settings.grid, symmetric, threads)
        self.discount = discount
        self.dynamics = dynamics = dynamics_for(settings, discount)
        self.discounts = dynamics.deliberation.discount, dynamics.step.discount
        self.largest_value = (1 + dynamics.regret.max()) / (1 - dynamics.step.discount)
        parts, cells, _ = self.space.shape
        shapes = (parts, cells, settings.grid + 1), (parts, cells, 3), (cells, 2, cells + 1)
        self._model = self.tables, dynamics, Expectations(*map(np.empty, shapes))

    def _prepare(self, work: Pass) -> Callable[[int], Changes]:
        self._each_slice(lambda part: _expect_slice(self._model, work, part))
        _value_adopting(self._model, work)
        return lambda part: _update_slice(self._model, work, part)


@kernel(fastmath={"reassoc", "contract"})
def _sum_rings(row: Values, cell: int, columns: Values, sums: Values) -> None:
    """sums[r] = Σ row[c] over the cells c at distance r, as differences of growing squares."""
    grid = len(sums)
    x, y = cell // grid, cell % grid
    columns[:] = 0.0
    inner = 0.0
    for radius in range(grid):
        for line in (x - radius, x + radius if radius else -1):
            if 0 <= line < grid:
                for column in range(grid):
                    columns[column] += row[np.uint64(line * grid + column)]
        square = 0.0
        for column in range(max(y - radius, 0), min(y + radius + 1, grid)):
            square += columns[np.uint64(column)]
        sums[radius], inner = square - inner, square


@kernel(fastmath={"contract"})
def _expect_row(model: Model, part: int, cell: int, row: Values, scratch: Values) -> None:
    """Fill `bases` and `intended` for one row. With S(r) the sum over ring r:

    next(k) = background(k)·S(k) + empty(k)·next(k + 1)
    base(k) = Σ_{r<k} appearing(r)·S(r) + none_closer(k)·(1 − survival(k))·next(k)
    """
    tables, dynamics, expected = model
    grid, step, deliberation = tables.grid, dynamics.step, dynamics.deliberation
    intention, base, sums = tables.intentions[part], expected.bases[part, cell], scratch[0]
    away = np.int64(tables.distances[cell, intention])
    _sum_rings(row, cell, scratch[1], sums)

    following = instead = row[grid * grid]
    base[grid] = 0.0
    for ring in range(grid - 1, -1, -1):
        following *= dynamics.empty[cell, ring]
        following += dynamics.background[cell, ring] * sums[ring]
        survival = step.survival[NEW if ring < away else OLD, ring]
        base[ring] = step.none_closer[cell, ring] * (1 - survival) * following
        if ring == away:
            instead = following
            following += dynamics.still_there * (row[intention] - following) if ring else 0.0
    base[0] = step.survival[NEW if away else INTENDED, 0] + following

    # What the intended hole adds by lasting: it is filled, or it stays the closest.
    gain = row[intention] - instead if away else 1.0
    after_step = after_planning = 0.0
    for ring in range(grid + 1):
        base[ring] += after_step
        if ring == away:
            for age in (OLD, NEW, INTENDED):
                lasts = step if age == INTENDED else deliberation
                appear = after_step if age == INTENDED else after_planning
                stays = instead + lasts.survival[age, ring] * gain
                expected.intended[part, cell, age] = appear + lasts.none_closer[cell, ring] * stays
        if ring < grid:
            after_step += step.appearing[cell, ring] * sums[ring]
            after_planning += deliberation.appearing[cell, ring] * sums[ring]


@kernel()
def _expect_slice(model: Model, work: Pass, part: int) -> None:
    scratch = np.empty((2, model[0].grid))
    for cell in range(work.values.shape[1]):
        _expect_row(model, part, cell, work.values[part, cell], scratch)


@kernel()
def _value_adopting(model: Model, work: Pass) -> None:
    """Fill `adopting`, reading each adopted hole's slice through its symmetry."""
    tables, dynamics, expected = model
    grid, none, step = tables.grid, tables.grid * tables.grid, dynamics.step
    for agent in range(none):
        adopting = expected.adopting[agent]
        for closest in range(none):
            part, turn = tables.slices[closest], tables.turns[closest]
            meant, old, new = tables.headings[closest, agent], 0.0, 0.0
            for heading in range(STAY + 1):
                weight = dynamics.deliberation.discount * dynamics.slips[meant, heading]
                if weight:
                    cell = tables.images[turn, tables.neighbours[agent, heading]]
                    old += weight * expected.intended[part, cell, OLD]
                    new += weight * expected.intended[part, cell, NEW]
            adopting[OLD, closest], adopting[NEW, closest] = old, new

        idle = tables.slices[none]
        base = step.discount * expected.bases[idle, agent, grid]
        keep = step.discount * step.none_closer[agent, grid]
        # Waiting is a self-loop. A sweep solves it, or calm worlds would need hundreds of sweeps.
        stays = base / (1 - keep) if work.in_place else work.values[idle, agent, none]
        adopting[:, none] = base + keep * stays


@kernel(fastmath={"contract"})
def _value_acting(
    model: Model, values: Values, part: int, agent: int, keep: Values, act: Values
) -> None:
    """act(c) = γ Σ P(move)·W(c) along a row, with step 1 of the module's list before W."""
    tables, dynamics, expected = model
    step, intention, before = dynamics.step, tables.intentions[part], tables.distances[agent]
    meant, was, pursued = tables.headings[intention, agent], before[intention], 0.0
    act[:] = 0.0
    for heading in range(STAY):
        weight = step.discount * dynamics.slips[meant, heading]
        if not weight:
            continue
        cell = tables.neighbours[agent, heading]
        after, base, row = tables.distances[cell], expected.bases[part, cell], values[cell]
        away, intended = after[intention], expected.intended[part, cell, INTENDED]
        keep[0] = 0.0
        for ring in range(1, len(keep)):
            survival = step.survival[NEW if ring < away else OLD, ring]
            keep[ring] = step.none_closer[cell, ring] * survival
        for closest in range(len(act)):
            ring = after[closest]
            value = base[ring] + keep[ring] * row[closest]
            overtaken = (before[closest] < was) & (ring >= away)
            value += (dynamics.still_there if overtaken else 0.0) * (intended - value)
            act[closest] += weight * value
        pursued += weight * intended
    act[intention] = pursued


@kernel()
def _value_deliberating(model: Model, intention: int, agent: int, values: Values) -> None:
    """A hole that is closer than the intention is new, and switching to it has its regret."""
    tables, dynamics, expected = model
    rings, adopting = tables.distances[agent], expected.adopting[agent]
    old, new = adopting[OLD], adopting[NEW]
    away = rings[intention]
    # With no intention there is no regret, and any row of distances will do.
    regret, apart = dynamics.regret[away], tables.distances[min(intention, len(values) - 2)]
    for closest in range(len(values)):
        ring = rings[closest]
        switching = new[closest] - regret[ring, apart[closest]]
        values[closest] = switching if ring < away else old[closest]


@kernel()
def _update_slice(model: Model, work: Pass, part: int) -> Changes:
    """Back up one intention's states, nearest first, so that a sweep reads rows already new."""
    tables = model[0]
    grid, intention, values = tables.grid, tables.intentions[part], work.values[part]
    act, deliberate = np.empty(values.shape[1]), np.empty(values.shape[1])
    keep, scratch = np.empty(grid + 1), np.empty((2, grid))
    low, high, changed = math.inf, -math.inf, 0
    for agent in tables.orders[part]:
        _value_deliberating(model, intention, agent, deliberate)
        if tables.headings[intention, agent] == STAY:
            act[:] = -math.inf
            act[-1] = deliberate[-1]
        else:
            _value_acting(model, values, part, agent, keep, act)
        least, most, switched = maximise_row(work, part, agent, act, deliberate)
        low, high, changed = min(low, least), max(high, most), changed + switched
        if work.in_place:
            _expect_row(model, part, int(np.int64(agent)), act, scratch)
    return low, high, changed
