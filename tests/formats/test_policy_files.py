"""pomdp-solve's and SARSOP's policy files."""

import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.api.policy_files import load_policy
from bdi_pomdp.common.errors import Note
from bdi_pomdp.formats.policies.suffixes import write_policy
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

XML = '<Policy><AlphaVector vectorLength="2" numObsValue="1">\n{}</AlphaVector></Policy>'


@pytest.mark.parametrize("suffix", [".alpha", ".policy", ".npz", ".ALPHA.gz"])
def test_vectors_come_back_to_the_last_bit(pump, tmp_path, suffix):
    vectors = np.random.default_rng(0).normal(size=(4, 3)) * [1e-9, 1, 1e20]
    policy = AlphaVectors(pump.action_names, vectors, [1, 0, 1, 0], costs=True)
    write_policy(policy, tmp_path / f"p{suffix}")
    for model in (None, pump):
        copy = load_policy(tmp_path / f"p{suffix}", model)
        assert np.array_equal(copy.vectors, vectors)
        assert copy.vector_actions.tolist() == [1, 0, 1, 0]
    assert (copy.actions, copy.costs) == (("run", "inspect", "replace"), True)


@pytest.mark.parametrize("suffix", [".alpha", ".policy"])
def test_of_a_finite_horizon_the_first_step_is_written(tmp_path, suffix):
    policy = AlphaVectors("ab", [[1, 2], [3, 4]], [0, 1], steps_left=[1, 2])
    with pytest.warns(Note, match="only the first step"):
        write_policy(policy, tmp_path / f"p{suffix}")
    assert load_policy(tmp_path / f"p{suffix}").vectors.tolist() == [[3, 4]]


def test_a_graph_is_written_with_its_start_as_node_0(tmp_path):
    controller = Controller("abc", "xy", [0, 1, 2], [[0, 1], [2, 2], [0, 1]], start=2)
    write_policy(controller, tmp_path / "p.pg")
    assert (tmp_path / "p.pg").read_text() == "0 2  2 1 \n1 1  0 0 \n2 0  2 1 \n"
    assert load_policy(tmp_path / "p.pg").successors.tolist() == [[2, 1], [0, 0], [2, 1]]


def test_impossible_observations_and_sparse_vectors(tmp_path):
    (tmp_path / "p.pg").write_bytes(b"\xef\xbb\xbf1 0  X 0\r\n\r\n0 1  1 -\r\n")
    assert load_policy(tmp_path / "p.pg").successors.tolist() == [[1, 0], [1, 0]]
    sparse = '<SparseVector action="2"><Entry>1 2.5</Entry><Entry>0 -1</Entry></SparseVector>'
    (tmp_path / "p.policy").write_text(XML.format(sparse + '<SparseVector action="0"/>'))
    assert load_policy(tmp_path / "p.policy").vectors.tolist() == [[-1, 2.5], [0, 0]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.alpha", "0\n1 2\n\n1\n3\n\n0\n1 2\n", "line 5: a vector needs 2 values.* has 1"),
        ("p.alpha", "0\n1 2\n\n1\n", "line 4: a vector needs 2 values.* has 0"),
        ("p.alpha", "0\n1 x\n", "line 2: expected a finite number, not 'x'"),
        ("p.alpha", "3\n1 2\n", "line 1: an action must be from 0 to 2, not '3'"),
        ("p.pg", "0 0  0 1\n", "line 1: a successor must be from 0 to 0.* before it converged"),
        ("p.pg", "0 0  0 1\n0 0  0 1\n", "line 2: node 0 is listed twice"),
        ("p.pg", "0 0  0\n", "line 1: a line needs a node, an action and 2 successors"),
        ("p.policy", XML.format('<Vector action="0">1</Vector>'), "line 2: .* 2 values, not 1"),
        ("p.policy", XML.format("<Vector>1 2</Vector>"), "line 2: action must be from 0 to 2"),
        ("p.policy", XML.replace('"2"', '"5"'), "line 1: .* 5 values, but the model has 2"),
        ("p.policy", XML.replace('"1"', '"4"'), "line 1: .* numObsValue is 4"),
        ("p.policy", XML[:60], "line 2: .*unclosed token"),
        ("p.policy", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "line 1: .* the DOCTYPE"),
    ],
)
def test_a_faulty_policy_is_refused_by_line(replan, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(bp.InputError, match=f"{name}, {message}"):
        load_policy(tmp_path / name, replan)


@pytest.mark.parametrize("model", ["R&D/pump.pomdp", 'a <"b">.pomdp'])
def test_sarsop_s_file_is_known_by_its_content_and_its_model_is_not_escaped(tmp_path, model):
    text = XML.format('<Vector action="0">1 2</Vector>')
    (tmp_path / "policy.out").write_text(text.replace("<Policy", f'<Policy model="{model}" a="b"'))
    assert load_policy(tmp_path / "policy.out").vectors.tolist() == [[1, 2]]


def test_a_format_takes_only_its_kind(tmp_path):
    with pytest.raises(bp.InputError, match=r"end the name in \.npz or \.alpha or \.policy"):
        write_policy(AlphaVectors("a", [[1]], [0]), tmp_path / "p.pg")


@pytest.mark.parametrize(
    ("name", "value", "digits"),
    [
        ("tiger.95.exact.alpha", 19.371368374395217, 12),
        ("tiger.95.exact.pg", 19.371368374395217, 6),
        ("tiger.95.policy", 19.3711, 12),
        ("cheese.95.exact.alpha", 3.4862068241901274, 12),
        ("cheese.95.exact.pg", 3.4862068241901274, 6),
    ],
)
def test_the_reference_solvers_files_have_their_values(shared, name, value, digits):
    model = bp.read_model(shared / "pomdp" / "files" / f"{name.split('.')[0]}.95.pomdp")
    policy = load_policy(shared / "pomdp" / "outputs" / name, model)
    found = policy.value if name.endswith(".pg") else policy.value(model.start)
    assert found == pytest.approx(value, abs=10**-digits)
