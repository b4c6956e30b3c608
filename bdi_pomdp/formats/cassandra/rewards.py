"""Collapse a file's rewards to R(s, a) = Σ_t T(t | s, a) Σ_o O(o | t, a) R(a, s, t, o).

Rewards are looked up only where a transition can happen, and observations are gone through only
if some entry names one.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.formats.cassandra.entries import Cells, Entries
from bdi_pomdp.formats.words import Positions

_STATE, _NEXT_STATE, _OBSERVATION = 1, 2, 3
_BATCH = 2**20


def expected_rewards(
    entries: Entries,
    transitions: sparse.csr_array,
    observations: sparse.csr_array | None,
    require_room: Callable[[int, int], None],
) -> NDArray[np.float64]:
    """The rewards as [state][action]. Both matrices have the row `action * states + state`."""
    n_actions, n_states = entries.shape[:2]
    pairs = np.arange(n_actions * n_states, dtype=np.int32)
    last_axis = max((axis for axes in entries.patterns for axis in axes), default=0)
    if last_axis < _NEXT_STATE:
        rewards, _ = entries.at(np.divmod(pairs, n_states))
    else:
        rows = np.repeat(pairs, np.diff(transitions.indptr))
        cells = [*np.divmod(rows, n_states), transitions.indices]
        values, positions = entries.at(cells, without=_OBSERVATION)
        if observations is not None and last_axis == _OBSERVATION:
            values = _over_observations(entries, cells, positions, observations, require_room)
        rewards = _row_means(values, transitions)
    return np.ascontiguousarray(rewards.reshape(n_actions, n_states).T)


def _over_observations(
    entries: Entries,
    cells: Cells,
    positions: Positions,
    observations: sparse.csr_array,
    require_room: Callable[[int, int], None],
) -> NDArray[np.float64]:
    """Each transition's mean reward. `positions` are those of its entry for all observations.

    Transitions into one state have the same mean if that entry is the same, unless some entry
    names both the state left and an observation. So one of each such class is worked out.
    """
    action, state, following = cells
    n_states = entries.shape[_STATE]
    singled_out = np.zeros(n_states, bool)
    culprit = 0
    for axes, pattern in entries.patterns.items():
        if _OBSERVATION in axes:
            culprit = max(culprit, int(pattern.positions.max()))
            if _STATE in axes:
                singled_out[entries.indices(axes, pattern.keys)[_STATE]] = True
    rows = action.astype(np.int64) * n_states + following
    variant = np.where(singled_out[state], state, n_states + 1 + positions.astype(np.int64))
    _, samples, classes = np.unique(rows << 32 | variant, return_index=True, return_inverse=True)
    ends = np.cumsum(np.diff(observations.indptr)[rows[samples]], dtype=np.int64)
    require_room(int(ends[-1]), culprit)
    means = []
    for batch in np.split(samples, np.flatnonzero(np.diff(ends // _BATCH)) + 1):
        seen = observations[rows[batch]]
        owners = np.repeat(batch, np.diff(seen.indptr))
        values, _ = entries.at([*(index[owners] for index in cells), seen.indices])
        means.append(_row_means(values, seen))
    return np.concatenate(means)[classes]


def _row_means(values: NDArray[np.float64], weights: sparse.csr_array) -> NDArray[np.float64]:
    """Each row's weighted mean, kept within its range: that of equal values is then exact."""
    starts = weights.indptr[:-1]
    means = np.add.reduceat(values * weights.data, starts)
    return means.clip(np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts))
