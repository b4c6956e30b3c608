import ast
import itertools
import json
import math
import subprocess
import sys
from bisect import bisect_right

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bdi_pomdp as bp
from bdi_pomdp.exports.json_form import as_json
from bdi_pomdp.exports.source_code import as_source
from bdi_pomdp.policies import tree
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Binned, Category, Count
from bdi_pomdp.policies.rules import summarize
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.tileworld.abstraction import state_space

SPACE = StateSpace(
    [Category("blocked", [False, True]), Category("road", [None, "a", "b"]), Binned("d", [2, 4.5])]
)
FALLBACK = {"feature": "blocked", "is": False, "then": 0, "else": 1}


def random_table(space, actions=META_ACTIONS, **options):
    choices = np.random.default_rng(0).integers(len(actions), size=space.size)
    return Table.from_choices(space, actions, choices, **options)


def as_python(policy):
    return as_source(policy, "python.py.j2")


def module(policy):
    names = {}
    exec(compile(as_python(policy).encode(), "exported", "exec"), names)
    return type("Module", (), names)


def json_action(policy, state):
    """The look-up as docs/how-to/export.md describes it."""
    number = 0
    for feature, size in zip(policy["features"], policy["shape"], strict=True):
        value = state[feature["name"]]
        if feature["type"] == "binned":
            number = number * size + bisect_right(feature["edges"], value)
        elif value in feature["values"]:
            number = number * size + feature["values"].index(value)
        else:
            return policy["actions"][tree.answer(policy["fallback"], state)]
    return policy["actions"][policy["choices"][number]]


def test_all_three_agree_in_every_state_and_outside(cli):
    random_table(SPACE, fallback=FALLBACK, visits=np.arange(SPACE.size)).save("p.npz")
    table = bp.load_policy("p.npz")
    assert cli("export", "p.npz", "-o", "p.JSON").status == 0
    with open("p.JSON") as file:  # noqa: PTH123
        data, code = json.load(file), module(table)
    numbers = [-math.inf, 1.99, 2, 4.4, 4.5, math.inf]
    for values in itertools.product([False, True], [None, "a", "b", "new"], numbers):
        state = dict(zip(SPACE.names, values, strict=True))
        assert json_action(data, state) == code.action(**state) == table.action(**state)
        assert code.reconsider(**state) == table.reconsider(**state)
        if state["road"] == "new":
            assert table.reconsider(**state) == state["blocked"]
    for state in ({"blocked": True}, {"blocked": True, "road": "new", "d": math.nan}):
        for policy in (table, code):
            with pytest.raises(ValueError, match=r"needs|nan"):
                policy.reconsider(**state)


def test_the_module_needs_no_package(cli):
    random_table(SPACE).save("p.npz")
    assert cli("export", "p.npz", "-o", "policy.py", "--json").json["output"] == "policy.py"
    script = "import policy; print(policy.action(blocked=True, road='a', d=3))"
    printed = subprocess.check_output([sys.executable, "-S", "-c", script], text=True)
    assert printed.strip() == bp.load_policy("p.npz").action(blocked=True, road="a", d=3)


def test_a_symmetric_table_of_cells():
    table = random_table(state_space(3))
    code, cells = module(table), list(itertools.product(range(3), repeat=2))
    for values in itertools.product([*cells, None], cells, [*cells, None]):
        state = dict(zip(table.space.names, values, strict=True))
        assert code.reconsider(**state) == table.reconsider(**state)


def test_a_table_of_many_actions():
    table = random_table(StateSpace([Count("state", 500)]), range(300))
    code = module(table)
    assert [code.action(state=each) for each in range(500)] == table.choices().tolist()


