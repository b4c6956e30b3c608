"""The kernels that read a model's rows: products, backups, and copies of a policy's rows.

Each works on a range of rows or states, and has a twin that deals fixed blocks out to threads. No
sum crosses a block, so the result is the same on any number of threads. `_nrt=False` leaves out
reference counting, which would otherwise run in the inner loops.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.kernels import kernel, prange
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp.kernels.prefetch import ROWS_AHEAD, prefetch_row

BLOCKS = 64
# From this length, a vectorised sum of a row repays its set-up.
_LONG_ROW = 16
# With fewer entries than this for each state, a backup's rows are close enough in memory
# to need no prefetching.
SHORT_STATE = 16


class CsrMatrix(NamedTuple):
    """A CSR matrix. `ascending` says that each row's columns are sorted and distinct."""

    first_entry: Indices
    column: Indices
    weight: Values
    ascending: bool


class Backup(NamedTuple):
    """The inputs and outputs of one Bellman backup of `values`.

    A pair's value is at most its ceiling plus `rise`, and it is skipped if that cannot be the best.
    A state changes its action in `policy` only to gain more than `margin`. Tv goes to `out`.
    """

    values: Values
    ceilings: Values
    rise: float
    margin: float
    policy: Indices
    out: Values


class RowCopy(NamedTuple):
    """The vectors that `copy_rows` reads and writes."""

    members: Indices
    slot: Indices
    discount: Values
    residual: Values
    constant: Values
    stamps: NDArray[np.int64]


@kernel(_nrt=False, fastmath={"contract", "reassoc"})
def _long_product(rows: CsrMatrix, first: int, last: int, vector: Values) -> float:
    total = 0.0
    start = np.uint64(rows.column[first])
    if rows.ascending and rows.column[last - 1] - start == last - first - 1:
        for step in range(np.uint64(last - first)):
            total += rows.weight[first + step] * vector[start + step]
    else:
        for entry in range(first, last):
            total += rows.weight[entry] * vector[rows.column[entry]]
    return total


@kernel(inline="always")
def product(rows: CsrMatrix, row: int, vector: Values) -> float:
    """Σ_t weight(row, t) vector(t)."""
    entry, last = np.uint64(rows.first_entry[row]), np.uint64(rows.first_entry[row + 1])
    if last - entry >= _LONG_ROW:
        return _long_product(rows, entry, last, vector)  # type: ignore[arg-type]
    total = 0.0
    while entry < last:
        total += rows.weight[entry] * vector[rows.column[entry]]
        entry += np.uint64(1)
    return total


@kernel(_nrt=False)
def multiply(rows: CsrMatrix, vector: Values, out: Values, first: int, last: int) -> None:
    """out = rows · vector."""
    for row in range(np.uint32(first), np.uint32(last)):
        out[row] = product(rows, row, vector)


@kernel(parallel=True)
def multiply_parallel(rows: CsrMatrix, vector: Values, out: Values, count: int) -> None:
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        multiply(rows, vector, out, first, last)


@kernel(_nrt=False)
def back_up(pairs: Pairs, job: Backup, means: Values, first: int, last: int) -> tuple[int, int]:
    """out(s) = max_a r(s, a) + γ(s, a) Σ_t p(t | s, a) v(t), and `policy` turns greedy.

    `means` holds each row's sum already, or is empty. Returns the number of actions changed and
    of entries read.
    """
    values, ceilings, rise, margin, policy, out = job
    rows = CsrMatrix(pairs.first_entry, pairs.successor, pairs.probability, True)
    far_apart = not len(means) and len(rows.weight) > SHORT_STATE * len(values)
    changed = read = 0
    for state in range(np.uint32(first), np.uint32(last)):
        if far_apart and state + ROWS_AHEAD < last:
            ahead = pairs.row[policy[state + ROWS_AHEAD]]
            prefetch_row(rows.first_entry, rows.column, rows.weight, ahead)
        held = choice = policy[state]
        best = held_value = _action_value(pairs, rows, held, values, means)
        ceilings[held] = best - rise
        read += _length(pairs, held, means)
        for pair in range(pairs.first_pair[state], pairs.first_pair[state + 1]):
            if (pair == held) | (ceilings[pair] + rise < best):
                continue
            value = _action_value(pairs, rows, pair, values, means)
            ceilings[pair] = value - rise
            read += _length(pairs, pair, means)
            if value > best:
                best, choice = value, pair
        out[state] = best
        if best > held_value + margin:
            policy[state] = choice
            changed += 1
    return changed, read


@kernel(parallel=True)
def back_up_parallel(pairs: Pairs, job: Backup, means: Values, count: int) -> tuple[int, int]:
    changed = read = 0
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        counts = back_up(pairs, job, means, first, last)
        changed += counts[0]
        read += counts[1]
    return changed, read


@kernel(inline="always")
def _action_value(pairs: Pairs, rows: CsrMatrix, pair: int, values: Values, means: Values) -> float:
    row = pairs.row[pair]
    mean = means[row] if len(means) else product(rows, row, values)
    discount = pairs.discount[pair] if len(pairs.discount) > 1 else pairs.discount[0]
    return pairs.reward[pair] + discount * mean


@kernel(inline="always")
def _length(pairs: Pairs, pair: int, means: Values) -> int:
    row = pairs.row[pair]
    return 1 if len(means) else int(np.int64(pairs.first_entry[row + 1] - pairs.first_entry[row]))


@kernel(inline="always")
def _stamp(row: int, place: int | np.uint64) -> np.int64:
    """One number that says which row of the source lies at which place of the copy."""
    return np.int64(row) << 32 | np.int64(place)


@kernel(_nrt=False)
def copy_rows(source: CsrMatrix, chain: CsrMatrix, job: RowCopy, first: int, last: int) -> None:
    """Copy the rows `members` to `chain`, and set constant = those rows · residual.

    Column t is scaled by `discount`, one for each state or one for all, and moves to `slot[t]`
    unless the chain is `ascending`. `stamps` says which row the last call left at which place, or
    is −1. Such a row is not fetched again.
    """
    members, slot, discount, residual, constant, stamps = job
    varies, common = len(discount) > 1, discount[0]
    for member in range(np.uint32(first), np.uint32(last)):
        if member + ROWS_AHEAD < last:
            ahead = members[member + ROWS_AHEAD]
            if stamps[member + ROWS_AHEAD] != _stamp(ahead, chain.first_entry[member + ROWS_AHEAD]):
                prefetch_row(source.first_entry, source.column, source.weight, ahead)
        row, place, total = members[member], np.uint64(chain.first_entry[member]), 0.0
        if stamps[member] == _stamp(row, place):
            constant[member] = product(chain, member, residual) / common
            continue
        stamps[member] = _stamp(row, place)
        entry, end = np.uint64(source.first_entry[row]), np.uint64(source.first_entry[row + 1])
        while entry < end:
            state, weight = source.column[entry], source.weight[entry]
            entry += np.uint64(1)
            total += weight * residual[state]
            chain.column[place] = state if chain.ascending else slot[state]
            chain.weight[place] = weight * (discount[state] if varies else common)
            place += np.uint64(1)
        constant[member] = total


@kernel(parallel=True)
def copy_rows_parallel(source: CsrMatrix, chain: CsrMatrix, job: RowCopy, count: int) -> None:
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        copy_rows(source, chain, job, first, last)


@kernel()
def block_range(block: int, count: int) -> tuple[int, int]:
    return count * int(np.int64(block)) // BLOCKS, count * int(np.int64(block) + 1) // BLOCKS
