"""The Bellman operator of a model that is stored as a matrix. Its choices are numbers of pairs."""

from functools import cached_property

import numpy as np

from bdi_pomdp.models.operator import Choices, Residual, Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp.context import Bounded, SolveContext
from bdi_pomdp.solvers.mdp.error_bounds import EPSILON, ErrorBounds
from bdi_pomdp.solvers.mdp.iterations import iterate
from bdi_pomdp.solvers.mdp.kernels import action_elimination, gauss_seidel, products
from bdi_pomdp.solvers.mdp.kernels.thread_pool import spread
from bdi_pomdp.solvers.mdp.policy_evaluation import PolicyEvaluator


class ExplicitOperator:
    """It serves one solve at a time, since each backup uses what the earlier ones saw.

    Between backups, no action's value rises by more than the discounted greatest rise of the
    values. That gives each pair a ceiling, and a pair whose ceiling is below its state's best is
    not read (Hastings's action elimination). The result is that of a full backup.
    """

    def __init__(self, pairs: Pairs, context: SolveContext | None = None) -> None:
        self.pairs, self.context = pairs, context or SolveContext()
        self.size = pairs.size
        self.discounts = float(pairs.discount.min()), float(pairs.discount.max())
        self.policy: Indices = pairs.first_pair[:-1].copy()
        self.residual = np.empty(self.size)
        self._true_discounts = self.discounts
        self._longest_row = int(np.diff(pairs.first_entry).max())
        self._rows = products.CsrMatrix(pairs.first_entry, pairs.successor, pairs.probability, True)
        self._row_count = len(pairs.first_entry) - 1
        self.shares_rows = 3 * self._row_count < len(pairs.row)
        self._means = np.empty(self._row_count if self.shares_rows else 0)
        self._ceilings = np.full(len(pairs.row), np.inf)
        self._seen = np.zeros(self.size)
        self._rise = 0.0
        # With all values 0, a backup finds the best rewards without reading a row.
        self._best_rewards = np.empty(self.size)
        job = products.Backup(self._seen, self._ceilings, 0.0, 0.0, self.policy, self._best_rewards)
        self._back_up(job, np.zeros(self._row_count))
        self._reward_scale = float(np.abs(self._best_rewards).max())

    @cached_property
    def evaluator(self) -> PolicyEvaluator:
        return PolicyEvaluator(self.pairs, self.context)

    @cached_property
    def _rivals(self) -> Indices:
        return np.empty((len(self.pairs.row), 2), np.uint32)

    @cached_property
    def ordered(self) -> gauss_seidel.OrderedModel:
        return gauss_seidel.order_outward(self.pairs)

    def lower_bound(self) -> Values:
        worst = self._best_rewards.min()
        return np.full(self.size, min(worst / (1 - discount) for discount in self.discounts))

    def sweep(self, values: Values) -> float:
        model = self.ordered
        moved = values[model.order]
        change, _ = gauss_seidel.sweep(model, moved, np.empty_like(self.policy), 0, 0.0)
        values[model.order] = moved
        self.context.entries += int(model.first_entry[-1])
        return change

    def backup(
        self, values: Values, out: Values | None = None, policy: Choices | None = None
    ) -> Residual:
        """As the protocol says. Tv − v is left in `residual`; `policy` defaults to our own."""
        assert values.shape == (self.size,) and (out is None or out.shape == values.shape)
        assert policy is None or (policy.shape == values.shape and policy.dtype == np.uint32)
        rounding = self.rounding(values)
        growth = float(np.subtract(values, self._seen, out=self.residual).max())
        self._rise += max(growth * discount for discount in self._true_discounts)
        # The ceilings must also cover the rounding of earlier backups, and of this sum.
        self._rise += 2 * rounding + 2 * self.rounding_at(abs(growth) + abs(self._rise))
        self._seen[:] = values
        out = self.residual if out is None else out
        if self.shares_rows:
            entries = len(self.pairs.successor)
            arguments = self._rows, values, self._means
            twins = products.multiply, products.multiply_parallel
            spread(twins, arguments, self._row_count, entries, self.context.threads)
            self.context.entries += entries
        choices = self.policy if policy is None else np.asarray(policy, np.uint32)
        job = products.Backup(values, self._ceilings, self._rise, rounding / 2, choices, out)
        changed = self._back_up(job, self._means, self._futures(choices, values))
        np.subtract(out, values, out=self.residual)
        return Residual(float(self.residual.min()), float(self.residual.max()), changed)

    def greedy(self, values: Values, margin: float) -> Indices:
        pairs = self.pairs
        scores = pairs.reward + pairs.discount * pairs.expect(values)
        enough = np.repeat(pairs.best(scores) - margin, np.diff(pairs.first_pair))
        return pairs.first(~(scores < enough))

    def solve(self, solver: str, values: Values, bounds: ErrorBounds) -> Bounded:
        """Iterate from `values` until `bounds` are finished. Their middle is not yet added."""
        values = iterate(self, solver, values, bounds, self.context)
        policy = self.policy if solver == "auto" else self.greedy(values, self.rounding(values))
        return Bounded(values, bounds.bound, policy)

    def fixed(self, policy: Choices) -> "PolicyOperator":
        return PolicyOperator(self, policy)

    def rounding(self, values: Values) -> float:
        return self.rounding_at(max(float(values.max()), -float(values.min())))

    def rounding_at(self, magnitude: float) -> float:
        """The rounding error of a backup of values no larger than `magnitude`.

        A row of k entries errs by k half-ulps in its sum, and by 2k more in not summing to 1.
        A discount raised to a duration errs by up to one ulp.
        Only a state's best pair matters, so a huge penalty on another does not widen the bound.
        """
        return EPSILON * ((1.5 * self._longest_row + 7) * magnitude + 3 * self._reward_scale)

    def first_residual(self) -> Residual:
        """The residual of values that are all 0. Valid until the first backup."""
        self.residual[:] = self._best_rewards
        return Residual(float(self.residual.min()), float(self.residual.max()), self.size)

    def _back_up(self, job: products.Backup, means: Values, futures: Values | None = None) -> int:
        pairs, threads = self.pairs, self.context.threads
        work = len(pairs.row) + (0 if len(means) else len(pairs.successor))
        if futures is None:
            twins = products.back_up, products.back_up_parallel
            changed, read = spread(twins, (pairs, job, means), self.size, work, threads)
        else:
            rivals = action_elimination.back_up_rivals, action_elimination.back_up_rivals_parallel
            arguments = pairs, job, futures, self._rivals
            changed, read = spread(rivals, arguments, self.size, work, threads)
        self.context.entries += read
        return changed

    def _futures(self, policy: Indices, values: Values) -> Values | None:
        """Where the policy's rows lie far apart, the evaluator's copy of them reads faster."""
        far_apart = len(self.pairs.successor) > products.SHORT_STATE * self.size
        if self.shares_rows or not far_apart:
            return None
        return self.evaluator.futures(policy, values)


class PolicyOperator(ExplicitOperator):
    """A model under one policy. It evaluates with what its parent has learnt of the model."""

    def __init__(self, parent: ExplicitOperator, policy: Choices) -> None:
        super().__init__(parent.pairs.select(policy), parent.context)
        self._parent, self._choices = parent, np.asarray(policy, np.uint32)

    def evaluate(self, values: Values, target: float, sweeps: int | None = None) -> None:
        self.backup(values)
        self._parent.evaluator.correct(values, self._choices, self.residual, target, sweeps)
