"""Series, DataFrames and dicts are matched to a model's names, in every argument."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bdi_pomdp as bp

pytestmark = pytest.mark.filterwarnings("error::bdi_pomdp.Note")

STATES, ACTIONS = ["new", "worn"], ["run", "fix"]
NAMES = {"state_names": STATES, "action_names": ACTIONS}
MOVES = np.array([[[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]])
REWARDS = pd.DataFrame([[5, -3], [1, -1]], STATES, ACTIONS)
FRAMES = [pd.DataFrame(each, STATES, STATES) for each in MOVES]
NESTED = {
    "new": {"run": {"new": 0.7, "worn": 0.3}, "fix": {"new": 1}},
    "worn": {"fix": {"new": 1}, "run": {"worn": 0.9, "new": 0.1}},
}
BY_ACTION = {action: {state: NESTED[state][action] for state in STATES} for action in ACTIONS}
VALUES = pytest.approx([37.2441, 32.5197], abs=1e-4)


def backwards(labelled):
    return labelled.iloc[::-1, ::-1] if labelled.ndim == 2 else labelled.iloc[::-1]


def values(model):
    return [bp.solve(model).value(state) for state in STATES]


@pytest.mark.parametrize(
    "rewards",
    [
        REWARDS[["fix", "run"]],
        backwards(REWARDS),
        backwards(REWARDS).T,
        backwards(REWARDS.stack()),
        backwards(REWARDS.T.stack()),
        backwards(REWARDS).to_dict(),
        backwards(REWARDS).to_dict("index"),
        backwards(REWARDS.stack()).to_dict(),
        pd.DataFrame(REWARDS.to_numpy()),
    ],
)
def test_rewards(rewards):
    assert values(bp.MDP(MOVES, rewards, 0.9, **NAMES)) == VALUES
    assert values(bp.MDP(MOVES, 0, 0.9, **NAMES).with_rewards(rewards)) == VALUES


@pytest.mark.parametrize(
    "transitions",
    [
        FRAMES,
        [FRAMES[0], backwards(FRAMES[1])],
        [FRAMES[0][["worn", "new"]], FRAMES[1]],
        dict(zip(ACTIONS, FRAMES, strict=True)),
        NESTED,
        BY_ACTION,
        {(state, action): NESTED[state][action] for state in STATES for action in ACTIONS},
    ],
)
def test_labelled_transitions_name_the_model(transitions):
    model = bp.MDP(transitions, REWARDS.iloc[::-1], 0.9)
    assert (model.state_names, model.action_names, values(model)) == (STATES, ACTIONS, VALUES)
    turned = bp.MDP(transitions, REWARDS, 0.9, state_names=STATES[::-1], action_names=ACTIONS)
    assert bp.solve(turned).values[::-1] == VALUES


def test_tables_agree_with_each_other_in_a_model_that_stays_numbered():
    durations = pd.DataFrame([[1, 2], [3, 4]], STATES, ACTIONS)
    start = pd.Series({"worn": 0.9, "new": 0.1})
    model = bp.MDP(MOVES, REWARDS, 0.9, durations=backwards(durations), start=start)
    assert model.duration_table().tolist() == [[1, 2], [3, 4]]
    assert (model.start.tolist(), list(model.action_names)) == ([0.1, 0.9], [0, 1])


def test_the_other_arguments():
    earned = pd.DataFrame([[0, 10], [0, 0]], STATES, STATES)
    for given in (backwards(earned), {"new": {"worn": 10}}, {"new": {"run": {"worn": 10}}}):
        model = bp.MDP(MOVES, transition_rewards=given, **NAMES)
        assert model.reward_table().tolist() == [[3, 0], [0, 0]]
    for given in (backwards(REWARDS != -3), {"new": ["run"]}, {"new": {"fix": False}}):
        model = bp.MDP(MOVES, 1, available=given, **NAMES)
        assert model.reward_table().tolist() == [[1, -np.inf], [1, 1]]
    flags = pd.Series({"worn": True, "new": False})
    for given in (flags, flags.astype(int), flags.to_dict(), flags.to_frame(), pd.Series(["worn"])):
        assert bp.MDP(MOVES, 1, terminal=given, **NAMES).terminal.tolist() == [False, True]
    assert bp.MDP(MOVES, 1, start=pd.Series({"worn": 1}), **NAMES).start.tolist() == [0, 1]
    by_state = bp.MDP(MOVES, pd.Series({"worn": 1, "new": 2}), **NAMES)
    assert by_state.reward_table().tolist() == [[2, 2], [1, 1]]


def test_numbers_as_labels_also_when_a_csv_header_made_text_of_them():
    rewards = backwards(pd.DataFrame(REWARDS.to_numpy(), columns=["0", "1"]))
    assert bp.solve(bp.MDP(MOVES, rewards, 0.9)).values == VALUES


def test_pairs():
    table = REWARDS.stack().rename_axis(["state", "action"]).reset_index(name="reward")
    rows = pd.DataFrame(MOVES.swapaxes(0, 1).reshape(4, 2), columns=STATES)[["worn", "new"]]
    model = bp.MDP.from_pairs(table.state, table.action, rows, backwards(table.reward), 0.9)
    assert values(model) == VALUES


def test_a_pomdp():
    sights = pd.DataFrame([[0.8, 0.2], [0.3, 0.7]], STATES, ["quiet", "noisy"])
    nested = backwards(sights).to_dict("index")
    for observations in ([sights, backwards(sights)], {"fix": nested, "run": nested}):
        model = bp.POMDP(NESTED, observations, backwards(REWARDS), 0.9)
        assert model.reward_table().tolist() == REWARDS.to_numpy().tolist()
        belief = model.update(pd.Series({"worn": 0.0, "new": 1.0}), "run", "noisy")
        assert belief == pytest.approx([0.4, 0.6])


def test_an_action_that_a_dict_leaves_out_is_unavailable():
    model = bp.MDP({"far": {"go": {"home": 1}}, "home": {}}, {"far": {"go": -3}})
    assert bp.solve(model).values == pytest.approx([-3, 0])
    with pytest.raises(bp.InputError, match="state 'new', action 'fix' has no transitions"):
        bp.POMDP({**NESTED, "new": {"run": {"new": 1}}}, [np.eye(2)] * 2, REWARDS)


def test_labels_that_are_no_names_are_read_by_position_with_a_note():
    with pytest.warns(bp.Note, match="read by position, since its label 'a' names no action"):
        model = bp.MDP(MOVES, REWARDS.set_axis(["a", "b"], axis=1), 0.9, **NAMES)
    assert values(model) == VALUES


@pytest.mark.parametrize(
    ("rewards", "words"),
    [
        (REWARDS.set_axis(["fix", "rn"], axis=1), "rewards: unknown action 'rn'; did you mean"),
        (REWARDS.loc[["new", "new"]], "has state 'new' twice"),
        (REWARDS.loc[["worn"]], "lacks state 'new'"),
        ({"wron": 1}, "did you mean 'worn'"),
        ([sparse.csr_array(each) for each in MOVES], "transition_rewards="),
        (FRAMES, "transition_rewards="),
        (NESTED, "transition_rewards="),
    ],
)
def test_labels_that_cannot_be_matched_are_named(rewards, words):
    with pytest.raises(bp.InputError, match=words):
        bp.MDP(MOVES, rewards, 0.9, **NAMES)
