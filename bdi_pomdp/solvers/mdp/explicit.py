"""The Bellman operator of a model that is stored as a matrix. Its choices are numbers of pairs."""

from functools import cached_property

import numpy as np

from bdi_pomdp.models.operator import Choices, Residual, Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp import challenge, products, sweeps
from bdi_pomdp.solvers.mdp.bracket import EPSILON
from bdi_pomdp.solvers.mdp.cores import spread
from bdi_pomdp.solvers.mdp.evaluation import Evaluator
from bdi_pomdp.solvers.mdp.run import Run


class ExplicitOperator:
    """It serves one solve at a time, since each backup uses what the earlier ones saw.

    Between backups, no action's value rises by more than the discounted greatest rise of the
    values. That gives each pair a ceiling, and a pair whose ceiling is below its state's best is
    not read (Hastings's test). The result is that of a full backup.
    """

    def __init__(self, pairs: Pairs, run: Run | None = None, threads: int = 1) -> None:
        self.pairs, self.run, self.threads = pairs, run or Run(), threads
        self.size = pairs.size
        self.discounts = float(pairs.discount.min()), float(pairs.discount.max())
        self.policy: Indices = pairs.first_pair[:-1].copy()
        self.residual = np.empty(self.size)
        self._true_discounts = self.discounts
        self._longest_row = int(np.diff(pairs.first_entry).max())
        self._rows = products.Rows(pairs.first_entry, pairs.successor, pairs.probability, True)
        self._row_count = len(pairs.first_entry) - 1
        self.shares_rows = 3 * self._row_count < len(pairs.row)
        self._means = np.empty(self._row_count if self.shares_rows else 0)
        self._ceilings = np.full(len(pairs.row), np.inf)
        self._seen = np.zeros(self.size)
        self._rise = 0.0
        # With all values 0, a backup finds the best rewards without reading a row.
        self._best_rewards = np.empty(self.size)
        self._back_up(self._seen, np.zeros(self._row_count), 0.0, self.policy, self._best_rewards)
        self._reward_scale = float(np.abs(self._best_rewards).max())

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.pairs, self.run, self.threads)

    @cached_property
    def _rivals(self) -> Indices:
        return np.empty((len(self.pairs.row), 2), np.uint32)

    @cached_property
    def ordered(self) -> sweeps.Ordered:
        return sweeps.order_outward(self.pairs)

    def lower_bound(self) -> Values:
        worst = self._best_rewards.min()
        return np.full(self.size, min(worst / (1 - discount) for discount in self.discounts))

    def sweep(self, values: Values) -> float:
        model = self.ordered
        moved = values[model.order]
        change, _ = sweeps.sweep(model, moved, np.empty_like(self.policy), 0, 0.0)
        values[model.order] = moved
        self.run.entries += int(model.first_entry[-1])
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
            twins = products.multiply, products.multiply_together
            spread(*twins, arguments, self._row_count, entries, self.threads)
            self.run.entries += entries
        choices = self.policy if policy is None else policy
        if (futures := self._futures(choices, values)) is None:
            changed = self._back_up(values, self._means, rounding / 2, choices, out)
        else:
            changed = self._challenge(values, futures, rounding / 2, choices, out)
        np.subtract(out, values, out=self.residual)
        return Residual(float(self.residual.min()), float(self.residual.max()), changed)

    def greedy(self, values: Values, margin: float) -> Indices:
        pairs = self.pairs
        scores = pairs.reward + pairs.discount * pairs.expect(values)
        enough = np.repeat(pairs.best(scores) - margin, np.diff(pairs.first_pair))
        return pairs.first(~(scores < enough))

    def fixed(self, policy: Choices) -> "PolicyOperator":
        return PolicyOperator(self, policy)

    def rounding(self, values: Values) -> float:
        return self.rounding_at(max(float(values.max()), -float(values.min())))

    def rounding_at(self, magnitude: float) -> float:
        """A row of k entries errs by k half-units in its sum, and by 2k more in summing to 1.

        Only a state's best pair matters, so a huge penalty on another does not widen the bound.
        """
        return EPSILON * ((1.5 * self._longest_row + 6) * magnitude + 3 * self._reward_scale)

    def first_residual(self) -> Residual:
        """The residual of values that are all 0. Valid until the first backup."""
        self.residual[:] = self._best_rewards
        return Residual(float(self.residual.min()), float(self.residual.max()), self.size)

    def _back_up(
        self, values: Values, means: Values, margin: float, policy: Choices, out: Values
    ) -> int:
        pairs = self.pairs
        arguments = pairs, values, means, self._ceilings, self._rise, margin, policy, out
        work = len(pairs.row) + (0 if len(means) else len(pairs.successor))
        twins = products.back_up, products.back_up_together
        changed, read = spread(*twins, arguments, self.size, work, self.threads)
        self.run.entries += read
        return changed

    def _futures(self, policy: Choices, values: Values) -> Values | None:
        """Where the policy's rows lie far apart, the evaluator's copy of them reads faster."""
        far_apart = len(self.pairs.successor) > products.SHORT_STATE * self.size
        if self.shares_rows or not far_apart:
            return None
        return self.evaluator.futures(np.asarray(policy), values)

    def _challenge(
        self, values: Values, futures: Values, margin: float, policy: Choices, out: Values
    ) -> int:
        pairs, rivals = self.pairs, self._rivals
        arguments = pairs, values, futures, self._ceilings, self._rise, margin, policy, out, rivals
        twins = challenge.challenge, challenge.challenge_together
        changed, read = spread(*twins, arguments, self.size, len(pairs.successor), self.threads)
        self.run.entries += read
        return changed


class PolicyOperator(ExplicitOperator):
    """A model under one policy. It evaluates with what its parent has learnt of the model."""

    def __init__(self, parent: ExplicitOperator, policy: Choices) -> None:
        super().__init__(parent.pairs.select(policy), parent.run, parent.threads)
        self._parent, self._choices = parent, np.asarray(policy, np.uint32)

    def evaluate(self, values: Values, target: float, sweeps: int | None = None) -> None:
        self.backup(values)
        self._parent.evaluator.correct(values, self._choices, self.residual, target, sweeps)