def test_controllers_and_vectors():
    controller = Controller(["x", "y"], ["left", "right"], [1, 0], [[0, 1], [1, 0]], start=1)
    code = module(controller)
    assert code.START == 1
    for node, observation in itertools.product([0, 1], ["left", "right", 1]):
        assert code.step(node, observation) == controller.step(node, observation)
        assert code.action(node) == controller.action(node)
    dice = np.random.default_rng(0)
    vectors = AlphaVectors("abcdef", dice.random((6, 3)), range(6), steps_left=[1, 2] * 3)
    code = module(vectors)
    for belief, left in itertools.product(dice.dirichlet([0.5] * 3, 30), [None, 1]):
        assert code.action(belief, left) == vectors.action(belief, left)
    assert json.loads(as_json(vectors))["vectors"] == vectors.vectors.tolist()


AWKWARD = ['"""', "'''", "\\", "\n", "\0", "\ud800", "{}", "__import__('os')", "POLICY: Any = {}\n"]
TEXT = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=5), max_size=4).map("".join)


@given(TEXT, TEXT)
@settings(max_examples=40)
def test_names_and_values_cannot_break_out(name, value):
    def table(name, value):
        space = StateSpace([Category(name, [value, None])])
        fallback = {"feature": name, "is": value, "then": 1, "else": 0}
        made_by = {f"x{name}": value}
        return Table.from_choices(space, META_ACTIONS, [1, 0], made_by, fallback=fallback)

    def skeleton(policy):
        return [type(node) for node in ast.walk(ast.parse(as_python(policy)))]

    assert skeleton(table(name, value)) == skeleton(table("a", "b"))
    assert module(table(name, value)).reconsider(**{name: value})
    assert json_action(json.loads(as_json(table(name, value))), {name: value}) == "deliberate"


@pytest.mark.parametrize(
    ("output", "words"), [("p.txt", "end the name in"), ("p.pg", "cannot hold")]
)
def test_a_wrong_suffix(cli, output, words):
    random_table(SPACE).save("p.npz")
    finished = cli("export", "p.npz", "-o", output)
    assert (finished.status, words in finished.err) == (2, True)


def test_rules_restate_a_simple_table():
    rule = {"feature": "d", "below": 4.5, "then": FALLBACK, "else": 1}
    summary = summarize(Table.from_choices(SPACE, META_ACTIONS, tree.answers(rule, SPACE)))
    assert set(map(str, summary.rules)) == {
        "deliberate when blocked",
        "act when not blocked and d < 4.5",
        "deliberate when not blocked and d >= 4.5",
    }
    assert (summary.coverage, summary.state_coverage) == (1, 1)


def test_a_table_s_exact_tree_is_given_with_every_digit():
    far = {"feature": "d", "below": 1e308, "then": 0, "else": 1}
    rule = {"feature": "d", "below": 1234567.5, "then": 1, "else": far}
    space = StateSpace([Binned("d", [1234567.5, 1e308])])
    made = {"made_by": {"exact_tree": True}, "fallback": rule, "visits": np.array([3, 2, 0])}
    table = Table.from_choices(space, META_ACTIONS, tree.answers(rule, space), **made)
    assert list(map(str, summarize(table).rules)) == [
        "deliberate when d < 1234567.5",
        "act when 1234567.5 <= d < inf",
        "deliberate when d is infinite",
    ]


def test_coverage_is_weighed_by_visits():
    space = StateSpace([Count("n", 4)])
    table = Table.from_choices(space, META_ACTIONS, [0, 1, 0, 1], visits=np.array([70, 20, 10, 0]))
    summary = summarize(table, max_rules=2)
    assert [(str(rule), rule.share, rule.agreement) for rule in summary.rules] == [
        ("act when n < 1", pytest.approx(0.7), 1),
        ("deliberate when n >= 1", pytest.approx(0.3), pytest.approx(2 / 3)),
    ]
    assert (summary.coverage, summary.state_coverage) == pytest.approx((0.9, 2 / 3))
    assert "90.0% of the decisions" in str(summary)


def test_a_tree_with_enough_leaves_is_exact():
    choices = random_table(SPACE).choices().reshape(-1)
    fitted = tree.fit(SPACE, np.arange(SPACE.size), choices, np.ones(SPACE.size), SPACE.size)
    assert tree.answers(fitted, SPACE).reshape(-1).tolist() == choices.tolist()
