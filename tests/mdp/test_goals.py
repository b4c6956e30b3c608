"""Chances and totals up to a goal, against the best of all policies in exact arithmetic."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.solvers.table import MDP_SOLVERS

pytestmark = pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note")
seeds = given(seed=st.integers(0, 10**6))


def small_model(seed, rewards=(0, 0, 1, 2)):
    """Few successors and many zero rewards, so that free cycles and dead ends are common."""
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 7))
    moves = np.zeros((2, size, size))
    for action, state in np.ndindex(2, size):
        for chance in [(1,), (0.5, 0.5), (0.25, 0.75), (0.5, 0.25, 0.25)][random.integers(4)]:
            moves[action, state, random.integers(size)] += chance
    role = random.choice(3, size, p=[0.7, 0.2, 0.1])
    role[0] = 1 if seed % 8 else role[0]
    return moves, random.choice(rewards, (size, 2)).astype(float), role == 1, role == 2


def total_within(chain, inside, earned):
    """By Gauss-Jordan elimination in fractions."""
    states = np.flatnonzero(inside)
    rows = [
        [*(Fraction(int(s == t) - chain[s, t]) for t in states), Fraction(earned[s])]
        for s in states
    ]
    for k in range(len(rows)):
        pivot = [each / rows[k][k] for each in rows[k]]
        rows = [[a - row[k] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[k] = pivot
    values = np.zeros(len(chain))
    values[states] = [float(row[-1]) for row in rows]
    return values


def outcome(moves, rewards, goal, avoid, policy):
    """A policy's chance of arriving, and its total, which is NaN unless it is sure to."""
    states = np.arange(len(goal))
    chain = moves[policy, states] * ~(goal | avoid)[:, None]
    reaches = np.linalg.matrix_power(chain + np.eye(len(goal)), len(goal)) > 0
    hopeful = reaches[:, goal].any(axis=1)
    sure = ~reaches[:, ~hopeful].any(axis=1)
    chance = sure + total_within(chain, hopeful & ~sure, chain @ sure)
    total = total_within(chain, sure & ~goal, rewards[states, policy])
    return chance, np.where(sure, total, np.nan)


def every_outcome(*model):
    policies = itertools.product((0, 1), repeat=len(model[-1]))
    return np.array([outcome(*model, list(each)) for each in policies]).transpose(1, 0, 2)


def assert_proven(solution, truth):
    finite = np.isfinite(truth)
    assert np.array_equal(solution.values[~finite], truth[~finite])
    errors = np.abs(solution.values[finite] - truth[finite])
    assert (errors <= solution.state_errors[finite] + 2e-16 * np.abs(truth[finite])).all()


@settings(max_examples=30, deadline=None)
@seeds
def test_chances(seed):
    moves, _, goal, avoid = parts = small_model(seed)
    model, chances = bp.MDP(moves), every_outcome(*parts)[0]
    for minimize in (False, True):
        truth = chances.min(axis=0) if minimize else chances.max(axis=0)
        query = {"objective": "probability", "goal": goal, "avoid": avoid, "minimize": minimize}
        for solver in ("auto", list(MDP_SOLVERS)[1 + seed % 5]):
            solution = bp.solve(model, solver, **query, relative=bool(seed % 2))
            assert_proven(solution, truth)
            for exact in (0, 1):
                assert np.array_equal(solution.values == exact, truth == exact)
            np.testing.assert_allclose(outcome(*parts, solution.policy)[0], truth, 0, 1e-6)
        assert bp.check_solution(model, truth, solution.policy, 1e-12, **query).ok
        assert not bp.check_solution(model, truth + 1e-4, **query).ok
        assert_proven(bp.evaluate_policy(model, [0] * len(goal), **query), chances[0])


