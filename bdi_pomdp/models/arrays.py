"""Turn what users give into checked arrays and matrices."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.operator import Values

Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix | dict[Any, Any]
Matrices: TypeAlias = Matrix | Iterable[Matrix]
# Float64, and often on the caller's own memory.
FloatMatrix: TypeAlias = Values | sparse.csr_array


def numbers(name: str, given: Any) -> Values:
    """An array of real numbers, which may be the caller's own memory."""
    try:
        array = np.asarray(given.toarray() if sparse.issparse(given) else given)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
        found = f"values of type {array.dtype}"
    except (TypeError, ValueError, OverflowError):
        found = "rows of unequal length, or something other than numbers"
    raise InputError(f"{name} must be a rectangular array of real numbers, but holds {found}")


def as_matrix(name: str, given: Any) -> FloatMatrix:
    """A dense matrix stays dense. A CSR matrix's indices are checked only when they are read."""
    if not sparse.issparse(given):
        given = numbers(name, given)
    elif _is_ready(given):
        return given
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a matrix of real numbers, not {given.dtype} of shape {given.shape}"
        )
    if not sparse.issparse(given):
        return given
    if given.format != "csr":
        given = _well_formed(name, given)
    try:
        return sparse.csr_array(given, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{name} is not a well-formed sparse matrix: {error}") from None


def canonical(name: str, given: FloatMatrix) -> sparse.csr_array:
    """With sorted, distinct and nonzero entries. The caller's arrays are left alone."""
    matrix = _well_formed(name, sparse.csr_array(given))
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def count_entries(matrix: FloatMatrix) -> int:
    """At least the number of entries that are not zero."""
    if not isinstance(matrix, np.ndarray):
        return len(matrix.data)
    return matrix.size if matrix.size < 2**24 else int(np.count_nonzero(matrix))


def _is_ready(matrix: sparse.sparray) -> bool:
    """Whether it needs no conversion, which is slow for a model with hundreds of actions."""
    if type(matrix) is not sparse.csr_array or matrix.dtype != np.float64 or matrix.ndim != 2:
        return False
    return len(matrix.indptr) == matrix.shape[0] + 1 and len(matrix.indices) == len(matrix.data)


def _well_formed(name: str, matrix: sparse.sparray) -> sparse.sparray:
    """scipy trusts a compressed matrix's indices, and crashes on wrong ones."""
    try:
        if hasattr(matrix, "check_format"):
            matrix = type(matrix)(matrix)
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{name} is not a well-formed sparse matrix: {error}") from None
    return matrix
