"""One step of backward induction, for models whose rows are mostly of one entry.

The rows of several entries are averaged first, into places after the states' values. Each pair then
reads one place, its `source`, so the loop over pairs has no inner loop.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.kernels import kernel, prange
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.kernels.products import BLOCKS, CsrMatrix, block_range
from bdi_pomdp.solvers.mdp.topological.blocks import BELOW_ONE, ONE, TINY


class InductionStep(NamedTuple):
    """State s chooses among the pairs from `first[s]` up to `last[s]`, and maximises.

    Its pair goes to `policy`, and that pair's entry of `actions` to `taken`.
    """

    first: Indices
    last: Indices
    source: Indices
    reward: Values
    discount: Values
    later: Values
    values: Values
    policy: Indices
    actions: Choices
    taken: Choices


@kernel(_nrt=False, fastmath={"contract"})
def average_rows(
    rows: CsrMatrix, sign: float, later: Values, means: Values, first: int, last: int
) -> None:
    """With a `sign`, values are chances times it: a mean is 0 or ±1 only if all its terms are."""
    for row in range(np.uint64(first), np.uint64(last)):
        entry, end = np.uint64(rows.first_entry[row]), rows.first_entry[row + ONE]
        total, least, most = 0.0, 1.0, 0.0
        while entry < end:
            value = later[rows.column[entry]]
            total, entry = total + rows.weight[entry] * value, entry + ONE
            least, most = min(least, sign * value), max(most, sign * value)
        if sign:
            total = sign * (
                most if least == 1 or not most else min(max(sign * total, TINY), BELOW_ONE)
            )
        means[row] = total


@kernel(parallel=True)
def average_rows_parallel(
    rows: CsrMatrix, sign: float, later: Values, means: Values, count: int
) -> None:
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        average_rows(rows, sign, later, means, first, last)


@kernel(_nrt=False, fastmath={"contract"})
def choose(step: InductionStep, first: int, last: int) -> None:
    source, reward, discount, later = step.source, step.reward, step.discount, step.later
    varies, common = len(discount) > 1, discount[0]
    for state in range(np.uint64(first), np.uint64(last)):
        pair = choice = np.uint64(step.first[state])
        best, end = (
            reward[pair] + (discount[pair] if varies else common) * later[source[pair]],
            step.last[state],
        )
        pair += ONE
        while pair < end:
            value = reward[pair] + (discount[pair] if varies else common) * later[source[pair]]
            choice = pair if value > best else choice
            best, pair = value if value > best else best, pair + ONE
        step.values[state], step.policy[state] = best, choice
        step.taken[state] = step.actions[choice]


@kernel(parallel=True)
def choose_parallel(step: InductionStep, count: int) -> None:
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        choose(step, first, last)
