"""Goals with answers in closed form, larger cycles against the checker, and bad requests."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import bdi_pomdp as bp
from bdi_pomdp import MDP

QVBS = Path(__file__).resolve().parents[3] / "shared" / "qvbs"
CHANCE = {"objective": "probability"}
WAIT_OR_GO = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 5], [0, 0]]


def walk(size, *chances):
    """Each action steps up with its chance, and otherwise down."""
    states = np.arange(size)
    places = np.tile(states, 2), np.r_[np.minimum(states + 1, size - 1), np.maximum(states - 1, 0)]
    rows = [sparse.csr_array((np.repeat([p, 1 - p], size), places)) for p in chances]
    return MDP(rows, 1.0, costs=True)


def assert_near(solution, truth):
    assert solution.converged
    assert (np.abs(solution.values - truth) <= solution.state_errors + 1e-12 * truth).all()


@pytest.mark.parametrize("size", [60, 2500])
def test_tiny_chances_keep_their_digits(size):
    """The gambler's ruin. The longer one's chances underflow."""
    query = {**CHANCE, "goal": [size - 1], "avoid": [0], "relative": True}
    for minimize, odds in [(False, 0.4 / 0.6), (True, 0.25 / 0.75)]:
        left = np.arange(size)[::-1]
        truth = (odds**left - odds ** (size - 1)) / (1 - odds ** (size - 1))
        solution = bp.solve(walk(size, 0.25, 0.4), **query, minimize=minimize)
        assert_near(solution, truth)
        assert solution.relative_error_bound <= 1e-6
        assert (solution.values[1:] > 0).all()
        assert (solution.policy[1:-1][truth[1:-1] > 1e-250] == 1 - minimize).all()


def test_a_chain_that_takes_1e30_steps():
    """Haddad and Monmege's: from the middle, either end is 100 heads in a row away."""
    moves = np.zeros((201, 201))
    moves[100, [99, 101]] = 0.7, 0.3
    for state in (*range(1, 100), *range(101, 200)):
        moves[state, [100, state + np.sign(state - 100)]] = 0.5
    model = MDP([moves, moves], 1.0, terminal=[0, 200], costs=True)
    solution = bp.solve(model, **CHANCE, goal=[0])
    assert solution.value(100) == pytest.approx(0.7, rel=1e-10)
    assert bp.check_solution(model, solution, tolerance=1e-10).ok
    with pytest.warns(bp.ConvergenceWarning, match="a relative one"):
        bp.solve(model, goal=[0, 200])
    steps = bp.solve(model, goal=[0, 200], relative=True)
    assert steps.value(100) == pytest.approx(3 * 2**99 - 2, rel=1e-10)


def test_a_slow_walk_is_the_same_on_two_threads():
    size = 70_001
    one, two = (
        bp.solve(walk(size, 0.5), goal=[0, size - 1], relative=True, threads=n) for n in (1, 2)
    )
    assert_near(one, np.arange(size) * np.arange(size)[::-1])
    assert np.array_equal(one.values, two.values)


@pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.Note")
@pytest.mark.parametrize("seed", range(8))
def test_larger_cycles_keep_within_their_bounds(seed):
    random, size = np.random.default_rng(seed), 60
    moves = np.zeros((3, size, size))
    for action, state in np.ndindex(3, size):
        near = (state + random.integers(-2, 3, random.integers(1, 4))).clip(0, size - 1)
        moves[action, state, near] = random.uniform(0.3, 1, len(near))
    costs = random.choice([0, 1, 50], (size, 3))
    model = MDP(moves / moves.sum(axis=2, keepdims=True), costs, costs=True)
    for query in ({**CHANCE, "goal": [size - 1], "avoid": [0]}, {"goal": [0, size - 1]}):
        for minimize in (False, True):
            solution = bp.solve(model, **query, minimize=minimize, relative=True)
            check = bp.check_solution(model, solution)
            assert check.value_error <= solution.relative_error_bound + 1e-12
            assert check.policy_loss <= 2 * solution.relative_error_bound + 1e-12
            again = bp.solve(model, **query, minimize=minimize, relative=True, initial=solution)
            np.testing.assert_allclose(again.values, solution.values, 2e-6)


def test_a_slowly_leaking_expander_is_extrapolated():
    """Elimination would fill in, and plain sweeps would take some 30,000."""
    size, random = 3000, np.random.default_rng(0)
    moves = sum(sparse.eye_array(size, format="csr")[random.permutation(size)] for _ in range(4))
    solution = bp.solve(MDP([moves / 4], 1.0, costs=True), goal=[0], relative=True)
    # Kac's lemma: the stationary distribution is uniform, so a return takes `size` steps.
    assert 1 + (moves / 4 @ solution.values)[0] == pytest.approx(size, rel=1e-6)
    assert solution.iterations < 300


def test_waiting_for_ever_is_not_arriving():
    model = MDP(*WAIT_OR_GO, costs=True, terminal=[1])
    with pytest.warns(bp.Note, match="waits for ever.*goal="):
        assert bp.solve(model).value(0) == 0
    solution = bp.solve(model, goal=[1])
    assert (solution.value(0), solution.action(0)) == (pytest.approx(5), 1)
    with pytest.warns(bp.Note, match="never reach"):
        assert bp.solve(model, goal=[1], minimize=False).value(0) == math.inf
    with pytest.warns(bp.Note, match="inf"):
        assert bp.evaluate_policy(model, [0, 0], goal=[1]).value(0) == math.inf
    # Waiting is as good as going by the values alone, yet never arrives.
    assert bp.check_solution(model, [1, 1], [1, 0], **CHANCE, goal=[1]).ok
    assert bp.check_solution(model, [1, 1], [0, 0], **CHANCE, goal=[1]) == (False, 0, 1)


