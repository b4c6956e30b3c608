"""The array types, kernel options and ragged-array helpers that the POMDP solvers share."""

from functools import partial
from typing import cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bdi_pomdp.common.kernels import kernel

Floats = NDArray[np.float64]
# Of indices, or of records. Kernels read a record's fields as attributes, which no dtype can state.
Array = np.ndarray

# These kernels allocate nothing, so they can do without counting references to their arrays.
lean_kernel = partial(kernel, _nrt=False)

# Passing every whole number as this type keeps each kernel to one compiled signature.
signed = cast(type[int], np.int64)


def enlarged(array: Array, size: int, factor: int = 2) -> Array:
    """The array itself if it has `size` rows, else a zero-padded copy of `factor` times that."""
    if size <= len(array):
        return array
    larger = np.zeros((factor * int(size), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def record(**fields: DTypeLike) -> np.dtype[np.void]:
    """An aligned structured type, whose fields kernels read as attributes."""
    return np.dtype(list(fields.items()), align=True)


def ranges(first: Array, sizes: Array) -> Array:
    """The concatenation of `arange(first[i], first[i] + sizes[i])`."""
    return np.repeat(first - offsets(sizes)[:-1], sizes) + np.arange(sizes.sum())


def offsets(sizes: Array) -> Array:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
