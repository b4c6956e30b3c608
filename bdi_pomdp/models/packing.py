"""Copy the rows of a model's pairs out of the user's matrices, in one pass.

The pass checks each row, scales it to sum to 1, and keeps it only if it is new. It reads the
matrices where they lie, by their addresses, so that the model's own copy is the only one made.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.kernels import kernel, primitive
from bdi_pomdp.models.arrays import FloatMatrix, canonical, count_entries
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs, offsets

# The row of a pair whose probabilities are not a distribution.
NO_ROW = np.uint32(2**32 - 1)

# The columns of the table that describes the matrices. A dense one has no starts, and one row of
# columns for all its rows.
_STARTS, _COLUMNS, _WEIGHTS, _LENGTH = range(4)
_IRREGULAR = -1
_NOT_POSITIVE, _UNSORTED = 1, 2
_GOLDEN, _HALF_GOLDEN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x9E3779B9)


class StoredRows(NamedTuple):
    """Each pair's row, and the rows as CSR arrays. Those of the offered pairs come first."""

    row: Indices
    first_entry: Indices
    successor: Indices
    probability: Values


def store_rows(
    matrices: Sequence[FloatMatrix],
    pairs: tuple[Choices, Choices, Choices],
    offered: Mask,
    terminal: Mask,
    tolerance: float,
    share_all: bool = False,
) -> StoredRows:
    """Store the row of each pair, given as its state, its matrix, and its row there.

    A terminal state's pairs stay put. A row whose sum misses 1 by more than `tolerance`, or that
    has a negative entry, becomes `NO_ROW`.
    """
    columns = tuple(np.ascontiguousarray(each, np.int32) for each in pairs)
    count, width = len(offered), len(terminal)
    # Pages that are never written take no memory, and are given back below.
    room = sum(map(count_entries, matrices)) + width
    if terminal.any():
        room += int(np.count_nonzero(terminal[columns[0]]))
    stored = StoredRows(
        np.empty(count, np.uint32),
        np.zeros(count + 1, np.uint32),
        np.empty(room, np.uint32),
        np.empty(room),
    )
    # Solvers gain from shared rows only if these are under a third of the pairs.
    remembered = count if share_all else max(count // 3 + 1, min(count, 4096))
    for _ in range(2):  # The second time, on canonical matrices.
        arrays, index_type = _plain_arrays(matrices)
        addresses = np.array([[*map(_address, each), each[-1].size] for each in arrays], np.int64)
        table = np.zeros(1 << (3 * remembered // 2).bit_length(), np.uint64)
        like: Choices = np.empty(0, index_type)
        source = addresses, like, matrices[0].shape[0]
        rows = _copy_rows(source, columns, offered, terminal, tolerance, stored, table, remembered)
        if rows != _IRREGULAR:
            break
        matrices = [canonical("transitions", each) for each in matrices]
    assert rows != _IRREGULAR
    entries = stored.first_entry[rows]
    stored.first_entry.resize(rows + 1, refcheck=False)
    stored.successor.resize(entries, refcheck=False)
    stored.probability.resize(entries, refcheck=False)
    return stored


def pack(
    owners: Choices, matrix: sparse.csr_array, sources: Choices, reward: Values, discount: Values
) -> Pairs:
    """Store pairs, sorted by their `owners`, that move by the rows `sources` of a matrix.

    Its rows have no negative entry, and are scaled to sum to 1.
    """
    count, size = len(owners), matrix.shape[1]
    if np.diff(matrix.indptr)[sources].sum() > matrix.nnz:
        matrix, sources = matrix[sources], np.arange(count)
    pairs = owners, np.zeros(count, np.int32), sources
    stored = store_rows([matrix], pairs, np.ones(count, bool), np.zeros(size, bool), np.inf)
    return Pairs(offsets(np.bincount(owners, minlength=size)), reward, discount, *stored)


def _plain_arrays(matrices: Sequence[FloatMatrix]) -> tuple[list[list[Any]], type]:
    """Each matrix's contiguous starts, columns and weights, with one type for all indices."""
    # Narrowing a few indices costs less than compiling the kernel for a second type.
    wide = sum(m.nnz for m in matrices if not isinstance(m, np.ndarray) and m.indices.itemsize > 4)
    index_type = np.int64 if wide > 2**20 else np.int32
    arrays: list[list[Any]] = []
    for each in matrices:
        if isinstance(each, np.ndarray):
            columns = np.arange(each.shape[1], dtype=index_type)
            arrays.append([None, columns, np.ascontiguousarray(each, np.float64)])
        else:
            indices = (
                np.ascontiguousarray(part, index_type) for part in (each.indptr, each.indices)
            )
            arrays.append([*indices, np.ascontiguousarray(each.data, np.float64)])
    return arrays, index_type


def _address(array: NDArray[Any] | None) -> int:
    return 0 if array is None else array.ctypes.data


def _pointer(typing_context: Any, address: Any, length: Any, like: Any) -> Any:
    """An address as a pointer to elements of the type that the array `like` has."""
    from numba import types

    pointer = types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, length, like), generate


@primitive(_pointer)
def _array_at(address: int, length: int, like: NDArray[Any]) -> NDArray[Any]:
    """The array that lies at an address, and has the type of `like`. Compiled, a pointer."""
    memory = (ctypes.c_char * (int(length) * like.itemsize)).from_address(int(address))
    return np.frombuffer(memoryview(memory), like.dtype)


@kernel(_nrt=False)
def _copy_rows(
    matrices: tuple[NDArray[np.int64], Choices, int],
    pairs: tuple[Choices, ...],
    offered: Mask,
    terminal: Mask,
    tolerance: float,
    stored: StoredRows,
    table: NDArray[np.uint64],
    remembered: int,
) -> int:
    """Fill `stored`. Returns the count of rows, or `_IRREGULAR` if a matrix is not canonical.

    `matrices` holds their addresses, an array of their indices' type, and their height.
    Each row is written after the last one kept, and is overwritten if it proves to be known.
    `table` is a hash table of the first `remembered` rows.
    """
    (addresses, index_like, height), (state, matrix, source) = matrices, pairs
    row, first_entry, successor, probability = stored
    width, one = len(terminal), np.uint64(1)
    rows = shared = 0
    for wanted in (True, False):
        for pair in range(np.uint64(len(row))):
            if offered[pair] != wanted:
                continue
            first, at = np.uint64(first_entry[rows]), np.uint32(matrix[pair])
            if terminal[np.uint32(state[pair])]:
                successor[first], probability[first] = state[pair], 1.0
                end, total, digest = first + one, 1.0, _hash(1.0, state[pair])
            else:
                low, count, length = np.int64(source[pair]) * width, width, addresses[at, _LENGTH]
                first_column = addresses[at, _COLUMNS]
                if addresses[at, _STARTS]:
                    starts = _array_at(addresses[at, _STARTS], height + 1, index_like)
                    low = np.int64(starts[source[pair]])
                    count = starts[source[pair] + 1] - low
                    first_column += low * index_like.itemsize
                if not (
                    0 <= low <= low + count <= length and count <= len(successor) - np.int64(first)
                ):
                    return _IRREGULAR
                weights = _array_at(addresses[at, _WEIGHTS] + 8 * low, count, probability)
                columns = _array_at(first_column, count, index_like)
                if count and not (0 <= columns[0] <= columns[count - 1] < width):
                    return _IRREGULAR
                end = first + np.uint64(count)
                total, digest, flaws = _copy_row(weights, columns, count, stored, first)
                if flaws & _UNSORTED:
                    return _IRREGULAR
                if flaws:
                    end, total, digest = _drop_zeros(stored, first, end)
            # A sum that is 1 but for rounding is left, so that a saved model reads back the same.
            rounding = 1.1e-16 * (end - first + one)
            if not abs(total - 1.0) <= rounding / 2:
                _, total, _ = _drop_zeros(stored, first, end)  # Summed in order, on any machine.
                if not abs(total - 1.0) <= tolerance:
                    row[pair] = NO_ROW
                    continue
                for entry in range(first, end if abs(total - 1.0) > rounding else first):
                    probability[entry] /= total
            first_entry[rows + 1], number = end, rows
            # Once the table is full, looking rows up must have been worth the time.
            if rows < remembered or 16 * shared > rows:
                number = _look_up(stored, rows, digest, table, rows < remembered)
            row[pair] = number
            rows, shared = rows + (number == rows), shared + (number != rows)
    return rows


@kernel(_nrt=False, fastmath={"reassoc"})
def _copy_row(
    weights: Values, columns: Choices, count: int, stored: StoredRows, first: np.uint64
) -> tuple[float, np.uint64, int]:
    """Returns the row's sum, its hash and its flaws. It has no branches, so that it vectorises."""
    total, digest, flaws = 0.0, np.uint64(0), 0
    for step in range(np.uint64(count)):
        weight, column = weights[step], columns[step]
        stored.successor[first + step], stored.probability[first + step] = column, weight
        total += weight
        digest += _hash(weight, column)
        flaws |= 0 if weight > 0 else _NOT_POSITIVE
    for step in range(1, count):
        flaws |= 0 if columns[step] > columns[step - 1] else _UNSORTED
    return total, digest, flaws


@kernel(_nrt=False)
def _drop_zeros(
    stored: StoredRows, first: np.uint64, end: np.uint64
) -> tuple[np.uint64, float, np.uint64]:
    """Returns the row's new end, its sum (NaN if an entry is negative), and its hash."""
    kept, total, digest = first, 0.0, np.uint64(0)
    for entry in range(first, end):
        weight, column = stored.probability[entry], stored.successor[entry]
        if weight != 0:
            stored.successor[kept], stored.probability[kept] = column, weight
            kept += np.uint64(1)
            total += weight if weight > 0 else np.nan
            digest += _hash(weight, column)
    return kept, total, digest


@kernel(inline="always")
def _hash(weight: float, column: int) -> np.uint64:
    """A product of two halves, which processors can vectorise where they cannot a full one."""
    bits, spread = np.float64(weight).view(np.uint64), np.uint64(np.uint32(column)) * _HALF_GOLDEN
    low, high = np.uint32(bits + spread), np.uint32((bits >> np.uint64(32)) ^ spread)
    return np.uint64(low) * np.uint64(high) + bits


@kernel(inline="always")
def _look_up(
    stored: StoredRows, new: int, digest: np.uint64, table: NDArray[np.uint64], remember: bool
) -> int:
    """The number of an earlier row that equals row `new`, or else `new`.

    A slot of the hash table holds half of a row's hash, and its number plus one.
    """
    _, first_entry, successor, probability = stored
    first, length = first_entry[new], first_entry[new + 1] - first_entry[new]
    half, mask = np.uint64(32), np.uint64(len(table) - 1)
    digest = (digest ^ (digest >> half)) * _GOLDEN
    tag = digest >> half
    slot = (digest ^ tag) & mask
    while table[slot]:
        known = np.uint32(table[slot])
        if table[slot] >> half == tag:
            other = first_entry[known - np.uint32(1)]
            same = first_entry[known] - other == length
            for step in range(length if same else np.uint32(0)):
                same &= probability[first + step] == probability[other + step]
                same &= successor[first + step] == successor[other + step]
            if same:
                return np.int64(known) - 1  # type: ignore[return-value]
        slot = (slot + np.uint64(1)) & mask
    if remember:
        table[slot] = tag << half | np.uint64(new + 1)
    return new
