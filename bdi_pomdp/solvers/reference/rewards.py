"""Policy iteration for discounted, total and average reward.

Without a discount it takes the multichain form (Puterman, Markov Decision Processes, section 9.2).
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import bicgstab, spsolve

from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.query import Query

# Differences below this share of the values are put down to rounding.
NOISE = 1e-13
_DIRECT_STATES = 500


class RewardReference:
    """The model as one matrix with a row for each pair, and policy iteration on it."""

    def __init__(self, model: MDP, query: Query) -> None:
        pairs, self.objective = model.pairs, query.objective
        self.owner, self.first = pairs.owners(), pairs.first_pair[:-1]
        self.reward = pairs.reward if query.minimize == model.costs else -pairs.reward
        self.moves, self.time = pairs.rows()[pairs.row], np.ones(len(pairs.row))
        # 1 − discount ** duration, in a form that keeps its digits.
        self.ending = (1 - pairs.discount) * self.time * (self.objective == "discounted")
        if model.pair_durations is not None and self.objective == "average":
            self.time = model.pair_durations
        elif model.pair_durations is not None and model.discount:
            self.ending = -np.expm1(model.pair_durations * np.log(model.discount))
        if query.goal is not None:
            self.reward = np.where(query.goal[self.owner], 0.0, self.reward)
            self.ending = np.where(query.goal[self.owner], 1.0, self.ending)
        self.weights = sparse.diags_array(1 - self.ending) @ self.moves

    def best(self, scores: Values) -> Values:
        return np.maximum.reduceat(scores, self.first)

    def worth(self, policy: Choices) -> Values:
        gain, bias = self._evaluate(policy, self.reward)
        if self.objective == "average":
            return gain
        return np.where(gain == 0, bias, np.copysign(np.inf, gain))

    def steps(self, policy: Choices) -> float:
        """The most steps over which a small loss can add up."""
        if self.objective == "average":
            return 1.0
        chain = self.weights[policy]
        if self.objective == "discounted":
            return 1 / self.ending[policy].min()
        passing = _classes(chain) < 0
        return solve_chain(chain[passing][:, passing], np.ones(passing.sum())).max(initial=1.0)

    def improve(self, policy: Choices) -> Choices:
        policy = policy.astype(np.int64)
        if self.objective == "total":
            # Begin by resting wherever that is possible, or a cycle of zero rewards may be missed.
            resting = self.reward == 0
            while (leaving := resting & (self.weights @ (1 - self.best(1.0 * resting)) > 0)).any():
                resting &= ~leaving
            policy[self.owner[resting]] = np.flatnonzero(resting)
        seen = set()
        while (key := hash(policy.tobytes())) not in seen:
            seen.add(key)
            gain, bias = self._evaluate(policy, self.reward)
            scores = self.weights @ gain
            margin = NOISE * np.abs(gain).max()
            level = scores >= self.best(scores)[self.owner] - margin
            if level[policy].all():
                scores = self.reward - gain[self.owner] * self.time + self.weights @ bias
                scores, margin = np.where(level, scores, -np.inf), NOISE * np.abs(bias).max()
                if self.objective == "discounted":
                    scores = self._advantages(slice(None), bias)
                    margin = NOISE * (np.ptp(bias) + np.abs(bias).max() / 200)
            top = scores == self.best(scores)[self.owner]
            better = top & (scores > scores[policy][self.owner] + margin)
            policy[self.owner[better]] = np.flatnonzero(better)
        return policy

    def _advantages(self, pairs: Choices | slice, values: Values) -> Values:
        """r + γPv − v, with the common level of v taken out before anything cancels."""
        level, ending = values.mean(), self.ending[pairs]
        relief = self.weights[pairs] @ (values - level) - (values - level)[self.owner[pairs]]
        return self.reward[pairs] - ending * level + relief

    def _evaluate(self, policy: Choices, reward: Values) -> tuple[Values, Values]:
        """A policy's gain and bias. The bias is 0 in one state of each recurrent class."""
        chain, reward, time = self.weights[policy], reward[policy], self.time[policy]
        if self.objective == "discounted":
            values = solve_chain(chain, reward)
            # With a discount near 1 the matrix has lost digits, which refinement wins back.
            for _ in range(3 if self.steps(policy) > 200 else 0):
                values += solve_chain(chain, self._advantages(policy, values))
            return np.zeros(len(policy)), values
        label = _classes(chain)
        recurrent = np.flatnonzero(label >= 0)
        anchors = recurrent[np.unique(label[recurrent], return_index=True)[1]]
        free = np.ones(len(policy), bool)
        free[anchors] = False

        def until_anchor(earned: Values) -> Values:
            total = np.zeros(len(policy))
            total[free] = solve_chain(chain[free][:, free], earned[free])
            return total

        # A class's gain is the reward of a round trip from its anchor, over the trip's length.
        trip_reward = reward + chain @ until_anchor(reward)
        trip_time = time + chain @ until_anchor(time)
        gain = np.where(free, 0.0, trip_reward / trip_time)
        gain += until_anchor(chain @ gain)
        if self.objective == "total":
            gain[np.abs(gain) <= NOISE * np.abs(gain).max()] = 0.0
        return gain, until_anchor(reward - gain * time)


def _classes(chain: sparse.csr_array) -> Choices:
    """Each state's recurrent class, or -1 if it is transient."""
    _, label = connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    return np.where(np.isin(label, label[source[label[source] != label[target]]]), -1, label)


def solve_chain(chain: sparse.csr_array, constant: Values) -> Values:
    """x = constant + chain · x. Large systems try a Krylov method first, as LU may fill in."""
    if not constant.any():
        return np.zeros(len(constant))
    system = sparse.eye_array(len(constant), format="csr") - chain
    if len(constant) > _DIRECT_STATES:
        guess = np.zeros(len(constant))
        with np.errstate(all="ignore"):
            for _ in range(3):
                guess += bicgstab(system, constant - system @ guess, rtol=1e-7, maxiter=100)[0]
                if np.abs(constant - system @ guess).max() <= NOISE * np.abs(guess).max() / 10:
                    return guess
    return spsolve(system.tocsc(), constant)
