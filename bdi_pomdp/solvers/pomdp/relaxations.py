"""Bounds with one vector for each action: blind policies below, QMDP and the informed bound above.

Each iteration is monotone and starts on the safe side, so it is a valid bound whenever it stops.
The three are surveyed in Hauskrecht, "Value-function approximations for partially observable
Markov decision processes" (2000).
"""

from collections.abc import Callable

import numpy as np

from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, outer_kernel
from bdi_pomdp.solvers.pomdp.clock import Clock
from bdi_pomdp.solvers.pomdp.controllers import VectorSet
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, flatten, value_range
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution

# Multiply-adds between looks at the clock.
_STRIDE = 10**7


Relaxation = Callable[[FlatPOMDP, float, Clock], Floats]


def solve_qmdp(request: POMDPRequest, clock: Clock) -> RawSolution:
    return _solve("qmdp", qmdp_values, request, clock)


def solve_fib(request: POMDPRequest, clock: Clock) -> RawSolution:
    return _solve("fib", informed_values, request, clock)


def _solve(name: str, relaxation: Relaxation, request: POMDPRequest, clock: Clock) -> RawSolution:
    """The upper bound's own vectors, unless a blind policy is already proven as good."""
    flat, tolerance = flatten(request.model, request.horizon), request.tolerance
    values = relaxation(flat, tolerance / 10, clock)
    blind = blind_values(flat, tolerance / 10, clock)
    lower, upper = value_at_start(flat, blind.T), value_at_start(flat, values)
    clock.report(lower, upper, 1, len(blind))
    vectors = (blind if upper - lower <= tolerance else values.T).reshape(
        -1, request.model.n_states
    )
    actions, layer = np.divmod(np.arange(len(vectors)), flat.horizon or 1)
    policy = VectorSet(vectors, actions, layer + 1 if flat.horizon else None)
    stopped = clock.stopped or f"{name} only bounds the value; the solver search closes the gap"
    return RawSolution(lower, upper, 1, stopped, policy, None)


def blind_values(flat: FlatPOMDP, precision: float, clock: Clock) -> Floats:
    """[action][state]: from below, the value of repeating one action for ever."""
    least = np.minimum(flat.rewards.min(axis=1), 0.0) * flat.effective_horizon
    values = np.repeat(least[:, None], len(flat.start), axis=1)
    for action, row in enumerate(values):
        _iterate(flat, action, action + 1, row, precision, clock)
    return values


def qmdp_values(flat: FlatPOMDP, precision: float, clock: Clock) -> Floats:
    """[state][action]: from above, the value if the state is seen from the next step on."""
    values = np.full(len(flat.start), value_range(flat)[1])
    _iterate(flat, 0, len(flat.rewards), values, precision, clock)
    rows = flat.transitions
    owners = np.repeat(np.arange(flat.rewards.size), np.diff(rows.first))
    future = np.bincount(owners, rows.chances * values[rows.columns], flat.rewards.size)
    return (flat.rewards + flat.discount * future.reshape(flat.rewards.shape)).T.copy()


def inform(flat: FlatPOMDP, values: Floats, precision: float, work: int) -> bool:
    """Lower `values[state][action]` toward the fast informed bound; say whether it has settled."""
    sums = np.zeros((flat.observation_count, values.shape[1]))
    listed = np.zeros((2, flat.observation_count), np.int64)
    return _sweep_informed(
        flat, values, values.max(axis=1), sums, listed, precision / flat.effective_horizon, work
    )


def informed_values(flat: FlatPOMDP, precision: float, clock: Clock) -> Floats:
    """[state][action]: from above, the value if the state is seen one step late."""
    values = qmdp_values(flat, precision, clock)
    while not (clock.stopped or inform(flat, values, precision, _STRIDE)):
        pass
    return values


def value_at_start(flat: FlatPOMDP, values: Floats) -> float:
    """max_a Σ_s start(s) values[s][a]."""
    states = np.flatnonzero(flat.start)
    return float((flat.start[states, None] * values[states]).sum(axis=0).max())


def _iterate(
    flat: FlatPOMDP, first: int, last: int, values: Floats, precision: float, clock: Clock
) -> None:
    small = precision / flat.effective_horizon
    while not (_sweep_observed(flat, first, last, values, small) or clock.stopped):
        pass


@outer_kernel()
def _sweep_observed(flat: FlatPOMDP, first: int, last: int, values: Floats, small: float) -> bool:
    """V(s) ← max over actions first..last of (r + γ Σ_{t≠s} T(t|s) V(t)) / (1 − γ T(s|s))."""
    rows, states = flat.transitions, len(values)
    entries = len(rows.columns) + len(rows.first)
    for _ in range(1 + _STRIDE * len(flat.rewards) // (last - first) // entries):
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
                value = flat.rewards[action, state] + flat.discount * future
                best = max(best, value / (1 - flat.discount * staying))
            settled &= abs(best - values[state]) <= small + 1e-15 * abs(best)
            values[state] = best
        if settled:
            return True
    return False


@outer_kernel()
def _sweep_informed(
    flat: FlatPOMDP,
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
    rows, emissions = flat.transitions, flat.observations
    states, actions = values.shape
    while work > 0:
        change = 0.0
        for state in range(states):
            peak = -np.inf
            for action in range(actions):
                row = action * states + state
                first, last = rows.first[row], rows.first[row + 1]
                future, met = 0.0, 0
                if last - first == 1:
                    future, last = peaks[rows.columns[first]], first
                for entry in range(first, last):
                    landed = rows.columns[entry]
                    row = action * states + landed
                    for emission in range(emissions.first[row], emissions.first[row + 1]):
                        observation = emissions.columns[emission]
                        if not listed[1, observation]:
                            listed[0, met], listed[1, observation], met = observation, 1, met + 1
                        chance = rows.chances[entry] * emissions.chances[emission]
                        for choice in range(actions):
                            sums[observation, choice] += chance * values[landed, choice]
                        work -= actions + 2
                for each in range(met):
                    seen, best = listed[0, each], -np.inf
                    for choice in range(actions):
                        best, sums[seen, choice] = max(best, sums[seen, choice]), 0.0
                    future, listed[1, seen] = future + best, 0
                value = flat.rewards[action, state] + flat.discount * future
                if value < values[state, action]:
                    change = max(change, values[state, action] - value - 1e-15 * abs(value))
                    values[state, action] = value
                peak = max(peak, values[state, action])
            peaks[state] = peak
            work -= 4 * actions
        if change <= small:
            return True
    return False
