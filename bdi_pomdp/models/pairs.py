"""The stored form of an MDP: its available state-action pairs, and their distinct rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.models.operator import Choices, Values

Indices = NDArray[np.uint32]
Mask = NDArray[np.bool_]

MAX_ENTRIES = 2**31 - 1


class Pairs(NamedTuple):
    """A maximising model, in the arrays that kernels read.

    State s owns the pairs from `first_pair[s]` up to `first_pair[s + 1]`, at least one. Pair p
    moves by row `row[p]` of a CSR matrix with sorted successors, which other pairs may share.
    `discount` holds one number for each pair, or one for all. Indices are unsigned, which spares
    kernels the test for negative ones.
    """

    first_pair: Indices
    reward: Values
    discount: Values
    row: Indices
    first_entry: Indices
    successor: Indices
    probability: Values

    @property
    def size(self) -> int:
        return len(self.first_pair) - 1

    def owners(self) -> NDArray[np.intp]:
        """The state of each pair."""
        return np.repeat(np.arange(self.size), np.diff(self.first_pair))

    def rows(self) -> sparse.csr_array:
        """The distinct rows, on the same memory."""
        arrays = self.probability, self.successor.view(np.int32), self.first_entry.view(np.int32)
        return sparse.csr_array(arrays, shape=(len(self.first_entry) - 1, self.size))

    def expect(self, values: Values) -> Values:
        """For each pair, the mean of `values` over its successors."""
        return (self.rows() @ values)[self.row]

    def best(self, scores: Values) -> Values:
        """For each state, the greatest score among its pairs."""
        return np.maximum.reduceat(scores, self.first_pair[:-1])

    def first(self, chosen: Mask) -> Indices:
        """For each state, the first of its pairs that is chosen. Each must have one."""
        numbers = np.flatnonzero(chosen)
        return numbers[np.searchsorted(numbers, self.first_pair[:-1])].astype(np.uint32)

    def select(self, numbers: Choices, first_pair: Choices | None = None) -> "Pairs":
        """The model with these pairs only: one for each state, unless `first_pair` groups them."""
        if first_pair is None:
            first_pair = np.arange(len(numbers) + 1)
        return self._replace(
            first_pair=first_pair.astype(np.uint32),
            reward=self.reward[numbers],
            discount=self.discount if len(self.discount) == 1 else self.discount[numbers],
            row=self.row[numbers],
        )


def offsets(counts: NDArray[Any]) -> Indices:
    """Where each group starts, and the last one ends, given their sizes."""
    starts = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, out=starts[1:])
    return starts
