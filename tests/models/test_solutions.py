"""Q-values, chains, stationary distributions, paths and tables."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.models.families import garnet
from bdi_pomdp.solvers.mdp import stationary

MOVES = np.array([[[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]])
REWARDS = np.array([[5.0, -3], [1, -1]])
NAMES = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
QUESTIONS = [
    (0.9, {}),
    (0.9, {"minimize": True, "goal": [0]}),
    (1, {"horizon": 3, "terminal_values": [1, 2, 3, 4], "minimize": False}),
    (1, {"goal": [0]}),
    (1, {"objective": "probability", "goal": [0], "avoid": [1]}),
    (1, {"objective": "probability", "goal": [0], "horizon": 2, "minimize": True}),
    (1, {"objective": "average"}),
]


def chain_model(matrix, **options):
    return bp.solve(bp.MDP([matrix], 1, 0.5, **options))


@given(st.integers(0, 10**6), st.sampled_from(QUESTIONS), st.booleans())
def test_the_best_q_value_is_the_value(seed, question, costs):
    random, (discount, asked) = np.random.default_rng(seed), question
    moves, available = random.dirichlet(np.ones(4), (3, 4)), random.random((4, 3)) < [1, 0.6, 0.6]
    model = bp.MDP(moves, random.random((4, 3)), discount, available=available, costs=costs)
    solution = bp.solve(model, tolerance=1e-9, **asked)
    q = solution.q_values()
    minimize = asked.get("minimize", costs and asked.get("objective") != "probability")
    expected = solution.values if solution.bias is None else solution.bias
    assert (q.min(axis=1) if minimize else q.max(axis=1)) == pytest.approx(expected, abs=1e-7)
    assert q[np.arange(4), solution.policy] == pytest.approx(expected, abs=1e-7)
    assert np.array_equal(np.isfinite(q), available)
    assert solution.chain()[[3]].toarray()[0] == pytest.approx(moves[solution.policy[3], 3])


def test_a_mixed_policy_has_its_own_q_values_chain_and_paths():
    solution = bp.evaluate_policy(bp.MDP(MOVES, REWARDS, 0.9, **NAMES), [[0.5, 0.5], [0, 1]])
    assert solution.q_values() == pytest.approx(REWARDS + 0.9 * (MOVES @ solution.values).T)
    assert solution.chain().toarray() == pytest.approx(np.array([[0.85, 0.15], [1, 0]]))
    path = solution.simulate(20_000, start="worn")
    assert path.state[1:].tolist() == path.next_state[:-1].tolist()
    assert (path.action[path.state == "new"] == "fix").mean() == pytest.approx(0.5, abs=0.02)
    assert (path.state == "worn").mean() == pytest.approx(0.15 / 1.15, abs=0.01)
    assert path.equals(solution.simulate(20_000, start="worn"))


def test_a_horizon_has_rows_and_q_values_for_each_step():
    model = bp.MDP(MOVES, REWARDS, **NAMES)
    frame = bp.solve(model, horizon=3).to_frame(q_values=True)
    for step in range(3):
        assert frame.loc[step].value.tolist() == pytest.approx(
            bp.solve(model, horizon=3 - step).values
        )
    assert frame.loc[2, "worn"].tolist() == ["run", 1, 1, -1]
    assert frame.value.tolist() == pytest.approx(frame[["q_run", "q_fix"]].max(axis=1).tolist())


def test_paths_keep_to_a_cost_bound():
    moves = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]]
    model = bp.MDP(moves, [[1, 4], [0, 0]], costs=True, start=0)
    solution = bp.solve(model, objective="probability", goal=1, cost_bound=(2, 3))
    ends = solution.simulate(9, trials=4000).groupby("trial")
    arrived = (ends.next_state.last() == 1) & ends.cost.sum().between(2, 3)
    assert arrived.mean() == pytest.approx(solution.value(0), abs=0.03)
    assert solution.to_frame().index.names == ["spent", "state"]
    with pytest.raises(bp.InputError, match="use to_frame or simulate"):
        solution.q_values()


def test_the_stationary_distribution_keeps_the_digits_of_a_rare_state():
    up, size = 0.01, 100
    moves = np.diag([up] * (size - 1), 1) + np.diag([0.5] * (size - 1), -1)
    shares = chain_model(moves + np.diag(1 - moves.sum(axis=1))).stationary_distribution()
    exact = [Fraction(1, 50) ** state * Fraction(49, 50) for state in range(size)]
    np.testing.assert_allclose(shares, np.array(exact, float), rtol=1e-11)


@pytest.mark.parametrize(
    "limits", [{}, {"_MAX_BAND_CELLS": 0}, {"_MAX_BAND_CELLS": 0, "_POWER_STEPS": 1}]
)
def test_each_method_finds_the_stationary_distribution(monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(stationary, name, value)
    solution = bp.solve(garnet(60, successors=3).model())
    limit = np.linalg.matrix_power(solution.chain().toarray(), 2**12)
    np.testing.assert_allclose(solution.stationary_distribution(), limit[0], atol=1e-11)

    # State 0 leads to a state that is never left, or to a cycle of two with unequal durations.
    moves = [[0.5, 0.125, 0.375, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    solution = chain_model(moves, durations=[1, 1, 1, 2])
    assert solution.stationary_distribution(0) == pytest.approx([0, 0.25, 0.25, 0.5])
    with pytest.warns(bp.Note, match="2 recurrent classes.*give start="):
        assert solution.stationary_distribution()[1] == pytest.approx(0.3125)


def test_a_transition_that_terminates_ends_a_path_in_its_state():
    solution = bp.solve(
        bp.MDP.from_gymnasium({0: {0: [(1, 1, 2, True)]}, 1: {0: [(1, 0, 0, False)]}})
    )
    assert solution.simulate(5, start=1).next_state.tolist() == [0, 1]
    assert solution.stationary_distribution().tolist() == [0, 1]
    assert solution.q_values() == pytest.approx(np.array([[2], [2]]))


def test_the_command_writes_a_table_and_replaces_only_such_a_table(cli, root, tmp_path):
    flags = "solve", root / "models/machine.csv", "--discount", 0.9, "--q-values"
    assert "give -o FILE.csv" in cli(*flags).err
    assert cli(*flags, "-o", "s.csv").status == cli(*flags, "-o", "s.csv").status == 0
    table = pd.read_csv(tmp_path / "s.csv", index_col="state").round(2)
    assert table.loc["worn"].to_dict() == {
        "action": "fix",
        "value": 32.52,
        "q_run": 30.69,
        "q_fix": 32.52,
    }
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    assert "is not a solution's table" in cli(*flags, "-o", "data.csv").err


def test_the_command_asks_about_goals(cli, root):
    def answer(*flags):
        return cli("solve", root / "models/machine.csv", "--json", *flags).json

    chance = "--objective", "probability", "--goal", "worn", "--horizon", 2
    assert answer(*chance)["lower"] == pytest.approx((0.51 + 1) / 2)
    assert answer(*chance, "--minimize", "--relative")["upper"] == pytest.approx(0.5)
    assert "'worn' is in both goal and avoid" in answer(*chance, "--avoid", "new,worn")["error"]
    assert "did you mean 'worn'" in answer("--goal", "wron")["error"]
