"""The chance of reaching a goal while the total cost lies within bounds.

Costs are counted in their greatest common unit, and each amount spent is a level with its own
values and policy. An action that costs something leads to a higher level, so the levels are solved
from the top. Within one, such an action is an exit of known value, and the free actions may form
any cycles.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import MAX_ENTRIES, Mask, Pairs, offsets
from bdi_pomdp.solvers.mdp.context import Findings, SolveContext
from bdi_pomdp.solvers.mdp.horizon import SHORTEN, BackwardInduction, Follow, new_schedule
from bdi_pomdp.solvers.mdp.query import Query
from bdi_pomdp.solvers.mdp.restating import redirected
from bdi_pomdp.solvers.mdp.topological.blocks import OUTSIDE
from bdi_pomdp.solvers.mdp.topological.driver import Aim, TopologicalSolver, summarised
from bdi_pomdp.solvers.mdp.topological.in_place import row_bounds

MAX_LEVELS = 10_000_000
_REMEDY = "lower the bound, or round the costs to a coarser unit"


class CostLevels(NamedTuple):
    """Each pair's cost in units. The goal counts from level `least`, and the last level is `top`.

    Beyond it a run has failed if `capped`, and otherwise stays at the top.
    """

    unit: float
    cost: Choices
    least: int
    top: int
    capped: bool


def cost_levels(model: MDP, query: Query) -> CostLevels:
    assert query.cost_bound is not None
    (least, most), costs = query.cost_bound, 0.0 - model.pairs.reward
    limit = most if most < math.inf else least
    unit = Fraction(0)
    for cost in np.unique(costs[(costs > 0) & (costs <= limit * (1 + 1e-12))]).tolist():
        # A cost such as 0.1 + 0.2 stands for the decimal that it nearly is, and 1/3 for itself.
        exact = Fraction(cost).limit_denominator(1000)
        exact = exact if abs(exact - cost) <= 1e-13 * cost else Fraction(f"{cost:.12g}")
        common = math.gcd(unit.numerator * exact.denominator, exact.numerator * unit.denominator)
        unit = Fraction(common, unit.denominator * exact.denominator)
        if limit / unit > MAX_LEVELS:
            raise InputError(
                f"counting a cost of {limit:g} in units of {float(unit):g} takes over "
                f"{MAX_LEVELS:,} levels; {_REMEDY}"
            )
    size = float(unit) or limit or 1.0
    first = math.ceil(least / size * (1 - 1e-12))
    top = math.floor(most / size * (1 + 1e-12)) if most < math.inf else first
    units = np.where(costs <= limit * (1 + 1e-12), np.rint(costs / size), top + 1)
    return CostLevels(size, units.astype(np.int64), first, top, most < math.inf)


def solve_within_cost(
    model: MDP, query: Query, tolerance: float, follow: Follow | None, context: SolveContext
) -> Findings:
    """The values with nothing spent, and the actions as [units spent][state]."""
    levels, size = cost_levels(model, query), model.pairs.size
    actions, schedule = new_schedule(
        model, (levels.top + 1, model.n_states), "levels of cost", _REMEDY
    )
    kept = int(levels.cost[levels.cost <= levels.top].max(initial=0)) + 1
    require_memory(16 * kept * size, f"the values of {kept:,} levels of cost", _REMEDY)
    recent, top_bounds = np.zeros((kept, size, 2)), np.zeros((size, 2))
    aim = Aim(True, not query.minimize, tolerance / (levels.top + 1), True)
    level: _Level | None = None
    for spent in range(levels.top, -1, -1):
        free, arrived = spent == levels.top and not levels.capped, spent >= levels.least
        if level is None or level.kind != (free, arrived) or follow is not None:
            chosen = None if follow is None else follow(spent)
            level = _Level(model.pairs, query, levels, (free, arrived), chosen)
            solver = TopologicalSolver(level.pairs, level.ends, aim, context)
        bounds = level.fresh_bounds()
        _exit_bounds(model.pairs, level.paid, levels, spent, recent, top_bounds, bounds[size:])
        policy = level.origin[solver.solve(bounds)[:size]]
        recent[spent % kept], schedule[spent] = bounds[:size], actions[policy[: model.n_states]]
        if free:
            top_bounds[:] = bounds[:size]
        if spent:
            context.count(math.inf)
            if context.exhausted:
                schedule[:spent], bounds[:] = schedule[spent], (0.0, 1.0)
                break
    context.iterations += 1
    found = summarised(bounds[:size], policy, aim, context)
    return found._replace(schedule=schedule, cost_unit=levels.unit)


class _Level:
    """The model within a level. Each paid pair leads to a state of its own, where the run ends."""

    def __init__(
        self,
        pairs: Pairs,
        query: Query,
        levels: CostLevels,
        kind: tuple[bool, bool],
        chosen: Choices | None,
    ) -> None:
        (free, arrived), (goal, avoid), self.kind = kind, query.targets(), kind
        self.origin = np.arange(len(pairs.row)) if chosen is None else chosen
        pairs = pairs if chosen is None else pairs.select(chosen)
        self._goal, ends = np.flatnonzero(goal & arrived), avoid | (goal & arrived)
        paid = np.flatnonzero((levels.cost[self.origin] > 0) & ~ends[pairs.owners()] & (not free))
        self.paid, exits = self.origin[paid].astype(np.int64), pairs.size + np.arange(len(paid))
        first_pair = np.r_[pairs.first_pair, np.full(len(paid), pairs.first_pair[-1])]
        self.pairs = redirected(pairs, paid, exits)._replace(first_pair=first_pair)
        self.ends: Mask = np.r_[ends, np.ones(len(paid), bool)]
        self._bounds = np.empty((self.pairs.size, 2))

    def fresh_bounds(self) -> Values:
        self._bounds.fill(0.0)
        self._bounds[self._goal] = 1.0
        return self._bounds


@kernel(_nrt=False)
def _exit_bounds(
    pairs: Pairs,
    paid: Choices,
    levels: CostLevels,
    spent: int,
    recent: Values,
    beyond: Values,
    out: Values,
) -> None:
    """The value of each paid pair, from the level that it leads to."""
    for place, pair in enumerate(paid):
        level = spent + levels.cost[pair]
        bounds = beyond if level > levels.top else recent[level % len(recent)]
        out[place, 0], out[place, 1] = row_bounds(
            pairs, pairs.row[pair], OUTSIDE, 0.0, True, bounds
        )


def solve_within_both(
    model: MDP, query: Query, follow: Follow | None, context: SolveContext
) -> Findings:
    """With a horizon too, on a copy of the model for each level. Actions: [step][spent][state]."""
    levels, size, steps = cost_levels(model, query), model.pairs.size, query.horizon or 0
    count, (goal, avoid) = levels.top + 1, query.targets()
    pairs = _unfolded(model.pairs, levels)
    actions, flat = new_schedule(model, (steps, pairs.size), "steps", f"{SHORTEN}, or {_REMEDY}")
    arrived = np.r_[np.outer(np.arange(count) >= levels.least, goal).ravel(), False]
    ends, last = arrived | np.r_[np.tile(avoid, count), True], (1.0 - 2 * query.minimize) * arrived

    def unfolded_policy(step: int) -> Choices:
        assert follow is not None
        chosen = [follow(step * count + spent) + spent * len(actions) for spent in range(count)]
        return np.r_[np.concatenate(chosen), count * len(actions)]

    induct = BackwardInduction(pairs, ends, query, last, context)
    induct.run(np.append(np.tile(actions, count), actions[:1]), flat, follow and unfolded_policy)
    schedule = flat[:, :-1].reshape(steps, count, size)[:, :, : model.n_states]
    errors = np.broadcast_to(induct.errors, pairs.size)[:size]
    values, policy = np.abs(induct.values[:size]), induct.policy[:size]
    return Findings(values, errors, policy, schedule, cost_unit=levels.unit)


def _unfolded(pairs: Pairs, levels: CostLevels) -> Pairs:
    """State s with k units spent is k · size + s. The last state is that of having overspent."""
    count, rows = levels.top + 1, len(pairs.first_entry) - 1
    entries = count * (len(pairs.successor) + len(pairs.row))
    require_memory(40 * entries, f"a copy of the model for each of {count:,} levels", _REMEDY)
    if entries > MAX_ENTRIES:
        raise InputError(
            f"{entries:,} transitions are over the limit of {MAX_ENTRIES:,}; {_REMEDY}"
        )
    copies = sparse.kron(sparse.eye_array(count), pairs.rows(), format="csr")
    matrix = sparse.block_diag([copies, sparse.eye_array(1)], format="csr")
    level = np.arange(count)[:, None] + levels.cost
    row = np.minimum(level, levels.top) * rows + pairs.row
    row[(level > levels.top) & levels.capped] = count * rows
    return Pairs(
        offsets(np.r_[np.tile(np.diff(pairs.first_pair), count), 1]),
        np.zeros(row.size + 1),
        np.ones(1),
        np.r_[row.ravel(), count * rows].astype(np.uint32),
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.uint32),
        matrix.data,
    )
