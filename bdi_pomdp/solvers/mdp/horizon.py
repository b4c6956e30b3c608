"""A finite horizon, by backward induction. The only error is rounding.

If a limit stops the induction, the steps not reached repeat the earliest that was, and nothing is
proven.
"""

import math
from collections.abc import Callable

import numpy as np

from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask, Pairs
from bdi_pomdp.solvers.mdp.context import Findings, SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import EPSILON
from bdi_pomdp.solvers.mdp.explicit import ExplicitOperator
from bdi_pomdp.solvers.mdp.kernels import induction
from bdi_pomdp.solvers.mdp.kernels.products import CsrMatrix
from bdi_pomdp.solvers.mdp.kernels.thread_pool import spread
from bdi_pomdp.solvers.mdp.query import Query
from bdi_pomdp.solvers.mdp.restating import in_own_sense
from bdi_pomdp.solvers.mdp.topological.blocks import UNDERFLOW

# Gives the pair that each state takes at a step, or with so many units of cost spent.
Follow = Callable[[int], Choices]
SHORTEN = "shorten the horizon"


def solve_horizon(model: MDP, horizon: int, values: Values, context: SolveContext) -> Findings:
    """The first step's values, given those after the last. It skips actions that cannot be best."""
    actions, schedule = new_schedule(model, (horizon, model.n_states), "steps", SHORTEN)
    operator, earlier = ExplicitOperator(model.pairs, context), np.empty_like(values)
    bound = 0.0
    for step in reversed(range(horizon)):
        bound = bound * operator.discounts[1] + operator.rounding(values)
        operator.backup(values, earlier)
        values, earlier = earlier, values
        schedule[step] = actions[operator.policy[: model.n_states]]
        context.count(math.inf if step else bound)
        if step and context.exhausted:
            schedule[:step], bound = schedule[step], math.inf
            break
    return Findings(in_own_sense(model, values), bound, operator.policy, schedule)


def new_schedule(
    model: MDP, shape: tuple[int, int], unit: str, remedy: str
) -> tuple[Choices, Choices]:
    """Each pair's action in the smallest type, and room for a table of them."""
    actions = model.pair_actions.astype(np.min_scalar_type(-model.n_actions))
    what = f"a policy for each of {shape[0]:,} {unit}"
    require_memory(math.prod(shape) * actions.itemsize, what, remedy)
    return actions, np.empty(shape, actions.dtype)


def solve_within_steps(
    model: MDP, query: Query, last: Values, follow: Follow | None, context: SolveContext
) -> Findings:
    """Any query with a horizon, where `model` faces its way. Each value has its own error bound."""
    ends = np.zeros(model.pairs.size, bool)
    if query.goal is not None:
        ends = query.goal | query.targets()[1]
        last = (
            in_own_sense(model, query.goal.astype(float))
            if query.is_chance
            else np.where(ends, 0, last)
        )
    actions, schedule = new_schedule(model, (query.horizon or 0, len(ends)), "steps", SHORTEN)
    induct = BackwardInduction(model.pairs, ends, query, last, context)
    induct.run(actions, schedule, follow)
    values = in_own_sense(model, induct.values)
    return Findings(values, induct.errors, induct.policy, schedule[:, : model.n_states])


class BackwardInduction:
    """Maximises `values`, which start as `last`. The states where a run `ends` keep theirs."""

    def __init__(
        self, pairs: Pairs, ends: Mask, query: Query, last: Values, context: SolveContext
    ) -> None:
        self._pairs, self._context, size = pairs, context, pairs.size
        self._sign = (-1.0 if query.minimize else 1.0) * query.is_chance
        lengths = np.diff(pairs.first_entry)
        several = np.flatnonzero(lengths > 1)
        rows = pairs.rows()[several]
        indices = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
        self._rows = CsrMatrix(*indices, rows.data, True)
        place = pairs.successor.take(pairs.first_entry[:-1], mode="clip")
        place[several] = size + np.arange(len(several))
        self._source, owners = place[pairs.row], pairs.owners()
        self._reward, self._discount = pairs.reward.copy(), pairs.discount
        if query.is_chance:
            self._reward[:], self._discount = 0.0, np.ones(1)
        ended = np.flatnonzero(ends[owners])
        self._source[ended], self._reward[ended] = owners[ended], 0.0
        self._vectors = np.zeros((2, size + len(several)))
        self.values, self.policy = self._vectors[0, :size], pairs.first_pair[:-1].copy()
        self.values[:] = last
        self._precision = (1.5 * int(lengths.max()) + 6) * EPSILON
        self._one_signed = min(self._reward.min(), last.min()) >= 0
        self._one_signed |= max(self._reward.max(), last.max()) <= 0
        self.errors: Values | float = 0.0

    def run(self, actions: Choices, schedule: Choices, follow: Follow | None) -> None:
        """Fill `schedule`, [step][state], with the `actions` of the pairs chosen."""
        steps = len(schedule)
        pairs, context, size = self._pairs, self._context, self._pairs.size
        later, earlier = self._vectors
        first, last, bound = pairs.first_pair[:-1], pairs.first_pair[1:], 0.0
        for step in reversed(range(steps)):
            if follow is not None:
                first = follow(step).astype(np.uint32)
                last = first + np.uint32(1)
            rows, work = (self._rows, self._sign, later, later[size:]), len(self._rows.weight)
            twins = induction.average_rows, induction.average_rows_parallel
            spread(twins, rows, len(later) - size, work, context.threads)
            model = first, last, self._source, self._reward, self._discount
            job = induction.InductionStep(
                *model, later, earlier, self.policy, actions, schedule[step]
            )
            choosers = induction.choose, induction.choose_parallel
            spread(choosers, (job,), size, len(pairs.row), context.threads)
            if not self._one_signed:
                bound += self._precision * (np.abs(later).max() + np.abs(earlier[:size]).max())
            later, earlier, self.values = earlier, later, earlier[:size]
            context.count(math.inf if step else bound)
            if step and context.exhausted:
                schedule[:step], self.errors = schedule[step], math.inf
                return
        # Sums of terms of one sign lose no digits, so their relative errors only add.
        share = math.expm1(steps * self._precision) * self._one_signed
        self.errors = share * np.abs(self.values) + bound + UNDERFLOW
        if self._sign:
            self.errors[(self.values == 0) | (self.values == self._sign)] = 0.0
