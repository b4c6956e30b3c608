"""Terminal states of a POMDP, which its solvers see as states that are never left."""

import numpy as np
from scipy import sparse

from bdi_pomdp.models.pairs import Mask


def never_left(transitions: sparse.csr_array, terminal: Mask) -> sparse.csr_array:
    """The rows `action * states + state`, in which each terminal state leads to itself."""
    states = np.arange(transitions.shape[0]) % len(terminal)
    rows = np.flatnonzero(terminal[states])
    return _made_certain(transitions, rows, states[rows])


def never_silent(observations: sparse.csr_array, terminal: Mask) -> sparse.csr_array:
    """Likewise, with the first observation wherever a terminal state was given none."""
    states = np.arange(observations.shape[0]) % len(terminal)
    rows = np.flatnonzero(terminal[states] & (observations.sum(axis=1) == 0))
    return _made_certain(observations, rows, np.zeros_like(rows))


def _made_certain(
    matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray
) -> sparse.csr_array:
    if not len(rows):
        return matrix
    kept = matrix.copy()
    kept.data[np.isin(matrix.tocoo().row, rows)] = 0
    return kept + sparse.csr_array((np.ones(len(rows)), (rows, columns)), matrix.shape)
