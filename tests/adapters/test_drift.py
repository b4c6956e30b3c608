import json
import math
import random
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import bdi_pomdp as bp
from bdi_pomdp.learning.drift import sources
from bdi_pomdp.learning.drift.changes import Change
from bdi_pomdp.learning.drift.rates import Trials, compare
from bdi_pomdp.learning.drift.verdict import _verdict
from bdi_pomdp.policies.file import read_policy_file, write_policy_file

pytestmark = pytest.mark.filterwarnings("ignore::bdi_pomdp.Note")


def work(trigger, seed, episodes, risk=0.1, steps=40, **changed):
    """`age` is a twin of `moves`, and the last three features are clocks."""
    dice, stale_seen = random.Random(seed), 0
    for episode in range(episodes):
        stale, age, pace = False, 0.0, dice.uniform(0.5, 1.5)
        for step in range(steps):
            load = dice.choice([math.inf, *[dice.gauss(10, 1)] * 9])
            state = {"stale": stale, "age": age, "load": load, "road": dice.choice("abc")}
            state |= {"step": step, "left": steps - step, "time": 1e6 * seed + 60 * episode + step}
            stale_seen += stale
            if trigger.reconsider({**state, **changed}):
                stale, age = False, 0.0
            trigger.add(reward=not stale)
            stale, age = stale or dice.random() < risk * pace, age + 0.1
        trigger.end_episode()
    return stale_seen


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    log = tmp_path_factory.mktemp("drift") / "training.csv"
    with bp.Trigger(interval=5, log=log, exploration=0.1, seed=0, planning_price=1) as trigger:
        work(trigger, 0, 100)
    return log


@pytest.fixture(scope="module")
def policy(training):
    bp.learn(logs=training, output=training.with_name("policy.npz"))
    table = bp.load_policy(training.with_name("policy.npz"))
    assert "stale" in table.space.names and "moves" not in table.space.names
    return table


@pytest.fixture
def served(policy, tmp_path):
    def serve(seed, episodes=60, **world):
        with bp.Trigger(policy, counts=tmp_path / f"{seed}.json") as trigger:
            work(trigger, seed, episodes, **world)
        return tmp_path / f"{seed}.json"

    return serve


def test_the_policy_s_own_effect_on_the_states_is_no_drift(policy, training, served):
    before, now = pd.read_csv(training).stale, work(bp.Trigger(policy), 1, 60)
    table = [[before.sum(), (~before).sum()], [now, 2400 - now]]
    assert chi2_contingency(table).pvalue < 1e-9
    for seen in [training, served(1), served(2), served(3)]:
        found = bp.drift(policy, seen)
        assert (found.verdict, found.moved, found.learn_again) == ("steady", {}, False), str(found)
    assert "Clocks and counters, so not compared: step, left, time." in str(found)
    assert "older than training let it grow" in str(found)


@pytest.mark.parametrize("risk", [0.03, 0.25])
def test_a_changed_pace_is_seen_and_measured(policy, served, risk):
    found = bp.drift(policy, served(4, risk=risk))
    assert found.verdict == "drifted" and list(found.moved) == ["stale"]
    stale = next(each for each in found.describe()["features"] if each["name"] == "stale")
    assert stale["rate"] == pytest.approx(risk, rel=0.35) and "turns True" in stale["change"]
    assert stale["training_rate"] == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("road", "z", "a new value in 100"), ("load", 99, "above"), ("load", None, "not a number")],
)
def test_a_feature_that_the_table_does_not_test(policy, served, name, value, words):
    counts = served(5, 30, **{name: value})
    found = bp.drift(policy, counts)
    assert list(found.moved) == [name] and words in found.moved[name]
    assert "does not test it" in str(found) and found.unfamiliar == 0
    assert not bp.drift(policy, counts, ignore=name).learn_again


def test_a_tested_feature_s_new_value_is_unfamiliar(policy, served):
    counts = served(6, 12, stale="unknown")
    assert bp.drift(policy, counts).unfamiliar == 1
    assert bp.drift(policy, counts, ignore=["stale", "age"]).verdict == "unfamiliar"


def test_a_few_episodes_are_too_few_to_tell_and_add_up(policy, served, tmp_path):
    files = [served(seed, 1, risk=0.6) for seed in range(10, 22)]
    assert bp.drift(policy, files[:5]).verdict == "too-few"
    together = bp.drift(policy, files)
    assert together.verdict == "drifted" and together.describe()["decisions"] == 480
    assert str(bp.drift(policy, policy.counter(*files))) == str(together)
    assert bp.drift(policy, served(10, 2)).describe()["decisions"] == 120


@pytest.mark.parametrize(
    ("tested", "event", "verdict"),
    [(["a"], None, "steady"), (["a"], "suspicious", "too-few"), (["has_plan"], None, "too-few")],
)
def test_doubt_about_an_untested_feature_may_withhold_the_all_clear(tested, event, verdict):
    found = {"has_plan": Change("steady"), "a": Change("steady"), "b": Change("unclear", event)}
    assert _verdict(found, tested, unfamiliar=False) == verdict


