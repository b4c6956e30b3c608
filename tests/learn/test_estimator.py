import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bdi_pomdp.agents.learned import CUT, FINISHED
from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.action_values import ActionValues
from bdi_pomdp.learning.estimation.decisions import Column, Decisions
from bdi_pomdp.learning.estimation.estimator import Proposals
from bdi_pomdp.learning.estimation.tables import to_table
from bdi_pomdp.learning.estimation.thresholds import Thresholds


def made(features, choices, rewards, length=50, end=CUT):
    ends = np.where(np.arange(len(choices)) % length == length - 1, end, 0).astype(np.int8)
    columns = {name: Column(np.asarray(each, float)) for name, each in features.items()}
    ones = np.ones(len(choices))
    return Decisions(columns, choices, rewards, ones, ends, ones / 2)


def test_values_match_the_closed_form():
    """Three steps, each of which earns 1 for acting and `left` for deliberating."""
    choices, left = np.random.default_rng(0).random(3000) < 0.5, np.tile([3.0, 2, 1], 1000)
    decisions = made({"left": left}, choices, np.where(choices, left, 1), 3, FINISHED)
    values = ActionValues(decisions, np.ones(3000)).predict(decisions.take(slice(3)))
    discount = 1 - 1 / 60
    later = np.array([discount * (2 + discount), discount, 0])
    assert values == pytest.approx(np.column_stack([1 + later, left[:3] + later]), abs=0.03)


@pytest.mark.parametrize("unit", [1e-4, 1, 1e6])
def test_one_feature_of_twenty_is_found_in_any_unit(unit):
    dice, rows = np.random.default_rng(1), 3000
    signal, choices = dice.exponential(size=rows), dice.random(rows) < 0.5
    features = {f"noise{number}": dice.normal(size=rows) for number in range(17)}
    features |= {"row": np.arange(rows), "clock": np.arange(rows) % 50, "drift": unit * signal}
    rewards = choices * (signal - 2) + 0.3 * dice.normal(size=rows)
    best = Proposals(made(features, choices, rewards), 0, {}, confidence=1).best
    assert best == {"feature": "drift", "below": pytest.approx(2 * unit, 0.1), "then": 0, "else": 1}


def test_a_pair_of_thresholds_is_found_and_keeps_to_given_edges():
    dice, rows = np.random.default_rng(2), 4000
    (a, b), choices = dice.random((2, rows)), dice.random(rows) < 0.5
    rewards = choices * np.minimum(a - 0.5, 0.3 - b) + 0.05 * dice.normal(size=rows)
    edges = {"a": [0.25, 0.5, 0.75], "b": [0.1, 0.3, 0.6]}
    decisions = made({"a": a, "b": b}, choices, rewards)
    pair = Proposals(decisions, 0, edges, confidence=1).pair()
    assert np.array_equal(decisions.answers(pair), (a >= 0.5) & (b < 0.3))


def test_a_threshold_is_credited_with_its_first_crossing_in_each_plan():
    dice, rows = np.random.default_rng(6), 400
    x, choices = dice.integers(5, size=rows), dice.random(rows) < 0.2
    advantage, policy = dice.normal(size=rows), 1.0 * (dice.random(rows) < 0.3)
    decisions = made({"x": x}, choices, np.zeros(rows))
    splitter = trees.Splitter(decisions, {})
    gains = Thresholds(decisions, splitter, "x", np.ones(rows, bool)).gains(policy, advantage)
    rules = [*(splitter.branch("x", number, 1, 0) for number in range(8)), 0, 1]
    for gain, rule in zip(gains, rules, strict=True):
        expected, fired = 0, False
        for row, says in enumerate(decisions.answers(rule)):
            expected += (not fired) * (says - policy[row]) * advantage[row]
            fired = (fired or says) and not (choices[row] or decisions.ends[row])
        assert gain == pytest.approx(expected)


def test_an_effect_that_the_features_hide_is_seen():
    """Deliberating costs 1 now, and brings 3 five steps later."""
    dice, rows = np.random.default_rng(3), 20_000
    choices = dice.random(rows) < 0.5
    decisions = made({"x": dice.random(rows)}, choices, 3.0 * np.roll(choices, 5) - choices, 1000)
    assert Proposals(decisions, 0, {}, confidence=1).best == 1


def test_without_support_the_baseline_stays():
    dice, rows = np.random.default_rng(4), 2000
    x, choices = dice.random(rows), dice.random(rows) < 0.5
    decisions = made({"x": x}, choices, 1.0 * choices + 0.1 * dice.normal(size=rows))
    best = Proposals(decisions, 0, {}, confidence=1, supported=x < 0.5).best
    assert np.mean(decisions.answers(best) == (x < 0.5)) > 0.97


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
@settings(max_examples=100, derandomize=True)
def test_a_short_cut_parts_its_two_values(one, other):
    low, high = sorted((one, other))
    if low < high and all(abs(each) < 1e308 or np.isinf(each) for each in (low, high)):
        assert low < trees.short(low, high) <= high


def test_a_table_answers_as_its_tree_does():
    dice, rows = np.random.default_rng(5), 300
    x = np.where(dice.random(rows) < 0.2, np.inf, dice.normal(size=rows))
    decisions = made({"x": x, "unused": np.ones(rows)}, x > 0, np.zeros(rows))
    decisions.features["road"] = Column(1.0 * dice.integers(3, size=rows), (None, "a", "b"))
    says = (np.isinf(x) | (x < -1)) & (decisions.features["road"].values != 0)
    tree = trees.rounded(trees.Splitter(decisions, {}).regress(1.0 * says, np.ones(rows), 8))
    table = to_table(tree, decisions, {})
    roads = [(None, "a", "b")[int(each)] for each in decisions.features["road"].values]
    answers = [table.reconsider(x=value, road=road) for value, road in zip(x, roads, strict=True)]
    assert answers == decisions.answers(tree).tolist()
    assert table.reconsider(x=np.inf, road="new", unused=1)
    assert not table.reconsider(x=1e300, road="a")
