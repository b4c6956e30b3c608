"""Bounds with one vector for each action: blind policies below, QMDP and the informed bound above.

Each gives a valid bound whenever it is stopped.
The three are surveyed in Hauskrecht, "Value-function approximations for partially observable
Markov decision processes" (2000).
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.arrays import Floats, lean_kernel
from bdi_pomdp.solvers.pomdp.controllers import VectorSet, repeating
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, discounted_steps, flatten, value_range
from bdi_pomdp.solvers.pomdp.informed_bound import InformedBound
from bdi_pomdp.solvers.pomdp.progress import STRIDE, POMDPClock
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution

Relaxation = Callable[[FlatPOMDP, float, POMDPClock, Floats], Floats]

# With more pairs of a state and an action than this, the number of sweeps is worth saving.
_MANY_PAIRS = 10**6


def solve_qmdp(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    return _solve("qmdp", qmdp_values, request, clock)


def solve_fib(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    return _solve("fib", informed_values, request, clock)


def _solve(
    name: str, relaxation: Relaxation, request: POMDPRequest, clock: POMDPClock
) -> RawSolution:
    """The upper bound's own vectors, unless a blind policy is already proven as good."""
    flat, tolerance = flatten(request.model, request.horizon, clock), request.tolerance
    blind = blind_values(flat, tolerance / 10, clock)
    values = relaxation(flat, tolerance / 10, clock, blind)
    lower, upper = value_at_start(flat, blind.T), value_at_start(flat, values)
    clock.report(lower, upper, 1, len(blind))
    policy = action_vectors(flat, blind if upper - lower <= tolerance else values.T)
    stopped = clock.stopped or f"{name} only bounds the value; the solver search closes the gap"
    return RawSolution(lower, upper, 1, stopped, policy, None)


def action_vectors(flat: FlatPOMDP, values: Floats) -> VectorSet:
    """`values[action][state]` as one vector for each action and number of steps left."""
    layers = flat.horizon or 1
    actions, layer = np.divmod(np.arange(len(values) * layers), layers)
    return VectorSet(values.reshape(len(actions), -1), actions, layer + 1 if flat.horizon else None)


def blind_solution(
    flat: FlatPOMDP, blind: Floats, upper: float, stopped: str | None
) -> RawSolution:
    """The answer of a solver that got no further than the blind policies."""
    values = blind @ flat.start
    machine = repeating(int(values.argmax()), flat.observation_count)
    return RawSolution(values.max(), upper, 0, stopped, action_vectors(flat, blind), machine)


def reward_solution(request: POMDPRequest, stopped: str) -> RawSolution:
    """The answer of a solver that had no time to read the transitions.

    After its first reward, repeating one action earns at least that action's least reward on every
    step, and no policy earns more than the greatest.
    """
    model, horizon = request.model, request.horizon
    steps = [None] if horizon is None else range(1, horizon + 1)
    later = np.array([discounted_steps(model.discount, each) for each in steps]) - 1
    first, least = model.start @ model.rewards, model.rewards.min(axis=0)
    action = int((first + later[-1] * least).argmax())
    vectors = model.rewards[:, action] + later[:, None] * least[action]
    policy = VectorSet(vectors, np.full(len(later), action), np.array(steps) if horizon else None)
    lower, upper = vectors[-1] @ model.start, first.max() + later[-1] * model.rewards.max()
    return RawSolution(lower, upper, 0, stopped, policy, repeating(action, model.n_observations))


def blind_values(flat: FlatPOMDP, precision: float, clock: POMDPClock) -> Floats:
    """[action][state]: from below, the value of repeating one action for ever."""
    least = np.minimum(flat.rewards.min(axis=1), 0.0) * flat.effective_horizon
    values = np.repeat(least[:, None], len(flat.start), axis=1)
    with suppress(Stopped):
        for action, row in enumerate(values):
            _iterate(flat, action, action + 1, row, precision, clock)
    return values


def qmdp_values(
    flat: FlatPOMDP, precision: float, clock: POMDPClock, blind: Floats | None = None
) -> Floats:
    """[state][action]: from above, the value if the state is seen from the next step on.

    Values that fall from the ceiling must wait for the discount to wear it away. Those that rise
    from the blind policies' often settle far sooner, but bound nothing until they have.
    """
    values = np.full(len(flat.start), value_range(flat)[1])
    with suppress(Stopped):
        if blind is not None and flat.rewards.size > _MANY_PAIRS and not flat.horizon:
            rising = blind.max(axis=0)
            _iterate(flat, 0, len(flat.rewards), rising, precision, clock)
            error = precision + 2e-15 * flat.effective_horizon * np.abs(rising).max()
            values = np.minimum(values, rising + error)
        else:
            _iterate(flat, 0, len(flat.rewards), values, precision, clock)
    action_values = np.empty(flat.rewards.shape[::-1])
    _look_ahead(flat, values, action_values)
    return action_values


def informed_values(
    flat: FlatPOMDP, precision: float, clock: POMDPClock, blind: Floats | None = None
) -> Floats:
    """[state][action]: from above, the value if the state is seen one step late."""
    values = qmdp_values(flat, precision, clock, blind)
    bound = InformedBound(flat, values)
    while not (clock.stopped or bound.improve(precision, STRIDE)):
        pass
    return values


def value_at_start(flat: FlatPOMDP, values: Floats) -> float:
    """max_a Σ_s start(s) values[s][a]."""
    states = np.flatnonzero(flat.start)
    return float((flat.start[states, None] * values[states]).sum(axis=0).max())


def _iterate(
    flat: FlatPOMDP, first: int, last: int, values: Floats, precision: float, clock: POMDPClock
) -> None:
    """Sweep over the actions from first to last until the values settle, or raise `Stopped`."""
    entries = len(flat.transitions.columns) + len(flat.transitions.first)
    work = 1 + entries * (last - first) // len(flat.rewards)
    small, most, settled = precision / flat.effective_horizon, 1 + STRIDE // work, False
    while not settled:
        settled, sweeps = _sweep_observed(flat, first, last, values, small, most)
        clock.spend(sweeps * work)


@lean_kernel()
def _sweep_observed(
    flat: FlatPOMDP, first: int, last: int, values: Floats, small: float, most: int
) -> tuple[bool, int]:
    """V(s) ← max over actions first..last of (r + γ Σ_{t≠s} T(t|s) V(t)) / (1 − γ T(s|s)).

    Returns whether the values settled within the `most` sweeps allowed, and how many it made.
    """
    rows, states = flat.transitions, len(values)
    for sweep in range(most):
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
            return True, sweep + 1
    return False, most


@lean_kernel()
def _look_ahead(flat: FlatPOMDP, values: Floats, result: Floats) -> None:
    """Q(s, a) = r + γ Σ_t T(t|s, a) V(t)."""
    rows = flat.transitions
    for state in range(len(values)):
        for action in range(len(flat.rewards)):
            row, future = action * len(values) + state, 0.0
            for entry in range(rows.first[row], rows.first[row + 1]):
                future += rows.chances[entry] * values[rows.columns[entry]]
            result[state, action] = flat.rewards[action, state] + flat.discount * future
