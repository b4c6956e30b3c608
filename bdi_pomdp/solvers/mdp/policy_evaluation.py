"""Move values toward those of a policy, by the cheapest means that its chain allows.

With the residual d = T_π v − v, the policy's values are v + d + γx, where x has one unknown for
each distinct row that the policy uses:

    x = Pd + Pγx.

States that move alike thus cost one equation between them. The series for x is summed while its
terms fall fast. Once a model has shown that they do not, `linear_systems` solves for x.
"""

import math

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp import linear_systems
from bdi_pomdp.solvers.mdp.context import SolveContext
from bdi_pomdp.solvers.mdp.graphs import ranks
from bdi_pomdp.solvers.mdp.kernels import products
from bdi_pomdp.solvers.mdp.kernels.products import CsrMatrix
from bdi_pomdp.solvers.mdp.kernels.thread_pool import spread

# Stands in for a discount of 1, so that a policy that never ends has huge values, not infinite.
_NEARLY_ONE = 1 - 1e-10
# The series is judged every so many terms, and is slow if they fell by less than this factor.
_TRIAL_TERMS = 6
_TRIAL_FALL = 0.4
_REORDERINGS = 2


class PolicyEvaluator:
    """Evaluates one model's policies in turn, and keeps its buffers and what it has learnt."""

    def __init__(self, pairs: Pairs, context: SolveContext) -> None:
        self.slow = False
        self._pairs, self._context = pairs, context
        self._source = CsrMatrix(pairs.first_entry, pairs.successor, pairs.probability, True)
        # Under one discount, a constant added to the values changes nothing that a backup proves.
        self._centred = len(pairs.discount) == 1
        self._discount = np.where(pairs.discount == 1, _NEARLY_ONE, pairs.discount)
        rows = len(pairs.first_entry) - 1
        self._slot_of_row = np.zeros(rows if rows < 0.75 * len(pairs.row) else 0, np.uint32)
        self._order = np.arange(pairs.size, dtype=np.uint32)
        self._slot, self._members = np.empty((2, pairs.size), np.uint32)
        self._first_entry = np.zeros(pairs.size + 1, np.uint32)
        self._column, self._weight = np.empty(0, np.uint32), np.empty(0)
        self._vectors = np.empty((4, pairs.size))
        self._stamps, self._may_keep_rows = np.empty(pairs.size, np.int64), False
        self._copied = np.empty(pairs.size, np.uint32)
        self._reorderings = 0
        self._krylov_failed = False

    def correct(
        self,
        values: Values,
        policy: Indices,
        residual: Values,
        target: float,
        sweeps: int | None = None,
        patient: bool = True,
    ) -> None:
        """Update `values` until about `target` is left of `residual`, which is overwritten.

        With `sweeps`, only sum that many terms. Unless `patient`, stop on finding the series slow.
        """
        discount = self._discount if self._centred else self._discount[policy]
        self._centre(residual)
        chain, constant = self._chain(policy, discount, residual)
        unknowns = None
        if sweeps is not None or not self.slow:
            unknowns = self._sum_series(chain, constant, target, sweeps)
        if sweeps is None and self.slow and patient:
            unknowns = linear_systems.solve_banded(chain, constant)
            if unknowns is None and self._reorderings < _REORDERINGS:
                self._reorderings += 1
                place = ranks(linear_systems.banded_order(chain))[self._slot]
                self._order = np.argsort(place, kind="stable").astype(np.uint32)
                chain, constant = self._chain(policy, discount, residual)
                unknowns = linear_systems.solve_banded(chain, constant)
            if unknowns is None:
                unknowns = self._solve_wide(chain, constant, target)
            if unknowns is None or not np.isfinite(unknowns).all():
                unknowns = self._sum_series(chain, constant, target, 100)
        assert unknowns is not None
        self._centre(unknowns)
        _add_correction(values, residual, discount, unknowns, self._slot)

    def futures(self, policy: Indices, values: Values) -> Values | None:
        """γ Σ p v under the policy, if its rows are the ones last copied, and so lie together."""
        pairs = self._pairs
        if not self._may_keep_rows or pairs.discount[0] == 1:
            return None
        if not np.array_equal(policy, self._copied):
            return None
        entries = int(self._first_entry[-1])
        chain = CsrMatrix(self._first_entry, self._column[:entries], self._weight[:entries], True)
        return self._multiply(chain, values, self._vectors[0])

    def _chain(
        self, policy: Indices, discount: Values, residual: Values
    ) -> tuple[CsrMatrix, Values]:
        """The matrix Pγ and the constant Pd."""
        slot, members, first_entry = self._slot, self._members, self._first_entry
        count = _number_slots(
            self._pairs, policy, self._order, self._slot_of_row, slot, members, first_entry
        )
        entries = int(first_entry[count])
        if entries > len(self._weight):
            room = entries + entries // 4
            self._column, self._weight = np.empty(room, np.uint32), np.empty(room)
            self._may_keep_rows = False
        unmoved = count == len(slot) and not self._reorderings
        chain = CsrMatrix(
            first_entry[: count + 1], self._column[:entries], self._weight[:entries], unmoved
        )
        # A copied row stays good only while neither its columns nor their discounts can change.
        plain = unmoved and self._centred and discount[0] > 0.1
        if not (plain and self._may_keep_rows):
            self._stamps.fill(-1)
        self._may_keep_rows, self._copied[:] = plain, policy
        constant = self._vectors[0, :count]
        job = products.RowCopy(members, slot, discount, residual, constant, self._stamps)
        twins = products.copy_rows, products.copy_rows_parallel
        spread(twins, (self._source, chain, job), count, entries, self._context.threads)
        self._context.entries += entries
        self._centre(constant)
        return chain, constant

    def _sum_series(
        self, chain: CsrMatrix, constant: Values, target: float, sweeps: int | None
    ) -> Values:
        """x = b + Qb + Q²b + ..., where each term is the residual of the sum before it."""
        total, term, following = self._vectors[1:, : len(constant)]
        total[:] = term[:] = constant
        size = judged = self._size(term)
        terms = 0
        while size > target and terms != sweeps and self._context.seconds_left:
            term, following = self._multiply(chain, term, following), term
            total += term
            size, terms = self._size(term), terms + 1
            if terms % _TRIAL_TERMS == 0:
                if sweeps is None and size > max(_TRIAL_FALL * judged, target):
                    self.slow = True
                    break
                # The terms' mean does not decay, and its rounding would swamp what does.
                self._centre(term)
                judged = size
        return total

    def _solve_wide(self, chain: CsrMatrix, constant: Values, target: float) -> Values | None:
        if self._size(constant) <= target:
            return constant
        if not self._krylov_failed:
            product = self._vectors[1, : len(constant)]
            unknowns = linear_systems.solve_krylov(
                chain,
                constant,
                lambda vector: self._multiply(chain, vector, product),
                lambda residual: self._size(residual) <= target,
                self._context,
            )
            if unknowns is not None:
                return unknowns
            self._krylov_failed = True
        return linear_systems.solve_sparse(chain, constant, self._context)

    def _multiply(self, chain: CsrMatrix, vector: Values, out: Values) -> Values:
        entries = len(chain.weight)
        twins = products.multiply, products.multiply_parallel
        spread(twins, (chain, vector, out), len(out), entries, self._context.threads)
        self._context.entries += entries
        return out

    def _size(self, residual: Values) -> float:
        low, high = float(residual.min()), float(residual.max())
        size = (high - low) / 2 if self._centred else max(high, -low)
        return math.inf if math.isnan(size) else size

    def _centre(self, vector: Values) -> None:
        if self._centred:
            vector -= vector.mean()


@kernel(_nrt=False)
def _number_slots(
    pairs: Pairs,
    policy: Indices,
    order: Indices,
    slot_of_row: Indices,
    slot: Indices,
    members: Indices,
    first_entry: Indices,
) -> int:
    """Give each state a slot, in `order`, and each slot its row and its room. Returns the count.

    States with the same row share a slot, unless `slot_of_row` is empty. It needs no clearing: an
    old entry is known by not matching `members`.
    """
    count = entries = 0
    for state in order:
        row = pairs.row[policy[state]]
        if len(slot_of_row):
            known = slot_of_row[row]
            if known < count and members[known] == row:
                slot[state] = known
                continue
            slot_of_row[row] = count
        slot[state], members[count] = count, row
        entries += int(np.int64(pairs.first_entry[row + 1] - pairs.first_entry[row]))
        count += 1
        first_entry[count] = entries
    return count


@kernel(_nrt=False)
def _add_correction(
    values: Values, residual: Values, discount: Values, unknowns: Values, slot: Indices
) -> None:
    """v(s) += d(s) + γ(s) x(slot(s))."""
    for state in range(len(values)):
        factor = discount[state] if len(discount) > 1 else discount[0]
        values[state] += residual[state] + factor * unknowns[slot[state]]
