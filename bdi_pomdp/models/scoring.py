"""Find the best alpha vector for many sparse beliefs at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

if TYPE_CHECKING:
    from bdi_pomdp.policies.alpha_vectors import AlphaVectors

# Vectors with more values than this in full are compared on their own states only.
_MAX_IN_FULL = 2**24


class VectorScorer:
    """`width` is about how many numbers it takes to score one belief."""

    def __init__(self, policy: AlphaVectors) -> None:
        self._policy, self._in_full = policy, None
        self.width = max(len(policy), policy.state_count)
        # A horizon has a group for each step, and one step's vectors are few.
        if policy.horizon or len(policy) * policy.state_count <= _MAX_IN_FULL:
            self._in_full = np.ascontiguousarray(policy.vectors.T)
            return
        self._groups = [(own, np.ascontiguousarray(values.T)) for own, values in policy._groups]
        sizes = [len(states) for states, _ in self._groups]
        states = np.concatenate([states for states, _ in self._groups])
        arrays = np.ones(len(states)), states, np.append(0, np.cumsum(sizes))
        self._members = sparse.csr_array(arrays, (len(sizes), policy.state_count)).T.tocsr()
        self.width = max(len(policy), int(np.median(sizes)))

    def best(self, beliefs: sparse.csr_array, due: NDArray[np.bool_] | None) -> NDArray[np.intp]:
        """For each row, the best of the vectors that are `due`, or of all."""
        if self._in_full is None:
            return self._by_groups(beliefs).argmax(axis=1)
        if due is None:
            return (beliefs @ self._in_full).argmax(axis=1)
        return np.flatnonzero(due)[(beliefs @ self._in_full[:, due]).argmax(axis=1)]

    def _by_groups(self, beliefs: sparse.csr_array) -> NDArray[np.float64]:
        floor, masses, first = self._policy._floor, (beliefs @ self._members).tocsc(), 0
        scores = np.full((beliefs.shape[0], len(self._policy)), floor)
        for group, (states, values) in enumerate(self._groups):
            rows = masses.indices[masses.indptr[group] : masses.indptr[group + 1]]
            if len(rows):
                whole = beliefs[rows]
                inside = whole[:, states]
                partly = np.diff(inside.indptr) < np.diff(whole.indptr)
                outside = floor * partly * (1 - inside.sum(axis=1))
                scores[rows, first : first + values.shape[1]] = inside @ values + outside[:, None]
            first += values.shape[1]
        return scores
