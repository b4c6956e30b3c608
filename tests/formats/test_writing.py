"""Writing a model and reading it back."""

import gzip
import re

import numpy as np
import pytest
from formats.model_texts import assert_same
from hypothesis import given
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note


@pytest.mark.parametrize("name", ["pump.pomdp", "replan.pomdp.gz", "stock.mdp", "stock.MDP.GZ"])
def test_our_models_come_back(root, tmp_path, name):
    model = bp.read_model(root / "models" / name.lower().removesuffix(".gz"))
    bp.write_model(model, tmp_path / name)
    assert_same(bp.read_model(tmp_path / name), model)
    if name.endswith("gz"):
        assert gzip.decompress((tmp_path / name).read_bytes()).startswith(b"discount: 0.95\n")


@pytest.mark.filterwarnings("ignore:the format cannot hold")
@given(
    st.lists(st.text(max_size=4) | st.sampled_from(["0", "1", "T", "start", "uniform", "-"]),
             min_size=1, max_size=4, unique=True),
    st.integers(0, 1000),
)  # fmt: skip
def test_any_model_under_any_names_comes_back(tmp_path_factory, names, seed):
    random, size = np.random.default_rng(seed), len(names)
    model = bp.POMDP(
        random.dirichlet(np.full(size, 0.1), (size, size)),
        random.dirichlet(np.ones(size), (size, size)),
        random.normal(size=(size, size)) * 10.0 ** random.integers(-20, 20),
        discount=random.random(),
        start=random.dirichlet(np.ones(size)) if seed % 3 else names[-1],
        state_names=names,
        action_names=names,
        observation_names=names,
        costs=bool(seed % 2),
    )
    path = tmp_path_factory.getbasetemp() / "random.pomdp"
    bp.write_model(model, path)
    assert_same(bp.read_model(path), model, names=False)


@pytest.mark.filterwarnings("ignore:.*named in a comment")
def test_names_that_the_format_cannot_hold_are_changed_with_a_note(tmp_path):
    model = bp.MDP([np.eye(2)], [[1], [2]], 0.5, state_names=[(0, 1), "far away: 1"])
    with pytest.warns(Note, match=r"'\(0, 1\)' is written \(0,1\)"):
        bp.write_model(model, tmp_path / "m.mdp")
    assert list(bp.read_model(tmp_path / "m.mdp").state_names) == ["(0,1)", "far_away_1"]


@pytest.mark.parametrize("name", ["start", "reset", "T", "cost", "uniform", "1a", "a.1", "é", 7])
def test_every_name_is_one_that_pomdp_solve_reads(tmp_path, name):
    names = [name, "start_"]
    model = bp.MDP([np.eye(2)] * 2, [1, 2], 0.5, state_names=names, action_names=names, start=name)
    with pytest.warns(Note, match="the format cannot hold"):
        bp.write_model(model, tmp_path / "m.mdp")
    lines = (tmp_path / "m.mdp").read_text("utf-8").splitlines()
    said = dict(line.split(": ", 1) for line in lines if line[:2] in ("st", "ac"))
    words = " ".join(said.values()).split()
    assert all(re.fullmatch(r"[A-Za-z][\w-]*|\d+", word, re.ASCII) for word in words)
    assert not {"start", "reset", "T", "cost", "uniform"} & set(words)
    copy = bp.read_model(tmp_path / "m.mdp")
    assert_same(copy, model, names=False)
    assert str(name) in copy.state_names[0]


def test_a_terminal_state_is_written_as_one_that_stays_put(tmp_path):
    moves = [[[0, 1], [0, 0]]] * 2
    model = bp.MDP(moves, [[1, 2], [-np.inf, -np.inf]], terminal=[1])
    bp.write_model(model, tmp_path / "m.mdp")
    copy = bp.read_model(tmp_path / "m.mdp")
    assert copy.reward_table().tolist() == [[1, 2], [0, 0]]
    assert copy.transition_matrix(1).toarray().tolist() == [[0, 1], [0, 1]]


@pytest.mark.parametrize(
    ("extra", "name", "message"),
    [
        ({"durations": [[1, 2]]}, "m.mdp", "has no durations"),
        ({"available": [[True, False]]}, "m.mdp", "has no unavailable actions"),
        ({}, "m.pomdpx", "end the name in .pomdp, .mdp or .csv"),
    ],
)
def test_what_cannot_be_written_leaves_the_file_alone(tmp_path, extra, name, message):
    (tmp_path / name).write_text("before")
    with pytest.raises(bp.InputError, match=message):
        bp.write_model(bp.MDP([[[1]], [[1]]], [[1, 2]], 0.5, **extra), tmp_path / name)
    assert (tmp_path / name).read_text() == "before"
