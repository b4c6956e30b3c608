"""Copy the rows of a model's pairs out of the user's matrices, in one pass.

The pass checks each row, scales it to sum to 1, and keeps it only if it is new. It reads the
matrices where they lie, by their addresses, so that the model's own copy is the only one made.
"""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.extending import intrinsic, overload
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.arrays import FloatMatrix, canonical, count_entries
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Indices, Mask, Pairs, offsets

# The row of a pair whose probabilities are not a distribution.
NO_ROW = np.uint32(2**32 - 1)

# The columns of the table that describes the matrices. A dense one has no starts and no columns.
_STARTS, _COLUMNS, _WEIGHTS, _LENGTH = range(4)
_IRREGULAR = -1
_GOLDEN, _ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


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
    remembered = max(count // 3 + 1, min(count, 4096))
    for _ in range(2):
        arrays, index_type = _plain_arrays(matrices)
        addresses = np.array([[*map(_address, each), each[-1].size] for each in arrays], np.int64)
        table = np.zeros(1 << (3 * remembered // 2).bit_length(), np.uint64)
        rows = _copy_rows(
            addresses, np.empty(0, index_type), matrices[0].shape[0], columns, offered, terminal,
            tolerance, stored, table, remembered,
        )  # fmt: skip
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
            arrays.append([None, None, np.ascontiguousarray(each, np.float64)])
        else:
            indices = (
                np.ascontiguousarray(part, index_type) for part in (each.indptr, each.indices)
            )
            arrays.append([*indices, np.ascontiguousarray(each.data, np.float64)])
    return arrays, index_type


def _address(array: NDArray[Any] | None) -> int:
    return 0 if array is None else array.ctypes.data


def _array_at(address: int, length: int, like: NDArray[Any]) -> NDArray[Any]:
    """The array that lies at an address, and has the type of `like`."""
    memory = (ctypes.c_char * (int(length) * like.itemsize)).from_address(int(address))
    return np.frombuffer(memoryview(memory), like.dtype)


@overload(_array_at)
def _compiled_array_at(address, length, like):  # type: ignore[no-untyped-def]
    return lambda address, length, like: carray(_pointer(address, like), length)


@intrinsic
def _pointer(typing_context: Any, address: Any, like: Any) -> Any:
    """An address as a pointer to elements of the type that the array `like` has."""
    pointer = types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(pointer))

    return pointer(address, like), generate


@kernel()
def _copy_rows(
    addresses: NDArray[np.int64],
    index_like: Choices,
    height: int,
    pairs: tuple[Choices, ...],
    offered: Mask,
    terminal: Mask,
    tolerance: float,
    stored: StoredRows,
    table: NDArray[np.uint64],
    remembered: int,
) -> int:
    """Fill `stored`. Returns the count of rows, or `_IRREGULAR` if a matrix is not canonical.

    Each row is written after the last one kept, and is overwritten if it proves to be known.
    `table` is a hash table of the first `remembered` rows; a slot holds half of a row's hash, and
    its number plus one.
    """
    state, matrix, source = pairs
    row, first_entry, successor, probability = stored
    bits, width = probability.view(np.uint64), len(terminal)
    one, half = np.uint64(1), np.uint64(32)
    rows = 0
    for wanted in (True, False):
        for pair in range(len(row)):
            if offered[pair] != wanted:
                continue
            first = end = np.uint64(first_entry[rows])
            place, total, valid = addresses[matrix[pair]], 0.0, True
            weights = _array_at(place[_WEIGHTS], place[_LENGTH], probability)
            if terminal[state[pair]]:
                successor[end], probability[end], total = state[pair], 1.0, 1.0
                end += one
            elif place[_STARTS] == 0:
                start = np.uint64(np.int64(source[pair]) * width)
                for column in range(np.uint64(width)):
                    weight = weights[start + column]
                    successor[end], probability[end] = column, weight
                    end += np.uint64(weight != 0)
                    total += weight
                    valid &= weight >= 0
            else:
                starts = _array_at(place[_STARTS], height + 1, index_like)
                columns = _array_at(place[_COLUMNS], place[_LENGTH], index_like)
                low, high = np.int64(starts[source[pair]]), np.int64(starts[source[pair] + 1])
                room = len(probability) - np.int64(end)
                if not (0 <= low <= high <= len(weights) and high - low <= room):
                    return _IRREGULAR
                previous, regular = np.int64(-1), True
                for entry in range(np.uint64(low), np.uint64(high)):
                    weight, following = weights[entry], np.int64(columns[entry])
                    successor[end], probability[end] = following, weight
                    end += one
                    total += weight
                    valid &= weight > 0
                    regular &= (following > previous) & (weight != 0)
                    previous = following
                if not regular or previous >= width:
                    return _IRREGULAR
            if not (valid and abs(total - 1.0) <= tolerance):
                row[pair] = NO_ROW
                continue
            # A sum that is 1 but for rounding is left, so that a saved model reads back the same.
            if abs(total - 1.0) > 1.1e-16 * (end - first + one):
                for entry in range(first, end):
                    probability[entry] /= total

            digest = np.uint64(0)
            for entry in range(first, end):
                mixed = bits[entry] + successor[entry] * _GOLDEN
                digest += (mixed ^ (mixed >> half)) * _ODD
            digest = (digest ^ (digest >> half)) * _GOLDEN
            tag, mask = digest >> half, np.uint64(len(table) - 1)
            slot, number = (digest ^ tag) & mask, rows
            while table[slot] and number == rows:
                if table[slot] >> half == tag:
                    known = int(np.uint32(table[slot])) - 1
                    other = np.uint64(first_entry[known])
                    same = first_entry[known + 1] - other == end - first
                    for step in range(end - first if same else np.uint64(0)):
                        same &= bits[first + step] == bits[other + step]
                        same &= successor[first + step] == successor[other + step]
                    number = known if same else rows
                slot = (slot + one) & mask
            row[pair] = number
            if number == rows:
                rows += 1
                first_entry[rows] = end
                if rows <= remembered:
                    table[slot] = tag << half | np.uint64(rows)
    return rows
