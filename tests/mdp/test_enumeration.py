"""On small random models, no error exceeds its bound. The truth is the best of all policies."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.solvers.table import MDP_SOLVERS as SOLVERS


def worth(objective, chain, reward, duration):
    identity = np.eye(len(reward))
    if objective == "discounted":
        return np.linalg.solve(identity - 0.9 ** duration[:, None] * chain, reward)
    limit = (identity + chain) / 2
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    if objective == "average":
        return limit @ (limit @ reward / (limit @ duration))
    total = np.linalg.solve(identity - chain + limit, reward)
    return np.where(limit @ reward < -1e-9, -np.inf, total)


@pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note")
@pytest.mark.parametrize("objective", ["discounted", "total", "average"])
@settings(max_examples=60)
@given(seed=st.integers(0, 10**6))
def test_bounds_hold(objective, seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 6)
    states = np.arange(size)
    moves = np.zeros((2, size, size))
    for action, state in np.ndindex(2, size):
        moves[action, state, random.integers(size, size=random.integers(1, 3))] = 1
    moves *= random.uniform(0.2, 1, moves.shape)
    rewards = random.integers(-2, 1 if objective == "total" else 3, (size, 2)).astype(float)
    if objective == "total":
        moves[:, 0], rewards[0] = states == 0, 0
        rewards[1:] += 3 * (moves[:, 1:, 0] > 0).T
    moves /= moves.sum(axis=2, keepdims=True)
    durations = random.integers(1, 2 + 2 * (seed % 2), (size, 2))
    model = bp.MDP(moves, rewards, 0.9 if objective == "discounted" else 1, durations=durations)

    def of(policy):
        chosen = states, policy
        return worth(objective, moves[policy, states], rewards[chosen], durations[chosen])

    truth = np.max([of(list(each)) for each in itertools.product((0, 1), repeat=size)], axis=0)
    for solver in SOLVERS:
        if (solver, objective) == ("gauss-seidel", "average"):
            continue
        solution = bp.solve(model, solver, objective=objective, max_iterations=20_000)
        np.testing.assert_allclose(solution.values, truth, 0, solution.error_bound + 1e-12)
        np.testing.assert_allclose(of(solution.policy), truth, 0, 1e-4)
    assert bp.check_solution(model, truth, solution.policy, objective=objective).ok


@pytest.mark.parametrize("seed", range(30))
def test_average_reward_survives_policies_with_many_chains(seed):
    random = np.random.default_rng(seed)
    moves = np.zeros((3, 30, 30))
    for action, state in np.ndindex(3, 30):
        near = state + random.integers(-3, 4, random.integers(1, 3))
        moves[action, state, near.clip(0, 29)] = random.uniform(0.2, 1, len(near))
    model = bp.MDP(moves / moves.sum(axis=2, keepdims=True), random.integers(-5, 2, (30, 3)))
    solution = bp.solve(model, objective="average", max_iterations=5000)
    assert bp.check_solution(model, solution, objective="average").ok
