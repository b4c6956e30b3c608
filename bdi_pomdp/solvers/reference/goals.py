"""Policy iteration for the chance of reaching a goal, and for the total until it is reached."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask
from bdi_pomdp.solvers.reference.rewards import NOISE, solve_chain

_DENSE_STATES = 300


class GoalModel(NamedTuple):
    """A row of `moves` for each pair. `reward` is maximised, and is None for a chance."""

    moves: sparse.csr_array
    owner: Choices
    reward: Values | None
    goal: Mask
    avoid: Mask


class GoalReference:
    """Values are maximised: a chance that is minimised is negated.

    If `missing_is_best`, the optimiser wants never to arrive. That is so for the least chance and
    for the greatest cost.
    """

    def __init__(self, model: GoalModel, missing_is_best: bool, relative: bool) -> None:
        self.moves, self.owner, self.reward, self.goal, avoid = model
        self.ends, self.missing_is_best, self.relative = (
            self.goal | avoid,
            missing_is_best,
            relative,
        )
        self.first = np.searchsorted(self.owner, np.arange(len(self.goal)))

    def best(self, scores: Values) -> Values:
        return np.maximum.reduceat(scores, self.first)

    def worth(self, policy: Choices) -> Values:
        chain, sign = self.moves[policy], -1.0 if self.missing_is_best else 1.0
        hopeful = self._distances(policy, self.goal) < np.inf
        sure = self._distances(policy, ~hopeful) == np.inf
        if self.reward is None:
            values = self._until_leaving(chain, hopeful & ~sure, chain @ (1.0 * sure))
            return sign * np.where(sure, 1.0, values)
        values = self._until_leaving(chain, sure & ~self.goal, self.reward[policy])
        return np.where(sure, values, -sign * np.inf)

    def steps(self, policy: Choices) -> float:
        """The most steps over which a small loss can add up."""
        moving = (self._distances(policy, self.goal) < np.inf) & ~self.goal
        return self._until_leaving(self.moves[policy], moving, np.ones(len(policy))).max(initial=1)

    def improve(self, policy: Choices) -> Choices:
        policy, seen = self._start(policy.astype(np.int64)), set()
        arriving = np.isfinite(self.worth(policy))
        while (key := hash(policy.tobytes())) not in seen:
            seen.add(key)
            values = self.worth(policy)
            if (arriving & np.isinf(values)).any():
                raise InputError("the total is unbounded: a cycle on the way to the goal pays")
            scores = self.moves @ values + (0.0 if self.reward is None else self.reward)
            sizes = np.abs(np.where(arriving, values, 0.0))
            margin = NOISE * (sizes if self.relative else sizes.max())
            better = scores > (scores[policy] + margin)[self.owner]
            better &= (scores == self.best(scores)[self.owner]) & ~self.ends[self.owner]
            policy[self.owner[better]] = np.flatnonzero(better)
        return policy

    def _start(self, policy: Choices) -> Choices:
        """The policy, changed where it is wrong about whether the goal can or must be reached."""
        allowed = np.ones(len(self.owner), bool)
        if self.missing_is_best:
            targets = ~self.goal
            while True:
                resting = (self.moves @ (1.0 * ~targets) == 0) | self.ends[self.owner]
                if not (lost := targets & (self.best(1.0 * resting) == 0)).any():
                    break
                targets = targets & ~lost
            resting &= targets[self.owner]
            policy[self.owner[resting]] = np.flatnonzero(resting)
            if self.reward is None:
                return policy
        else:
            targets = self.goal
        while True:
            distance = self._distances(np.flatnonzero(allowed), targets)
            risky = allowed & (self.moves @ (1.0 * np.isinf(distance)) > 0)
            if self.reward is None or self.missing_is_best or not risky.any():
                break
            allowed &= ~risky
        wrong = self._distances(policy, targets) == np.inf
        if self.reward is not None and not self.missing_is_best:
            wrong = self._distances(policy, wrong) < np.inf
        entries = self.moves.tocoo()
        nearer = distance[entries.col] < distance[self.owner[entries.row]]
        progress = np.where(
            allowed, np.bincount(entries.row, entries.data * nearer, len(allowed)), 0.0
        )
        taken = (progress > 0) & (progress == self.best(progress)[self.owner]) & wrong[self.owner]
        policy[self.owner[taken]] = np.flatnonzero(taken)
        return policy

    def _distances(self, pairs: Choices, targets: Mask) -> Values:
        """The fewest steps by these pairs from each state to a target."""
        pairs, size = pairs[~self.ends[self.owner[pairs]]], len(targets)
        entries = self.moves[pairs].tocoo()
        edges = entries.col.astype(np.int32), self.owner[pairs[entries.row]].astype(np.int32)
        if not targets.any():
            return np.full(size, np.inf)
        graph = sparse.csr_array((np.ones(entries.nnz), edges), (size, size))
        return dijkstra(graph, indices=np.flatnonzero(targets), unweighted=True, min_only=True)

    def _until_leaving(self, chain: sparse.csr_array, inside: Mask, earned: Values) -> Values:
        """The expected sum of `earned` until the chain leaves these states. It is 0 outside."""
        values, rows = np.zeros(len(inside)), chain[inside]
        within = rows[:, inside]
        if within.shape[0] <= _DENSE_STATES:
            values[inside] = _eliminate(within.toarray(), rows @ (1.0 * ~inside), earned[inside])
        elif self.relative:
            values[inside] = spsolve(
                (sparse.eye_array(within.shape[0]) - within).tocsc(), earned[inside]
            )
        else:
            values[inside] = solve_chain(within, earned[inside])
        return values


def _eliminate(within: Values, leaving: Values, earned: Values) -> Values:
    """Gaussian elimination with each pivot summed from the rest of its row, so none cancels."""
    size, table = len(earned), np.column_stack([within, leaving, earned])
    for state in range(size):
        row = table[state, state + 1 :]
        row /= row[:-1].sum()
        table[state + 1 :, state + 1 :] += np.outer(table[state + 1 :, state], row)
    values = table[:, -1].copy()
    for state in reversed(range(size)):
        values[state] += table[state, state + 1 : size] @ values[state + 1 :]
    return values
