"""A finite partially observable Markov decision process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError


class POMDP:
    """`transitions[a][s, t]`, `observations[a][t, o]` and `rewards[s, a]`."""

    def __init__(
        self,
        transitions: Any,
        observations: Any,
        rewards: Any = None,
        *,
        discount: float,
        start: Any = None,
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
        observation_names: Sequence[str] | None = None,
        costs: Any = None,
    ) -> None:
        self.transitions = tuple(_stochastic(each, "transitions") for each in transitions)
        self.observations = tuple(_stochastic(each, "observations") for each in observations)
        self.n_actions = len(self.transitions)
        self.n_states, self.n_observations = self.observations[0].shape
        self.costs = costs is not None
        given = np.array(costs if self.costs else rewards, dtype=np.float64, order="C")
        self.rewards = 0.0 - given if self.costs else given
        self.discount = float(discount)
        weights = np.ones(self.n_states) if start is None else np.array(start, dtype=np.float64)
        self.start = weights / weights.sum()
        self.state_names = _names(states, self.n_states)
        self.action_names = _names(actions, self.n_actions)
        self.observation_names = _names(observation_names, self.n_observations)


def _names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count) if names is None else names))


def _stochastic(given: Any, what: str) -> sparse.csr_array:
    matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    sums = matrix.sum(axis=1)
    if not np.allclose(sums, 1, atol=1e-4):
        raise InputError(f"a row of {what} does not sum to 1")
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
    return matrix
