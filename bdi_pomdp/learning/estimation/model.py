"""The semi-Markov model that counts suggest, and safe improvement of a policy in it.

The model is Q(s, a) = r(s, a) + γ^d(s, a) Σ P(s′ | s, a) V(s′), with sample means for r, d and P.
Its horizon, 1 / (1 − γ), is many episodes long, so it maximises the total reward of episodes that
finish, and the reward per unit of time of those that a limit cuts.

A policy may leave its baseline only where the data show an advantage, much as in Laroche,
Trichelair and Tachet des Combes, "Safe policy improvement with baseline bootstrapping" (2019).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.agents.learned import CUT, FINISHED
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.learning.estimation.experience import Floats, Steps, Tally
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.solvers.mdp.solving import solve_mdp

Choices = NDArray[np.uint8]

# With fewer tries of either choice than this, a state keeps the baseline's.
LEAST_TRIES = 10
# A pair's variance is drawn toward that of all pairs, as if by this many samples.
_POOLED_SAMPLES = 5
_EPISODES_AHEAD = 20
_MAX_DECISIONS_AHEAD = 10_000
# The weight of each further decision in `EstimatedModel.observed_advantage`.
_TRACE_DECAY = 0.9


class Advantage(NamedTuple):
    """By how much deliberating beats acting in each of a model's states, and the standard error."""

    mean: Floats
    error: Floats

    def against(self, choices: Choices, confidence: float) -> NDArray[np.bool_]:
        """Where the other choice is better by more than so many standard errors."""
        return np.where(choices, -self.mean, self.mean) > confidence * self.error


