"""Masks, terminal states, stored rows, new rewards, and advice that works when followed."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import bdi_pomdp as bp

pytestmark = pytest.mark.filterwarnings("error::bdi_pomdp.Note")

LADDER = [[[0.2, 0.8, 0], [0, 0.2, 0.8], [0, 0, 1]]]
STAY = np.eye(2)


@pytest.mark.parametrize(
    "mask", [[0, 0, 1], (0, 0, 1), np.array([0.0, 0, 1]), np.eye(3)[:, 2:], pd.Series([0, 0, 1])]
)
def test_zeros_and_ones_are_a_mask(mask):
    with pytest.warns(bp.Note, match="state 2 is terminal, so its reward of 5 is never paid"):
        model = bp.MDP(LADDER, [1, 1, 5], 0.9, terminal=mask)
    assert bp.solve(model).values == pytest.approx([2.290303, 1.219512, 0], abs=2e-6)


def test_zeros_and_ones_that_may_be_states_stay_states():
    assert bp.MDP(LADDER, 1, terminal=[0, 1]).terminal.tolist() == [True, True, False]
    with pytest.warns(bp.Note, match="for a mask, give True and False"):
        assert bp.MDP([STAY], 1, terminal=[0, 1]).terminal.all()
    assert bp.MDP([STAY], 1, terminal=[False, True]).terminal.tolist() == [False, True]


def test_a_reward_on_a_terminal_state_can_be_paid_on_arrival():
    with pytest.warns(bp.Note, match="that state's column of transition_rewards="):
        assert not bp.solve(bp.MDP(LADDER, [0, 0, 5], terminal=[2])).values.any()
    mended = bp.MDP(LADDER, transition_rewards=[[0, 0, 5]] * 3, terminal=[2])
    assert bp.solve(mended).values == pytest.approx([5, 5, 0])


def from_function(choices):
    return bp.MDP.from_function(lambda state: choices if state else {"go": [(1, 1, 2)]}, [0])


SWAP = sparse.csr_array([[0.0, 1], [1, 0]])
TABLE = pd.DataFrame({"state": [0], "action": 0, "next_state": 0, "probability": 1, "reward": 1})
GYM = {0: {0: [(1, 0, 1, True)]}}


@pytest.mark.parametrize(
    ("wrong", "advice", "followed"),
    [
        (lambda: from_function({"a": [(1, 1, -np.inf)]}), "empty dict", lambda: from_function({})),
        (lambda: from_function({"a": []}), "empty dict", lambda: from_function({})),
        (
            lambda: bp.MDP({"a": {"go": {"b": 1}}}, 1),
            "map it to an empty dict",
            lambda: bp.MDP({"a": {"go": {"b": 1}}, "b": {}}, 1),
        ),
        (
            lambda: bp.MDP([STAY, 0 * STAY], 1),
            "available=",
            lambda: bp.MDP([STAY, 0 * STAY], 1, available=[[1, 0]] * 2),
        ),
        (
            lambda: bp.MDP.from_pairs([0], [0], [[0, 1]], 1),
            "terminal=",
            lambda: bp.MDP.from_pairs([0], [0], [[0, 1]], 1, terminal=[1]),
        ),
        (
            lambda: bp.POMDP(STAY, STAY, 1),
            "repeat it in a list, once for each$",
            lambda: bp.POMDP([STAY], [STAY], 1),
        ),
        (
            lambda: bp.MDP([SWAP], SWAP),
            "transition_rewards=",
            lambda: bp.MDP([SWAP], transition_rewards=SWAP),
        ),
        (
            lambda: bp.MDP.from_pairs([0, 1], [0, 0], SWAP, SWAP),
            "transition_rewards=",
            lambda: bp.MDP.from_pairs([0, 1], [0, 0], SWAP, transition_rewards=SWAP),
        ),
        (lambda: bp.MDP(TABLE), "MDP.from_table", lambda: bp.MDP.from_table(TABLE)),
        (lambda: bp.MDP(GYM), "MDP.from_gymnasium", lambda: bp.MDP.from_gymnasium(GYM)),
    ],
)
def test_advice_works_when_followed(wrong, advice, followed):
    with pytest.raises(bp.InputError, match=advice):
        wrong()
    assert followed().n_states


def untidy(matrix):
    """Each entry as two halves, in falling order, with explicit zeros and 64-bit indices."""
    size = len(matrix)
    columns = np.tile(np.arange(size)[::-1], 2 * size)
    halves = np.tile(matrix[:, ::-1] / 2, 2).ravel()
    return sparse.csr_array((halves, columns, 2 * size * np.arange(size + 1)), matrix.shape)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 4))
def test_every_form_of_matrix_and_every_change_of_rewards_gives_the_same_model(seed, size, count):
    random = np.random.default_rng(seed)
    rows = random.dirichlet(np.ones(size), 3) * (random.random((3, size)) < 0.6) + np.eye(size)[0]
    moves = (rows / rows.sum(axis=1, keepdims=True))[random.integers(3, size=(count, size))]
    rewards, before = random.normal(size=(2, size, count))
    terminal = random.random(size) < 0.2
    rewards[terminal] = before[terminal] = 0
    for table in (rewards, before):
        table[:, 1:][random.random((size, count - 1)) < 0.4] = -np.inf
    forms = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, untidy]
    matrices = [forms[random.integers(5)](each) for each in moves]
    order = random.permutation(size * count)
    pairs = *np.divmod(order, count), moves.swapaxes(0, 1).reshape(-1, size)[order]
    by_pair = bp.MDP.from_pairs(*pairs, before.ravel()[order], terminal=terminal)
    expected = np.where(terminal[:, None], np.eye(size), moves) * np.isfinite(rewards).T[..., None]
    for model in (
        bp.MDP(matrices, rewards, terminal=terminal),
        bp.MDP(matrices, before, terminal=terminal).with_rewards(rewards),
        pickle.loads(pickle.dumps(by_pair)).with_rewards(rewards),
        by_pair.with_rewards(rewards.ravel()[order]),
        by_pair.with_rewards(np.nan_to_num(rewards, neginf=0), available=np.isfinite(rewards)),
    ):
        assert np.array_equal(model.reward_table(), rewards)
        stored = [model.transition_matrix(action).toarray() for action in range(count)]
        np.testing.assert_allclose(stored, expected, atol=1e-15)
        assert model.pairs.rows().shape[0] <= 3 + terminal.sum()


def test_new_rewards_leave_the_old_model_and_its_transitions_alone():
    model = bp.MDP([STAY, SWAP, 0 * STAY], [[1, 2, np.inf]] * 2, 0.5, costs=True)
    changed = model.with_rewards([[4, 3, np.inf]] * 2)
    assert np.shares_memory(changed.pairs.probability, model.pairs.probability)
    assert [bp.solve(each).value(0) for each in (model, changed)] == pytest.approx([2, 6])
    with pytest.raises(bp.InputError, match="state 0, action 2 cannot be made available"):
        model.with_rewards(1)
    with pytest.raises(bp.InputError, match="state 1 has no available action"):
        model.with_rewards(available=[True, False])


@pytest.mark.parametrize(("part", "value"), [("indices", 2), ("indices", -1), ("indptr", 9)])
def test_a_damaged_sparse_matrix_is_refused(part, value):
    matrix = SWAP.copy()
    getattr(matrix, part)[1] = value
    with pytest.raises(bp.InputError, match="not a well-formed sparse matrix"):
        bp.MDP([matrix], 1)


@pytest.mark.parametrize("entry", ["R: 0 : 1 : * : * 4", "R: * : 1 : 1 : * : 4"])
def test_an_mdp_file_may_give_rewards_a_fourth_index(tmp_path, entry):
    head = "discount: .5 values: reward states: 2 actions: 1 T: 0 identity R: 0 : 0 : 0 1"
    (tmp_path / "m.mdp").write_text(f"{head}\n{entry}\n")
    assert bp.read_model(tmp_path / "m.mdp").reward_table().tolist() == [[1], [4]]