def test_frozen_lake():
    gymnasium = pytest.importorskip("gymnasium")
    model = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    solution = bp.solve(model, **CHANCE, goal=15)
    assert solution.value(0) == pytest.approx(14 / 17)
    assert bp.evaluate_policy(model, solution).value(0) == pytest.approx(14 / 17)
    within = bp.solve(model, **CHANCE, goal=15, horizon=100)
    assert within.value(0) == pytest.approx(bp.solve(model, horizon=100).value(0))


def test_the_action_depends_on_what_is_spent():
    def successors(place):
        ways = {"taxi": [(1, "home", 2.5)], "bus": [(0.5, "home", 1), (0.5, "town", 1)]}
        return ways if place == "town" else {}

    model = MDP.from_function(successors, ["town"], costs=True)
    solution = pickle.loads(pickle.dumps(bp.solve(model, **CHANCE, goal="home", cost_bound=2.5)))
    assert (solution.value("town"), solution.cost_unit) == (1, 0.5)
    assert [solution.action("town", spent=each) for each in (0, 1)] == ["taxi", "bus"]
    assert bp.solve(model, **CHANCE, goal="home", cost_bound=2).value("town") == pytest.approx(0.75)
    buses = bp.evaluate_policy(model, {"town": "bus"}, **CHANCE, goal="home", cost_bound=3)
    assert buses.value("town") == pytest.approx(0.875)


@pytest.mark.parametrize("solver", ["auto", "policy-iteration"])
@pytest.mark.parametrize("discount", [0.5, 1])
def test_a_relative_tolerance_without_a_goal(solver, discount):
    moves = [[[0.5, 0, 0.5], [0, 0.5, 0.5], [0, 0, 1]]]
    rewards = np.array([1e-25 if solver == "auto" else 1e-7, 1, 0])
    solution = bp.solve(MDP(moves, rewards, discount, terminal=[2]), solver, relative=True)
    assert_near(solution, rewards / (1 - discount / 2))
    assert solution.relative_error_bound <= 1e-6


def stop(_):
    raise StopIteration


@pytest.mark.parametrize("limit", [{"max_iterations": 1}, {"time_limit": 0}])
@pytest.mark.parametrize("size", [50, 20_000])
def test_a_stop_keeps_valid_bounds(limit, size):
    with pytest.warns(bp.ConvergenceWarning, match="raise that"):
        solution = bp.solve(walk(size, 0.5), **CHANCE, goal=[size - 1], avoid=[0], **limit)
    assert (np.abs(solution.values - np.linspace(0, 1, size)) <= solution.state_errors).all()


def test_a_callback_stops_a_cost_bound():
    with pytest.warns(bp.ConvergenceWarning, match="interrupted"):
        solution = bp.solve(walk(5, 0.5), **CHANCE, goal=[4], cost_bound=50, progress=stop)
    assert solution.error_bound >= 1


MIXED = MDP([[[0.5, 0.5], [0, 1]]], transition_rewards=[[1, 2], [0, 0]], costs=True)


@pytest.mark.parametrize(
    ("model", "query", "words"),
    [
        (walk(4, 0.5), {"goal": [1, 2], "avoid": [2]}, "state 2 is in both"),
        (walk(4, 0.5), CHANCE, "give goal="),
        (walk(4, 0.5), {"avoid": [0]}, "give goal="),
        (walk(4, 0.5), {"goal": [9]}, "goal: there is no state 9"),
        (walk(4, 0.5), {"goal": [3], "minimize": "yes"}, "True or False"),
        (walk(4, 0.5), {"goal": [3], "objective": "average"}, "leave out the goal"),
        (walk(4, 0.5), {"goal": [3], "avoid": [0], "horizon": 2}, "leave out avoid"),
        (walk(4, 0.5), {"goal": [3], "cost_bound": 2}, "objective='probability'"),
        (walk(4, 0.5), {**CHANCE, "goal": [3], "cost_bound": -1}, "0 or more"),
        (walk(4, 0.5), {**CHANCE, "goal": [3], "cost_bound": 1e12}, "over 10,000,000 levels"),
        (MDP(*WAIT_OR_GO), {**CHANCE, "goal": [1], "cost_bound": 2}, "costs=True"),
        (MIXED, {**CHANCE, "goal": [1], "cost_bound": 2}, "only a mean"),
        (MDP(WAIT_OR_GO[0]), {"goal": [1]}, "no rewards"),
        (MDP(WAIT_OR_GO[0], [[1, 0], [0, 0]]), {"goal": [1]}, "pays for ever"),
    ],
)
def test_bad_requests_are_named(model, query, words):
    with pytest.raises(bp.InputError, match=words):
        bp.solve(model, **query)


@pytest.mark.skipif(not QVBS.exists(), reason="needs the public benchmark files")
def test_the_small_public_benchmarks():
    pytest.importorskip("stormpy")
    entries = [
        each for each in json.loads((QVBS / "index.json").read_text()) if each["states"] < 5000
    ]
    assert entries
    for entry in entries:
        for name, expected in entry["properties"].items():
            path = QVBS / "files" / entry["file"]
            model = bp.read_model(path, constants=entry["constants"], property=name)
            solution, start = bp.solve(model), model.start.argmax()
            error = abs(solution.values[start] - expected["value"])
            assert error <= solution.state_errors[start] + 2e-16 * expected["value"]
            assert solution.relative_error_bound <= 1e-6
