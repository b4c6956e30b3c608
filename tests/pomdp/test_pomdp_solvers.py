"""Every solver against closed forms and a brute-force reference."""

import signal

import numpy as np
import pytest
from pomdp.examples import TIGER, random_model, tiger, unconverged
from scipy.optimize import linprog

import bdi_pomdp as bp
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.pomdp import progress
from bdi_pomdp.solvers.pomdp.controllers import node_vectors
from bdi_pomdp.solvers.pomdp.exact.envelope import greatest_rise, undominated
from bdi_pomdp.solvers.pomdp.solving import solve_pomdp
from bdi_pomdp.solvers.table import POMDP_SOLVERS as SOLVERS


def dense(model):
    """[action][observation][state][next]"""
    pairs = zip(model.transitions, model.observations, strict=True)
    return np.array([t.toarray() * o.toarray().T[:, None, :] for t, o in pairs])


def tree_value(model, steps, policy=None):
    """The optimal value, or a policy's, by expanding every history."""
    joint = dense(model)

    def value(belief, left):
        if left == 0 or belief.sum() == 0:
            return 0.0
        choices = range(model.n_actions)
        if policy is not None:
            choices = [policy.vector_actions[policy.best(belief / belief.sum(), left)]]
        return max(
            belief @ model.rewards[:, action]
            + model.discount * sum(value(each, left - 1) for each in belief @ joint[action])
            for action in choices
        )

    return value(model.start, steps)


def chain_values(model, controller):
    """[node][state], from the Markov chain on pairs of them."""
    joint, size = dense(model), controller.nodes * model.n_states
    chain = np.zeros((controller.nodes, model.n_states) * 2)
    for (node, observation), successor in np.ndenumerate(controller.successors):
        chain[node, :, successor] += joint[controller.node_actions[node], observation]
    rewards = model.rewards.T[controller.node_actions].ravel()
    system = np.eye(size) - model.discount * chain.reshape(size, size)
    return np.linalg.solve(system, rewards).reshape(controller.nodes, -1)


@unconverged
@pytest.mark.parametrize("costs", [False, True])
@pytest.mark.parametrize("solver", SOLVERS)
def test_bounds_hold_the_value_at_every_moment(solver, costs):
    reports, value = [], -TIGER if costs else TIGER
    solution = solve_pomdp(tiger(costs=costs), solver, progress=reports.append)
    assert reports
    assert all(each.lower - 1e-9 <= value <= each.upper + 1e-9 for each in [*reports, solution])
    assert solution.converged == (solver in ("auto", "search", "exact"))
    if solver not in ("qmdp", "fib"):
        assert solution.policy.value([0.5, 0.5]) == pytest.approx(value, abs=2e-3)


@unconverged
def test_relaxations_have_their_closed_forms():
    assert solve_pomdp(tiger(), "qmdp").upper == pytest.approx(-1 + 0.95 * 200, abs=1e-3)
    informed = solve_pomdp(tiger(), "fib")
    assert informed.upper == pytest.approx((-1 + 0.95 * 10) / (1 - 0.95**2), abs=1e-3)
    assert informed.lower == pytest.approx(-20)
    with pytest.raises(bp.InputError, match="no plans"):
        informed.controller()


@unconverged
@pytest.mark.parametrize("seed", range(4))
def test_finite_horizons_match_the_tree_of_histories(seed):
    model = random_model(seed, discount=1 if seed % 2 else 0.9)
    value = tree_value(model, 4)
    for solver in SOLVERS:
        solution = solve_pomdp(model, solver, 1e-8, horizon=4)
        assert solution.lower - 1e-10 <= value <= solution.upper + 1e-10
        assert solution.converged or solver in ("pbvi", "qmdp", "fib")
        if solver not in ("qmdp", "fib"):
            assert tree_value(model, 4, solution.policy) >= solution.lower - 1e-10
            assert solution.lower - 1e-9 <= solution.controller(0).value <= value + 1e-10


@pytest.mark.parametrize("seed", range(8))
def test_search_agrees_with_exact_and_controllers_with_their_chains(seed):
    model = random_model(seed, states=4, discount=0.5)
    found, exact = solve_pomdp(model, tolerance=1e-5), solve_pomdp(model, "exact")
    assert max(found.lower, exact.lower) <= min(found.upper, exact.upper) + 1e-10
    for solution in (found, exact):
        controller = solution.controller()
        values = chain_values(model, controller)
        assert controller.value == pytest.approx(values[controller.start] @ model.start, abs=1e-9)
        assert solution.lower - 1.001e-3 <= controller.value <= solution.upper + 1e-10
        assert node_vectors(model, controller).vectors == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize("discount", [0, 0.99])
def test_extreme_discounts(discount):
    solution = solve_pomdp(tiger(discount))
    assert solution.controller().value == pytest.approx(solution.lower, abs=1e-3)
    assert discount or solution.lower == pytest.approx(-1)


def test_a_tolerance_finer_than_single_precision_is_met():
    assert solve_pomdp(tiger(), tolerance=1e-8).lower == pytest.approx(TIGER, abs=2e-8)


