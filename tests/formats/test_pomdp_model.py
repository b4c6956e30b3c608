"""The POMDP class: its checks, belief updates and simulation."""

import numpy as np
import pytest
from formats.model_texts import dense
from scipy import sparse

import bdi_pomdp as bp
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

MOVES = [[[0.9, 0.1], [0, 1]]]
SIGHTS = [[[0.8, 0.2, 0], [0.3, 0.3, 0.4]]]


def build(**changes):
    parts = {"transitions": MOVES, "observations": SIGHTS, "rewards": [[1], [2]], "discount": 0.5}
    return bp.POMDP(**parts | changes)


def test_the_model_keeps_its_own_sparse_copy():
    given = sparse.csr_array(np.array(SIGHTS[0]))
    model = build(observations=[given], state_names=[(0, 0), (0, 1)], start=(0, 1))
    given.data[:] = 0
    assert model.observations[0].nnz == 5
    assert dense(model.observations).tolist() == SIGHTS
    assert (list(model.state_names), model.start.tolist()) == (["(0, 0)", "(0, 1)"], [0, 1])
    assert (model.with_discount(0.9).discount, model.discount) == (0.9, 0.5)


def test_rewards_per_transition_are_averaged():
    model = build(rewards=None, transition_rewards=[[[10, 20], [30, 40]]], costs=True)
    np.testing.assert_allclose(model.rewards, [[-11], [-40]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transitions": [[[0.9, 0.2], [0, 1]]]}, "of state 0, action 0 sum to 1.1"),
        ({"transitions": [[[1, 0], [0, 0]]]}, "of state 1, action 0 sum to 0"),
        ({"observations": [[[1, 0], [1.5, -0.5]]]}, "next state 1.* observation 1 .* -0.5"),
        ({"observations": [[[1, 0], [np.nan, 1]]]}, "observation 0 with probability nan"),
        ({"observations": [[[1], [1], [1]]]}, "with 2 rows"),
        ({"observations": SIGHTS * 2}, "with 1 actions, not 2"),
        ({"observations": None}, "a list of matrices"),
        ({"rewards": [[1], [-np.inf]]}, "state 1, action 0 has the reward -inf"),
        ({"rewards": [[1, 2, 3]]}, "rewards must be"),
        ({"discount": 1.5}, "discount must be"),
        ({"start": [0.5, 0.6]}, "start must hold probabilities"),
        ({"observation_names": ["a", "b"]}, "2 names, but the model has 3"),
    ],
)
def test_a_wrong_model_is_refused(changes, message):
    with pytest.raises(bp.InputError, match=message):
        build(**changes)


def test_beliefs_follow_bayes_rule(replan):
    np.testing.assert_allclose(replan.observation_probabilities("good", "act"), [0.755, 0.245])
    np.testing.assert_allclose(replan.update([1, 0], "act", "alarm"), [0.18 / 0.245, 0.065 / 0.245])
    np.testing.assert_allclose(replan.update(replan.start, 0, 1), [0.18 / 0.245, 0.065 / 0.245])


def test_a_wrong_update_says_why(pump):
    with pytest.raises(bp.InputError, match="'stopped' is impossible after action 'replace'"):
        pump.update(pump.start, "replace", "stopped")
    with pytest.raises(bp.InputError, match="did you mean 'quiet'"):
        pump.update(pump.start, "run", "quite")
    with pytest.raises(bp.InputError, match="belief must hold probabilities"):
        pump.update([1, 1, 0], "run", "quiet")


def test_single_steps_have_the_models_frequencies(pump):
    generator = np.random.default_rng(0)
    steps = [pump.sample("worn", "run", generator) for _ in range(2000)]
    assert {cost for *_, cost in steps} == {12}
    assert np.mean([step[:2] == ("worn", "rattling") for step in steps]) == pytest.approx(
        0.8 * 0.55, abs=0.04
    )


def within_sampling_error(returns, value):
    return abs(returns.mean() - value) < 4 * returns.std() / len(returns) ** 0.5


def test_a_simulated_controller_earns_its_exact_value(pump):
    actions, successors = [0, 1, 2], np.array([[0, 1, 2], [0, 2, 2], [0, 0, 0]])
    controller = Controller(pump.action_names, pump.observation_names, actions, successors)
    moves, sights = dense(pump.transitions), dense(pump.observations)
    chain = np.einsum("nst,nto,nom->nsmt", moves, sights, np.eye(3)[successors]).reshape(9, 9)
    values = np.linalg.solve(np.eye(9) - pump.discount * chain, pump.reward_table().T.ravel())
    returns = pump.simulate(controller, trials=4000)
    assert within_sampling_error(returns, values[0])
    assert np.array_equal(pump.simulate(controller, steps=9), pump.simulate(controller, steps=9))
    assert not np.array_equal(pump.simulate(controller, trials=4000, seed=1), returns)


def test_simulated_vectors_earn_what_their_belief_tree_gives(pump):
    policy = AlphaVectors(pump.action_names, [[0, -9, -9], [-1, -3, -9], [-3, -1, 0]], [0, 1, 2])

    def expected(belief, steps):
        action = policy.action(belief)
        total = belief @ pump.reward_table()[:, pump.action_names.number(action)]
        for seen, chance in enumerate(pump.observation_probabilities(belief, action)):
            if chance and steps > 1:
                after = pump.update(belief, action, seen)
                total += pump.discount * chance * expected(after, steps - 1)
        return total

    returns = pump.simulate(policy, trials=50_000, steps=6)
    assert within_sampling_error(returns, expected(pump.start, 6))


@pytest.mark.parametrize("horizon", [None, 4])
def test_a_solution_earns_what_it_reports(replan, horizon):
    solution = bp.solve(replan, horizon=horizon)
    assert within_sampling_error(replan.simulate(solution, trials=1500), solution.lower)


def test_a_policy_must_fit_its_model(pump, replan):
    policy = AlphaVectors(replan.action_names, [[0, 0]], [0])
    with pytest.raises(bp.InputError, match="has 2 states, not 3"):
        pump.simulate(policy)
    with pytest.raises(bp.InputError, match="have 'look' for 'act'"):
        replan.simulate(AlphaVectors(["look", "act", "deliberate"], [[0, 0]], [0]))
    with pytest.raises(bp.InputError, match="give steps="):
        replan.with_discount(1).simulate(policy)
    with pytest.raises(bp.InputError, match="trials should be"):
        replan.simulate(policy, trials=0)
