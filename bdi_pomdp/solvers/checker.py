"""Verify any solver's answer to an MDP, by solving it again in plain scipy.

Nothing here is shared with the solvers. It is textbook policy iteration, in its multichain form
where there is no discount (Puterman, Markov Decision Processes, section 9.2).
"""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import bicgstab, spsolve

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.arguments import (
    PolicyLike,
    checked_objective,
    policy_pairs,
    state_values,
)
from bdi_pomdp.solvers.solution import Solution

# Differences below this share of the values are put down to rounding.
_NOISE = 1e-13
_DIRECT_STATES = 500


class Check(NamedTuple):
    """The values' greatest error, and the most that the policy loses in any state."""

    ok: bool
    value_error: float
    policy_loss: float | None

    def __bool__(self) -> bool:
        return self.ok


def check_solution(
    model: MDP,
    values: ArrayLike | Solution,
    policy: PolicyLike | None = None,
    tolerance: float = 1e-6,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: ArrayLike | None = None,
) -> Check:
    """Measure a `Solution`, or values and perhaps a policy, against the optimum.

    The optimum v* is found again by policy iteration with direct solves, which stops when no action
    changes. The check is `ok` if |values − v*| is within `tolerance`, and the policy loses no more
    than values that close can explain: twice the tolerance a step.

    Args:
        model: an `MDP`.
        values: a value for each state, or a `Solution`, which also gives the policy.
        policy: each state's action. With a horizon, [step][state].
        tolerance: the error allowed.
        objective, horizon, terminal_values: as in `solve`.

    Returns:
        `ok`, the greatest `value_error`, and the greatest `policy_loss` if there is a policy.

    Example:
        >>> import bdi_pomdp as bp
        >>> model = bp.MDP([[[1]]], rewards=[[1]], discount=0.5)
        >>> bp.check_solution(model, [2.0]).ok, bp.check_solution(model, [2.5]).value_error
        (True, 0.5)
    """
    if isinstance(values, Solution):
        if values.schedule is not None and horizon is None:
            horizon = len(values.schedule)
        if policy is None:
            policy = values.policy if values.schedule is None else values.schedule
        values = values.values
    objective = checked_objective(model, objective, horizon, terminal_values)
    if not (isinstance(tolerance, Real) and tolerance >= 0):
        raise InputError(f"tolerance must be a number, 0 or more, not {tolerance!r}")
    size = model.n_states
    state_values(model, "values", np.zeros(np.shape(values)))
    claimed = np.asarray(values, float) * (-1 if model.costs else 1)
    reference, earned, noise = _Reference(model, objective), None, _NOISE
    if horizon is not None:
        last = 0 if terminal_values is None else terminal_values
        schedule = None if policy is None else list(policy)  # type: ignore[arg-type]
        if schedule is not None and len(schedule) != horizon:
            raise InputError(f"policy must be [step][state], with {horizon} steps")
        best = earned = state_values(model, "terminal_values", last)
        for step in reversed(range(horizon)):
            best = reference.best(reference.reward + reference.weights @ best)
            if schedule is not None:
                chosen = policy_pairs(model, schedule[step])
                earned = (reference.reward + reference.weights @ earned)[chosen]
        steps = float(horizon)
    else:
        chosen = model.pairs.first_pair[:-1] if policy is None else policy_pairs(model, policy)
        earned, steps = reference.worth(chosen), reference.steps(chosen)
        best = reference.worth(reference.improve(chosen))
    noise *= steps * np.abs(best[np.isfinite(best)]).max(initial=np.abs(earned).min().clip(max=1))
    error = _distance(claimed, best[:size])
    loss = None if policy is None else _distance(earned[:size], best[:size])
    ok = error <= tolerance + noise and (loss is None or loss <= 2 * tolerance * steps + noise)
    return Check(bool(ok), error, loss)


def _distance(left: Values, right: Values) -> float:
    with np.errstate(invalid="ignore"):
        gaps = np.where(left == right, 0.0, np.abs(left - right))
    return float(np.where(np.isnan(gaps), np.inf, gaps).max())


class _Reference:
    """The model as one matrix with a row for each pair, and policy iteration on it."""

    def __init__(self, model: MDP, objective: str) -> None:
        pairs, self.objective = model.pairs, objective
        self.reward, self.owner, self.first = pairs.reward, pairs.owners(), pairs.first_pair[:-1]
        self.weights, self.time = pairs.rows()[pairs.row], np.ones(len(pairs.row))
        if objective == "discounted":
            self.weights = sparse.diags_array(pairs.discount * self.time) @ self.weights
        elif objective == "average" and model.pair_durations is not None:
            self.time = model.pair_durations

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
            return 1 / (1 - chain.sum(axis=1).max())
        passing = _classes(chain) < 0
        return _solve(chain[passing][:, passing], np.ones(passing.sum())).max(initial=1.0)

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
            margin = _NOISE * np.abs(gain).max()
            level = scores >= self.best(scores)[self.owner] - margin
            if level[policy].all():
                scores = self.reward - gain[self.owner] * self.time + self.weights @ bias
                scores, margin = np.where(level, scores, -np.inf), _NOISE * np.abs(bias).max()
            top = scores == self.best(scores)[self.owner]
            better = top & (scores > scores[policy][self.owner] + margin)
            policy[self.owner[better]] = np.flatnonzero(better)
        return policy

    def _evaluate(self, policy: Choices, reward: Values) -> tuple[Values, Values]:
        """A policy's gain and bias. The bias is 0 in one state of each recurrent class."""
        chain, reward, time = self.weights[policy], reward[policy], self.time[policy]
        if self.objective == "discounted":
            return np.zeros(len(policy)), _solve(chain, reward)
        label = _classes(chain)
        recurrent = np.flatnonzero(label >= 0)
        anchors = recurrent[np.unique(label[recurrent], return_index=True)[1]]
        free = np.ones(len(policy), bool)
        free[anchors] = False

        def until_anchor(earned: Values) -> Values:
            total = np.zeros(len(policy))
            total[free] = _solve(chain[free][:, free], earned[free])
            return total

        # A class's gain is the reward of a round trip from its anchor, over the trip's length.
        trip_reward = reward + chain @ until_anchor(reward)
        trip_time = time + chain @ until_anchor(time)
        gain = np.where(free, 0.0, trip_reward / trip_time)
        gain += until_anchor(chain @ gain)
        if self.objective == "total":
            gain[np.abs(gain) <= _NOISE * np.abs(gain).max()] = 0.0
        return gain, until_anchor(reward - gain * time)


def _classes(chain: sparse.csr_array) -> Choices:
    """Each state's recurrent class, or -1 if it is transient."""
    _, label = connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    return np.where(np.isin(label, label[source[label[source] != label[target]]]), -1, label)


def _solve(chain: sparse.csr_array, constant: Values) -> Values:
    """x = constant + chain · x. Large systems try a Krylov method first, as LU may fill in."""
    if not constant.any():
        return np.zeros(len(constant))
    system = sparse.eye_array(len(constant), format="csr") - chain
    if len(constant) > _DIRECT_STATES:
        guess = np.zeros(len(constant))
        with np.errstate(all="ignore"):
            for _ in range(3):
                guess += bicgstab(system, constant - system @ guess, rtol=1e-7, maxiter=100)[0]
                if np.abs(constant - system @ guess).max() <= _NOISE * np.abs(guess).max() / 10:
                    return guess
    return spsolve(system.tocsc(), constant)
