"""POMDP solves at the edges: stopped while setting up, huge penalties, and results that travel."""

import copy
import pickle
import signal

import numpy as np
import pytest
from pomdp.examples import TIGER, random_model, tiger, unconverged
from scipy import sparse

import bdi_pomdp as bp
from bdi_pomdp.solvers.clock import TIME_LIMIT, Stopped
from bdi_pomdp.solvers.pomdp import progress, solving
from bdi_pomdp.solvers.pomdp.flat_model import flatten
from bdi_pomdp.solvers.pomdp.informed_bound import InformedBound
from bdi_pomdp.solvers.pomdp.partitioning import split
from bdi_pomdp.solvers.pomdp.relaxations import qmdp_values
from bdi_pomdp.solvers.table import POMDP_SOLVERS, RELAXATIONS


@unconverged
@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("solver", POMDP_SOLVERS)
def test_ctrl_c_at_any_stage_leaves_valid_bounds(solver, horizon, monkeypatch):
    model = random_model(2, states=4, discount=0.5)
    truth = bp.solve(model, "search", 1e-5, horizon=horizon)
    bp.solve(model, solver, 1, horizon=horizon)
    spend, left = progress.POMDPClock.spend, [0]

    def interrupting(clock, work):
        left[0] -= 1
        if left[0] == 0:
            signal.raise_signal(signal.SIGINT)
        spend(clock, progress.STRIDE)

    monkeypatch.setattr(progress.POMDPClock, "spend", interrupting)
    for calls in range(1, 16):
        left[0] = calls
        found = bp.solve(model, solver, 0.3, horizon=horizon)
        assert found.lower - 1e-12 <= truth.upper and truth.lower <= found.upper + 1e-12
        assert found.converged or left[0] > 0 or "interrupted" in found.stopped
        assert found.policy.horizon == horizon
        if solver not in RELAXATIONS:
            left[0] = -1
            assert found.policy.value(model.start) >= found.lower - 1e-12
            assert found.lower - 1e-9 <= found.controller(0).value <= truth.upper + 1e-12


def test_a_long_horizon_is_not_unrolled_once_time_is_up():
    model = random_model(0, states=30, discount=1, density=1)
    with pytest.warns(bp.ConvergenceWarning, match="time limit"):
        found = bp.solve(model, "search", horizon=5000, time_limit=0)
    assert found.lower < found.upper <= 5000 * model.rewards.max()


def test_finding_blocks_can_be_stopped():
    # The one block of this chain grows a state at a time, and is examined again each time.
    step = sparse.eye_array(20_000, k=1).tolil()
    step[-1, -1] = 1
    chain = bp.POMDP([step], [np.ones((20_000, 1))], np.zeros(20_000), 0.9, start={0: 0.5, 1: 0.5})
    flat = flatten(chain, None, progress.POMDPClock())
    with pytest.raises(Stopped, match=TIME_LIMIT):
        split(flat, progress.POMDPClock(0))


def test_the_informed_bound_pauses_within_a_long_sweep():
    random = np.random.default_rng(0)
    moves, sights = (random.dirichlet(np.ones(size), (2, 60)) for size in (60, 600))
    model = bp.POMDP(moves, sights, random.random((60, 2)), 0.5)
    flat = flatten(model, None, progress.POMDPClock())
    before = qmdp_values(flat, 1e-9, progress.POMDPClock())
    values = before.copy()
    bound = InformedBound(flat, values)
    assert not bound.improve(1e-6, 1)
    assert (values[0] < before[0]).all() and (values[-1] == before[-1]).all()
    while not bound.improve(1e-6, 1):
        pass
    future = np.einsum("ast,ato,tc->saoc", moves, sights, values, optimize=True).max(3).sum(2)
    assert values == pytest.approx(model.rewards + 0.5 * future, abs=1e-6)


@pytest.mark.parametrize("solver", ["search", "exact"])
@pytest.mark.parametrize("penalty", [1e12, 1e20])
def test_a_useless_action_with_a_huge_penalty_changes_nothing(solver, penalty):
    plain = tiger(0.95 if solver == "search" else 0.5)
    model = bp.POMDP(
        [*plain.transitions, np.eye(2)],
        [*plain.observations, np.eye(2)],
        np.column_stack([plain.rewards, [-penalty] * 2]),
        plain.discount,
    )
    found, value = bp.solve(model, solver), counting_value(plain)
    assert (found.lower, found.controller().value) == pytest.approx((value, value), abs=2e-3)


def counting_value(model):
    """A tiger's value, by value iteration on how much more often it was heard left than right."""
    odds = (0.85 / 0.15) ** np.arange(-60, 61)
    beliefs = np.column_stack([odds, np.ones(121)]) / (1 + odds[:, None])
    left, rewards, values = beliefs @ [0.85, 0.15], beliefs @ model.rewards, np.zeros(121)
    for _ in range(600):
        padded = np.pad(values, 1, "edge")
        listening = rewards[:, 0] + model.discount * (left * padded[2:] + (1 - left) * padded[:-2])
        values = np.maximum(listening, rewards[:, 1:].max(axis=1) + model.discount * values[60])
    return values[60]


@pytest.mark.parametrize("penalty", [100, 1e12, 1e20])
def test_a_huge_penalty_that_matters_is_weighed_exactly(penalty):
    plain = tiger()
    rewards = np.where(plain.rewards == -100, -penalty, plain.rewards)
    model = bp.POMDP(plain.transitions, plain.observations, rewards, 0.95)
    found, value = bp.solve(model), counting_value(model)
    assert found.lower - 1e-9 <= value <= found.upper + 1e-9
    assert value - 2e-3 <= found.controller().value <= value + 1e-9


def test_exact_names_the_reward_that_is_too_large_for_it():
    plain = tiger(0.5)

    def solve(penalty):
        rewards = np.where(plain.rewards == -100, -penalty, plain.rewards)
        return bp.solve(bp.POMDP(plain.transitions, plain.observations, rewards, 0.5), "exact")

    with pytest.warns(bp.ConvergenceWarning, match=r"size 1e\+20.*shrink that reward"):
        solve(1e20)
    assert solve(1e3).converged


@pytest.mark.parametrize("costs", [False, True])
def test_crossed_bounds_are_never_passed_off_as_converged(monkeypatch, costs):
    found = solving.solve_search

    def crossed(by):
        def search(request, clock):
            result = found(request, clock)
            return result._replace(upper=result.lower - by)

        monkeypatch.setattr(solving, "solve_search", search)

    bp.solve(tiger())
    crossed(1e-6)
    with pytest.raises(bp.InputError, match="contradict"):
        bp.solve(tiger(costs=costs))
    crossed(1e-10)
    solution = bp.solve(tiger(costs=costs))
    assert solution.upper - solution.lower == pytest.approx(1e-10, rel=1e-3)
    assert abs(solution.lower) == pytest.approx(TIGER)


@unconverged
@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("solver", POMDP_SOLVERS)
def test_solutions_can_be_pickled_and_copied(solver, horizon):
    solution = bp.solve(tiger(0.5), solver, 0.1, horizon=horizon, progress=lambda now: None)
    for twin in (pickle.loads(pickle.dumps(solution)), copy.deepcopy(solution)):
        assert (twin.lower, twin.upper) == (solution.lower, solution.upper)
        assert np.array_equal(twin.policy.vectors, solution.policy.vectors)
        if solver not in RELAXATIONS:
            assert twin.controller().value == solution.controller().value