class EstimatedModel:
    """The model over the states that were met, numbered in order, and two more.

    One is the end of an episode. The other leads to a typical state, and stands for successors of
    which nothing is known. Methods take and return choices for the whole space; its size is the
    number of a last state, which stands for all outside it.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self.states, rows = np.unique(tally.pairs >> 1, return_inverse=True)
        count = len(self.states)
        self._rows = rows = 2 * rows + (tally.pairs & 1)
        self._columns = self.number(tally.successors)
        self.tries = np.bincount(rows, tally.counts, 2 * count)

        decisions, time = tally.counts.sum(), tally.durations.sum()
        self.pace = time / decisions
        ahead = _horizon(tally)
        self._discount = 1 - 1 / ahead
        self._tolerance = 1e-6 * ahead * (np.sqrt(tally.squared_rewards.sum() / decisions) or 1)

        # What follows a cut is unknown. One count of it keeps a rare state from being a trap.
        self._weights = np.where(tally.successors == CUT, 1, tally.counts)
        counts = sparse.csr_array((self._weights, (rows, self._columns)), (2 * count, count + 2))
        # A choice that was never tried is taken to do what the other does.
        tried = np.where(self.tries > 0, np.arange(2 * count), np.arange(2 * count) ^ 1)
        visits = self.tries.reshape(-1, 2).sum(axis=1)
        extra = sparse.csr_array([[*visits, 0, 0], [*np.zeros(count + 1), 1]])
        counts = sparse.vstack([counts[tried], extra], format="csr")
        self.transitions = sparse.csr_array(sparse.diags_array(1 / counts.sum(axis=1)) @ counts)

        def means(sums: Floats) -> Floats:
            return np.bincount(rows, sums, 2 * count)[tried] / self.tries[tried]

        self.rewards = np.append(means(tally.rewards), [tally.rewards.sum() / decisions, 0])
        # In units of the mean duration. A choice that takes no time must not be an endless loop.
        self.durations = np.append(np.maximum(means(tally.durations) / self.pace, 0.01), [1, 1])
        self.discounts = self._discount**self.durations

    def number(self, states: NDArray[Any]) -> NDArray[np.intp]:
        """The model's numbers for states of the space, or for CUT and FINISHED."""
        count = len(self.states)
        numbers = np.full(max(self.states[-1], states.max(initial=0)) + 1 - FINISHED, count)
        numbers[self.states] = np.arange(count)
        numbers[FINISHED] = count + 1
        return numbers[states]

    def improve(
        self, baseline: Choices, confidence: float, barred: NDArray[np.bool_] | None = None
    ) -> Choices:
        """The best policy that leaves the baseline only where that wins by so many standard errors.

        A change may pay only because of another, so the model is solved again until all that are
        left pass the test. `barred` marks the model's states in which none is allowed.
        """
        kept = baseline[self.states]
        free = self._well_tried() & (self.states < len(baseline) - 1)
        if barred is not None:
            free &= ~barred
        while True:
            advantage = self._advantage(self._solve(kept, free))
            changed = free & advantage.against(kept, confidence)
            doubtful = free & advantage.against(kept, 0) & ~changed
            if not doubtful.any():
                break
            free = changed
        policy = baseline.copy()
        policy[self.states[changed]] ^= 1
        return policy

    def observed_advantage(self, policy: Choices, steps: Steps) -> Advantage:
        """The advantage under a policy, corrected by what really followed each choice.

        Where the features hide something, such as that a plan is stale, the model forgets a
        choice's effect after one step. Its errors δ on the following steps then do not average
        out, and the mean of Σ λᵏ δₜ₊ₖ over a pair's occurrences restores what was lost.
        """
        values = self._solve(policy[self.states], np.zeros(len(self.states), bool))
        rows = 2 * self.number(steps.pairs >> 1) + (steps.pairs & 1)
        errors = self.errors(values, steps, rows)
        _accumulate(errors, steps.successors, _TRACE_DECAY)
        tries = np.bincount(rows, minlength=len(self.tries))
        means = np.bincount(rows, errors, len(tries)) / np.maximum(tries, 1)
        squares = np.bincount(rows, (errors - means[rows]) ** 2, len(tries))
        return self._compare(self.action_values(values)[:-2] + means, squares, tries)

    def action_values(self, values: Floats) -> Floats:
        return self.rewards + self.discounts * (self.transitions @ values)

    def errors(self, values: Floats, steps: Steps, rows: NDArray[np.intp]) -> Floats:
        """δ = r + γᵈ V(s′) − Q(s, a) for each step, whose row is given; 0 where it was cut."""
        errors = values[self.number(steps.successors)]
        errors *= self._discount ** np.maximum(steps.durations / self.pace, 0.01)
        errors += steps.rewards - self.action_values(values)[rows]
        errors[steps.successors == CUT] = 0
        return errors

    def _well_tried(self) -> NDArray[np.bool_]:
        return self.tries.reshape(-1, 2).min(axis=1) >= LEAST_TRIES

    def _solve(self, choices: Choices, free: NDArray[np.bool_]) -> Floats:
        """The optimal values when only the free states may depart from the choices."""
        count = len(self.states)
        allowed = (np.arange(2) == choices[:, None]) | free[:, None]
        rows = np.append(np.flatnonzero(allowed), [2 * count, 2 * count + 1])
        states = np.append(rows[:-2] >> 1, [count, count + 1])
        model = MDP.from_pairs(
            states,
            rows & 1,
            self.transitions[rows],
            self.rewards[rows],
            self._discount,
            durations=self.durations[rows],
        )
        return solve_mdp(model, "auto", self._tolerance, threads=1).values

    def _advantage(self, values: Floats) -> Advantage:
        """The model's own advantage. Its error is that of the mean of r + γᵈ V(s′)."""
        tally, rows = self._tally, self._rows
        expected = (self.transitions @ values)[rows]
        # To first order, the target is r + slope·d + level, where the last two depend on s′.
        following = np.where(tally.successors == CUT, expected, values[self._columns])
        following *= self.discounts[rows]
        slope = following * np.log(self._discount) / self.pace
        action_values = self.action_values(values)[:-2]
        level = following - slope * self.durations[rows] * self.pace - action_values[rows]
        squares = (
            tally.squared_rewards
            + slope * (slope * tally.squared_durations + 2 * tally.products)
            + level * (level * tally.counts + 2 * (tally.rewards + slope * tally.durations))
        )
        squares = np.bincount(rows, np.maximum(squares, 0), len(self.tries))
        return self._compare(action_values, squares, self.tries)

    def _compare(self, action_values: Floats, squares: Any, tries: Any) -> Advantage:
        pooled = squares.sum() / max(tries.sum(), 1)
        variances = (squares + _POOLED_SAMPLES * pooled) / (tries + _POOLED_SAMPLES - 1)
        errors = np.sqrt((variances / np.maximum(tries, 1)).reshape(-1, 2).sum(axis=1))
        known = tries.reshape(-1, 2).min(axis=1) >= LEAST_TRIES
        differences = np.where(known, action_values[1::2] - action_values[::2], 0)
        return Advantage(differences, errors + self._tolerance)


def _horizon(tally: Tally) -> float:
    """How many decisions the model looks ahead."""
    decisions = tally.counts.sum()
    cut, finished = (tally.counts[tally.successors == end].sum() for end in (CUT, FINISHED))
    ahead = _EPISODES_AHEAD * decisions / max(cut + finished, 1)
    if cut and finished:
        # Finishing forgoes only what would have come before the limit.
        ahead = min(ahead, decisions / cut)
    return min(ahead, _MAX_DECISIONS_AHEAD)


@kernel()
def _accumulate(errors: Floats, successors: NDArray[np.int32], decay: float) -> None:
    """In place, Gₜ = δₜ + decay·Gₜ₊₁ within each episode."""
    for step in range(len(errors) - 2, -1, -1):
        if successors[step] >= 0:
            errors[step] += decay * errors[step + 1]