@settings(max_examples=25, deadline=None)
@seeds
def test_totals(seed):
    moves, numbers, goal, avoid = parts = small_model(seed)
    if seed % 3 == 0:
        # Arriving pays, so that the signs differ and yet no cycle does.
        numbers -= 3 * (moves[:, :, goal].sum(axis=2) > 0).T
    totals = every_outcome(*parts)[1]
    least = np.nan_to_num(totals, nan=np.inf).min(axis=0)
    worst = np.nan_to_num(totals, nan=np.inf).max(axis=0)
    for sign, costs, minimize, truth in [
        (1, True, None, least),
        (1, False, True, least),
        (-1, False, None, least),
        (1, True, False, worst),
    ]:
        model = bp.MDP(moves, sign * numbers, costs=costs)
        query = {"goal": goal, "avoid": avoid, "minimize": minimize}
        for solver in ("auto", list(MDP_SOLVERS)[1 + seed % 5]):
            solution = bp.solve(model, solver, **query)
            assert_proven(solution, sign * truth)
            earned = np.nan_to_num(outcome(*parts, solution.policy)[1], nan=np.inf)
            np.testing.assert_allclose(earned, truth, 0, 1e-5)
        assert bp.check_solution(model, sign * truth, solution.policy, 1e-11, **query).ok
        assert bp.check_solution(model, sign * truth, None, 1e-11, **query).ok
        np.testing.assert_allclose(
            bp.evaluate_policy(model, solution).values, sign * truth, 0, 1e-5
        )


@settings(max_examples=25, deadline=None)
@seeds
def test_the_greatest_reward_is_that_of_a_policy_that_arrives(seed):
    moves, rewards, goal, avoid = parts = small_model(seed, rewards=(0,))
    rewards += (moves[:, :, goal].sum(axis=2) > 0).T * np.arange(1, 3)
    truth = np.nan_to_num(every_outcome(*parts)[1], nan=-np.inf).max(axis=0)
    solution = bp.solve(bp.MDP(moves, rewards), goal=goal, avoid=avoid)
    assert_proven(solution, truth)
    assert bp.check_solution(bp.MDP(moves, rewards), solution).ok


@settings(max_examples=25, deadline=None)
@seeds
def test_bounds_on_steps_and_cost(seed):
    moves, costs, goal, avoid = small_model(seed)
    minimize, steps, unit = bool(seed % 2), seed % 5, [1, 0.1, 5][seed % 3]
    least, most = [(0, 3), (2, 4), (2, math.inf), (0, 0)][seed // 2 % 4]
    model, states = bp.MDP(moves, unit * costs, costs=True), range(len(goal))
    query = {"objective": "probability", "goal": goal, "avoid": avoid, "minimize": minimize}

    @functools.cache
    def chance(state, left, spent, least, most):
        if spent > most or avoid[state]:
            return 0.0
        if (goal[state] and spent >= least) or not left:
            return float(goal[state] and spent >= least)
        return (min if minimize else max)(
            sum(
                p * chance(t, left - 1, min(spent + costs[state, action], 5), least, most)
                for t, p in enumerate(moves[action, state])
                if p
            )
            for action in (0, 1)
        )

    bound = {"cost_bound": (least * unit, most * unit)}
    for limits, arguments in [
        ({"horizon": steps}, (steps, 0, 0, math.inf)),
        ({"horizon": steps, **bound}, (steps, 0, least, most)),
    ]:
        solution = bp.solve(model, **query, **limits, relative=True)
        assert_proven(solution, np.array([chance(state, *arguments) for state in states]))
        assert bp.check_solution(model, solution, tolerance=1e-12).ok
        np.testing.assert_allclose(bp.evaluate_policy(model, solution).values, solution.values)

    solution = bp.solve(model, **query, **bound)
    assert bp.check_solution(model, solution, tolerance=1e-9).ok
    np.testing.assert_allclose(bp.evaluate_policy(model, solution).values, solution.values, 1e-8)
    long_run = bp.solve(model, **query, **bound, horizon=60).values
    assert (long_run <= solution.values + 1e-9).all()
    assert np.array_equal(long_run > 0, solution.values > 0)


@settings(max_examples=30, deadline=None)
@seeds
def test_other_objectives_take_a_goal_a_sense_and_a_relative_tolerance(seed):
    moves, rewards, goal, _ = small_model(seed, rewards=(0, 1e-9, 1) if seed % 2 else (-1, 2))
    model, stopped = (
        bp.MDP(moves, rewards, 0.9),
        bp.MDP(moves, rewards, 0.9, terminal=goal, costs=True),
    )
    for horizon in (None, 4):
        solution = bp.solve(
            model, goal=goal, minimize=True, horizon=horizon, relative=bool(seed % 2)
        )
        np.testing.assert_allclose(
            solution.values, bp.solve(stopped, horizon=horizon).values, 0, 2e-6
        )
        assert bp.check_solution(model, solution).ok
