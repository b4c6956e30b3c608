"""The stored form of an MDP: its available state-action pairs, and their distinct rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Choices, Values

Indices = NDArray[np.uint32]
Mask = NDArray[np.bool_]

MAX_ENTRIES = 2**31 - 1


class Pairs(NamedTuple):
    """A maximising model, in the arrays that kernels read.

    State s owns the pairs from `first_pair[s]` up to `first_pair[s + 1]`, at least one. Pair p
    moves by row `row[p]` of a CSR matrix with sorted successors, and pairs that move alike share a
    row. `discount` holds one number for each pair, or one for all. Indices are unsigned, which
    spares kernels the test for negative ones.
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


def pack(
    owners: Choices, matrix: sparse.csr_array, sources: Choices, reward: Values, discount: Values
) -> Pairs:
    """Store pairs, sorted by their `owners`, that move by the rows `sources` of a matrix.

    The matrix is canonical and checked. Its rows are scaled to sum to 1.
    """
    bits = matrix.data.view(np.uint64)
    row, distinct = _share_rows(*_unsigned_indices(matrix), bits, sources.astype(np.uint32))
    kept = matrix[distinct]
    first_entry, successor = _unsigned_indices(kept)
    _normalise(first_entry, kept.data)
    first_pair = offsets(np.bincount(owners, minlength=matrix.shape[1]))
    return Pairs(first_pair, reward, discount, row, first_entry, successor, kept.data)


def _unsigned_indices(matrix: sparse.csr_array) -> tuple[Indices, Indices]:
    starts, columns = (np.asarray(each, np.int32) for each in (matrix.indptr, matrix.indices))
    return starts.view(np.uint32), columns.view(np.uint32)


@kernel()
def _share_rows(
    first_entry: Indices, successor: Indices, bits: NDArray[np.uint64], sources: Indices
) -> tuple[Indices, Indices]:
    """Number the distinct rows among `sources`, by hashing. Also returns one source for each."""
    capacity = 2
    while capacity < 2 * len(sources):
        capacity *= 2
    table = np.full(capacity, -1, np.int32)
    row = np.empty(len(sources), np.uint32)
    distinct = np.empty(len(sources), np.uint32)
    digests = np.empty(len(sources), np.uint64)
    count = 0
    for pair in range(len(sources)):
        source = sources[pair]
        first, last = first_entry[source], first_entry[source + 1]
        digest = np.uint64(0)
        for entry in range(first, last):
            digest = (digest ^ bits[entry] ^ successor[entry]) * np.uint64(0x9E3779B97F4A7C15)
            digest ^= digest >> np.uint64(32)
        place = np.int64(digest & np.uint64(capacity - 1))
        while table[place] >= 0:
            known = table[place]
            if digests[known] == digest:
                other = first_entry[distinct[known]]
                same = first_entry[distinct[known] + 1] - other == last - first
                for step in range(last - first if same else np.uint32(0)):
                    same &= bits[first + step] == bits[other + step]
                    same &= successor[first + step] == successor[other + step]
                if same:
                    break
            place = (place + 1) & (capacity - 1)
        if table[place] < 0:
            table[place], distinct[count], digests[count] = count, source, digest
            count += 1
        row[pair] = table[place]
    return row, distinct[:count]


@kernel()
def _normalise(first_entry: Indices, probability: Values) -> None:
    for row in range(len(first_entry) - 1):
        total = 0.0
        for entry in range(first_entry[row], first_entry[row + 1]):
            total += probability[entry]
        # A sum that is 1 but for its own rounding is left, so a saved model reads back the same.
        if abs(total - 1.0) > 1.1e-16 * (first_entry[row + 1] - first_entry[row] + 1):
            for entry in range(first_entry[row], first_entry[row + 1]):
                probability[entry] /= total
