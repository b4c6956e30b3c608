"""Bounds with one vector for each action: blind policies below, QMDP and the informed bound above.

Each iteration is monotone and starts on the safe side, so it is a valid bound whenever it stops.
The three are surveyed in Hauskrecht, "Value-function approximations for partially observable
Markov decision processes" (2000).
"""

import numpy as np

from bdi_pomdp.solvers.pomdp.clock import Clock
from bdi_pomdp.solvers.pomdp.problem import Array, Floats, Problem, outer_kernel, value_range

# Multiply-adds between looks at the clock.
_STRIDE = 10**7


def blind_values(problem: Problem, precision: float, clock: Clock) -> Floats:
    """[action][state]: from below, the value of repeating one action for ever."""
    least = np.minimum(problem.rewards.min(axis=1), 0.0) * problem.reach
    values = np.repeat(least[:, None], len(problem.start), axis=1)
    for action, row in enumerate(values):
        _settle(problem, action, action + 1, row, precision, clock)
    return values


def qmdp_values(problem: Problem, precision: float, clock: Clock) -> Floats:
    """[state][action]: from above, the value if the state is seen from the next step on."""
    values = np.full(len(problem.start), value_range(problem)[1])
    _settle(problem, 0, len(problem.rewards), values, precision, clock)
    rows = problem.transitions
    future = np.bincount(
        np.repeat(np.arange(problem.rewards.size), np.diff(rows.first)),
        rows.chances * values[rows.columns],
        problem.rewards.size,
    )
    return (problem.rewards + problem.discount * future.reshape(problem.rewards.shape)).T.copy()


def inform(problem: Problem, values: Floats, precision: float, work: int) -> bool:
    """Lower `values[state][action]` toward the fast informed bound; say whether it has settled."""
    sums = np.zeros((problem.observation_count, values.shape[1]))
    listed = np.zeros((2, problem.observation_count), np.int64)
    return _sweep_informed(
        problem, values, values.max(axis=1), sums, listed, precision / problem.reach, work
    )


def informed_values(problem: Problem, precision: float, clock: Clock) -> Floats:
    """[state][action]: from above, the value if the state is seen one step late."""
    values = qmdp_values(problem, precision, clock)
    while not (clock.stopped or inform(problem, values, precision, _STRIDE)):
        pass
    return values


def value_at_start(problem: Problem, values: Floats) -> float:
    """max_a Σ_s start(s) values[s][a]."""
    states = np.flatnonzero(problem.start)
    return float((problem.start[states, None] * values[states]).sum(axis=0).max())


def _settle(
    problem: Problem, first: int, last: int, values: Floats, precision: float, clock: Clock
) -> None:
    while not (
        _sweep_observed(problem, first, last, values, precision / problem.reach) or clock.stopped
    ):
        pass


@outer_kernel()
def _sweep_observed(problem: Problem, first: int, last: int, values: Floats, small: float) -> bool:
    """V(s) ← max over actions first..last of (r + γ Σ_{t≠s} T(t|s) V(t)) / (1 − γ T(s|s))."""
    rows, states = problem.transitions, len(values)
    for _ in range(
        1
        + _STRIDE * len(problem.rewards) // (last - first) // (len(rows.columns) + len(rows.first))
    ):
        settled = True
        for state in range(states):
            best = -np.inf
            for action in range(first, last):
                row, future, staying = action * states + state, 0.0, 0.0
                for entry in range(rows.first[row], rows.first[row + 1]):
                    if rows.columns[entry] == state:
                        staying = rows.chances[entry]
                    else:
                        future += rows.chances[entry] * values[rows.columns[entry]]
                value = problem.rewards[action, state] + problem.discount * future
                best = max(best, value / (1 - problem.discount * staying))
            settled &= abs(best - values[state]) <= small + 1e-15 * abs(best)
            values[state] = best
        if settled:
            return True
    return False


@outer_kernel()
def _sweep_informed(
    problem: Problem,
    values: Floats,
    peaks: Floats,
    sums: Floats,
    listed: Array,
    small: float,
    work: int,
) -> bool:
    """Q(s, a) ← r + γ Σ_o max_c Σ_t T(t|s, a) O(o|t, a) Q(t, c), where that is lower.

    `peaks` is max_a Q(s, a). `listed` holds the observations met in this row, and a flag for each.
    """
    rows, sights = problem.transitions, problem.observations
    states, actions = values.shape
    while work > 0:
        change = 0.0
        for state in range(states):
            peak = -np.inf
            for action in range(actions):
                first, last = (
                    rows.first[action * states + state],
                    rows.first[action * states + state + 1],
                )
                future, met = 0.0, 0
                if last - first == 1:
                    future, last = peaks[rows.columns[first]], first
                for entry in range(first, last):
                    landed = rows.columns[entry]
                    row = action * states + landed
                    for sight in range(sights.first[row], sights.first[row + 1]):
                        observation = sights.columns[sight]
                        if not listed[1, observation]:
                            listed[0, met], listed[1, observation], met = observation, 1, met + 1
                        chance = rows.chances[entry] * sights.chances[sight]
                        for choice in range(actions):
                            sums[observation, choice] += chance * values[landed, choice]
                        work -= actions + 2
                for each in range(met):
                    seen, best = listed[0, each], -np.inf
                    for choice in range(actions):
                        best, sums[seen, choice] = max(best, sums[seen, choice]), 0.0
                    future, listed[1, seen] = future + best, 0
                value = problem.rewards[action, state] + problem.discount * future
                if value < values[state, action]:
                    change = max(change, values[state, action] - value - 1e-15 * abs(value))
                    values[state, action] = value
                peak = max(peak, values[state, action])
            peaks[state] = peak
            work -= 4 * actions
        if change <= small:
            return True
    return False