def test_a_counter_and_a_log_give_the_same_tally(policy, tmp_path):
    log, counts = tmp_path / "log.csv", tmp_path / "counts.json"
    with bp.Trigger(policy, log=log, counts=counts, exploration=0.2, seed=0) as trigger:
        work(trigger, 7, 18, steps=5, road="z")
        work(trigger, 8, 1, steps=1100, risk=0.02)
    options = sources.LogOptions(None, None, None)
    tallies = [sources.total([each], policy, policy.reference, options) for each in (log, counts)]
    assert tallies[0].any() and np.array_equal(*tallies)


def rates(dice, now, before, episodes, spread):
    """Episodes of 500 trials, each with a chance of its own."""

    def trials(mean):
        chances = mean * dice.uniform(1 - spread, 1 + spread, (16, episodes // 16, 1))
        hits = dice.binomial(500, chances).sum(axis=1)
        return Trials(hits, np.full_like(hits, 500 * episodes // 16))

    return compare(trials(now), trials(before), 0.003)


def test_the_errors_allow_for_episodes_that_differ():
    dice = np.random.default_rng(0)
    found = [rates(dice, 0.2, 0.2, 16, spread=1) for _ in range(300)]
    spread = np.std([each.now - each.before for each in found])
    assert np.mean([each.error for each in found]) == pytest.approx(spread, rel=0.15)
    assert spread > 5 * math.sqrt(2 * 0.2 * 0.8 / 8000)
    assert sum(each.moved for each in found) <= 1


def test_a_certain_but_small_difference_is_no_drift():
    found = rates(np.random.default_rng(0), 0.22, 0.2, 16_000, spread=0.1)
    assert found.certainty > 50 and not found.moved and found.rules_out_doubling


def test_a_policy_from_a_simulator():
    small = {"grid": 6, "ticks": 3000}
    policy = bp.learn("tileworld", **small, dynamism=10, decisions=30_000, jobs=1).policy

    def verdict(dynamism):
        counter, world = policy.counter(), bp.Tileworld(**small, dynamism=dynamism)

        def strategy(beliefs, intention):
            common = {"has_plan": bool(intention.plan), "moves": intention.moves, "baseline": False}
            return counter.reconsider(**common | world.features(beliefs, intention))

        for seed in range(12):
            bp.Agent(world, strategy, seed=seed).run()
            counter.end_episode()
        return bp.drift(policy, counter).learn_again

    assert (verdict(10), verdict(60)) == (False, True)


@pytest.fixture
def fixtures(root, tmp_path):
    for name in ("with-reference-1.npz", "counts-1.json", "log-1.csv", "table-1.npz"):
        shutil.copy(root / "tests" / "fixtures" / name, tmp_path)


def test_the_stored_reference_and_counts_and_the_exit_status(cli, fixtures):
    done = cli("drift", "with-reference-1.npz", "counts-1.json", "--json")
    assert (done.status, done.json["decisions"], done.json["training_decisions"]) == (4, 240, 180)
    assert done.json["features"][0]["status"] == "moved"
    assert cli("drift", "with-reference-1.npz", "log-1.csv").status == 0


def test_an_older_policy_takes_its_log_as_the_reference(cli, fixtures):
    header, arrays = read_policy_file("with-reference-1.npz")
    kept = {name: header[name] for name in header.keys() - {"reference", "checksum"}}
    write_policy_file("old.npz", kept, {name: arrays[name] for name in ("entries", "visits")})
    assert "give --reference LOG" in cli("drift", "old.npz", "log-1.csv").err
    done = cli("drift", "old.npz", "log-1.csv", "--reference", "log-1.csv")
    assert done == cli("drift", "with-reference-1.npz", "log-1.csv")
    with pytest.raises(bp.InputError, match="learn it again"):
        bp.load_policy("old.npz").counter()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "upgrade"),
        ({"reference": "0"}, "another policy's counts"),
        ({"cells": [[10**9, 1]]}, "damaged"),
        ({"cells": [[0, -1]]}, "damaged"),
        ({"cells": "none"}, "damaged"),
    ],
)
def test_bad_counts_are_refused(cli, fixtures, change, words):
    counts = Path("counts-1.json")
    counts.write_text(json.dumps(json.loads(counts.read_text()) | change))
    done = cli("drift", "with-reference-1.npz", counts)
    assert done.status == 2 and words in done.err and "counts-1.json" in done.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("table-1.npz log-1.csv", "a table that `learn` made"),
        ("with-reference-1.npz table-1.npz", "is a policy"),
        ("with-reference-1.npz counts-1.json ./counts-1.json", "given twice"),
        ("with-reference-1.npz missing.json", "missing.json"),
        ("with-reference-1.npz log-1.csv --ignore stael", "did you mean 'stale'"),
        ("with-reference-1.npz counts-1.json --reference log-1.csv", "policy's own reference"),
    ],
)
def test_bad_arguments_are_refused(cli, fixtures, arguments, words):
    done = cli("drift", *arguments.split())
    assert done.status == 2 and words in done.err