def test_a_tolerance_below_rounding_ends():
    with pytest.warns(bp.ConvergenceWarning, match="stopped moving"):
        assert solve_pomdp(random_model(3, 3, 0.3), "exact", 1e-30).error_bound < 1e-9


def test_the_tiger_controller_counts_to_two(tmp_path):
    solve_pomdp(tiger()).controller().save(tmp_path / "tiger.npz")
    controller = bp.load_policy(tmp_path / "tiger.npz")
    assert (controller.nodes, controller.value) == (5, pytest.approx(TIGER))
    node, taken = controller.start, []
    for heard in ("left", "right", "left", 0):
        node = controller.step(node, heard)
        taken.append(controller.action(node))
    assert taken == ["listen", "listen", "listen", "open-right"]
    with pytest.raises(bp.InputError, match="did you mean 'left'"):
        controller.step(node, "lefty")


def test_the_value_of_a_given_controller():
    listening = Controller(tiger().action_names, ["left", "right"], [0], [[0, 0]])
    assert node_vectors(tiger(), listening).value([0.5, 0.5]) == pytest.approx(-20)
    assert node_vectors(tiger(costs=True), listening).value([0.5, 0.5]) == pytest.approx(20)


def stop_after(backups, reports):
    def progress(now):
        reports.append((now.lower, now.upper, now.iterations, now.vectors))
        if now.iterations > backups:
            signal.raise_signal(signal.SIGINT)

    return progress


def test_ctrl_c_keeps_a_sound_policy_whatever_the_threads(tmp_path):
    model, traces = random_model(1, states=20, discount=0.9, density=0.1), ([], [])
    for threads, trace in enumerate(traces, 1):
        with pytest.warns(bp.ConvergenceWarning, match="interrupted"):
            solution = solve_pomdp(
                model, tolerance=1e-9, threads=threads, progress=stop_after(30_000, trace)
            )
    assert traces[0] == traces[1]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    lowers, uppers = np.array(traces[0]).T[:2]
    assert np.diff(lowers).min() >= 0 >= np.diff(uppers).max()
    solution.policy.save(tmp_path / "policy.npz")
    policy, joint, belief = bp.load_policy(tmp_path / "policy.npz"), dense(model), model.start
    assert policy.value(belief) == pytest.approx(solution.lower)
    # If no greedy step falls short of the vectors, the greedy policy earns what they promise.
    random = np.random.default_rng(0)
    for _ in range(200):
        action = policy.vector_actions[policy.best(belief)]
        after = [each for each in belief @ joint[action] if each.any()]
        future = sum(each.sum() * policy.value(each / each.sum()) for each in after)
        assert belief @ model.rewards[:, action] + 0.9 * future >= policy.value(belief) - 1e-9
        belief = after[random.integers(len(after))]
        belief = belief / belief.sum()


@pytest.mark.parametrize("horizon", [None, 400])
@pytest.mark.parametrize("solver", SOLVERS)
def test_no_time_at_all_still_gives_bounds(solver, horizon):
    with pytest.warns(bp.ConvergenceWarning, match="time limit"):
        solution = solve_pomdp(tiger(), solver, horizon=horizon, time_limit=0)
    assert solution.lower < TIGER < solution.upper
    assert solution.policy.action([0.5, 0.5]) == "listen"


def test_memory_ends_the_search_cleanly(monkeypatch):
    solve_pomdp(tiger())
    monkeypatch.setattr(progress, "available_memory", lambda: 6 * 10**6)
    with pytest.warns(bp.ConvergenceWarning, match="memory"):
        solution = solve_pomdp(random_model(1, states=20, discount=0.95), tolerance=1e-9)
    assert solution.policy.value(random_model(1, states=20).start) == pytest.approx(solution.lower)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_agrees_with_a_general_linear_program(seed):
    vectors = np.random.default_rng(seed).integers(0, 7, (40, 2 + seed)).astype(float)

    def rise(vector, others):
        rows = np.column_stack([others - vector, np.ones(len(others))])
        total, bounds = [[1] * len(vector) + [0]], [(0, 1)] * len(vector) + [(None, None)]
        return -linprog([0] * len(vector) + [-1], rows, np.zeros(len(rows)), total, [1], bounds).fun

    kept = vectors[undominated(vectors, 1e-9, lambda work: None)]
    assert max(rise(vector, kept) for vector in vectors) < 1e-8
    for index in range(len(kept) if len(kept) > 1 else 0):
        others = np.delete(kept, index, axis=0)
        assert rise(kept[index], others) > 1e-8
        assert greatest_rise(kept[[index]], others, lambda work: None) == pytest.approx(
            rise(kept[index], others)
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "horizon=N"),
        ({"solver": "qmpd"}, "did you mean 'qmdp'"),
        ({"horizon": 0}, "horizon should be"),
        ({"horizon": 10**9}, "100,000"),
        ({"tolerance": float("nan")}, "tolerance should be"),
        ({"time_limit": -1}, "time_limit should be"),
        ({"seed": -1}, "seed should be"),
    ],
)
def test_bad_requests_name_the_remedy(settings, message):
    with pytest.raises(bp.InputError, match=message):
        solve_pomdp(tiger(1), **settings)
