"""The trigger alone. Each examples/with_*.py asserts the whole loop of record, learn and swap."""

import importlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import bdi_pomdp as bp


def test_an_interval_its_price_and_its_episodes_are_logged(logging):
    trigger, rows = logging(interval=2, planning_price=0.5)
    for _ in range(2):
        for step in range(3):
            trigger.reconsider({"step": step})
            trigger.add(reward=1, duration=3 * (step == 1))
        trigger.end_episode()
    episode = [
        [False, 0, 0, "deliberate", 0.5, 1],
        [True, 1, 1, "act", 1, 3],
        [True, 2, 2, "deliberate", 0.5, 1],
    ]
    assert rows().to_numpy().tolist() == [[number, *row] for number in (0, 1) for row in episode]


def test_exploration_is_seeded_and_never_withholds_a_needed_plan(tmp_path):
    def choices(name, seed, **arguments):
        with bp.Trigger(interval=999, log=tmp_path / name, exploration=0.3, seed=seed) as trigger:
            features = ({"has_plan": step % 2} for step in range(400))
            return [trigger.reconsider(each, **arguments) for each in features]

    first = choices("a.csv", 1)
    assert first == choices("b.jsonl", 1) != choices("c.csv", 2)
    assert all(first[::2]) and 40 < sum(first[1::2]) < 80
    assert not any(choices("d.csv", 1, explore=False)[1::2])


def test_a_policy_takes_the_features_that_it_knows(when_stale, root):
    trigger = bp.Trigger(when_stale)
    asked = [{"stale": stale, "new": 1} for stale in (False, False, True)]
    assert list(map(trigger.reconsider, asked)) == [True, False, True]
    with pytest.raises(bp.InputError, match="no value for 'stale'"):
        trigger.reconsider({"stael": True})
    compiled = bp.Trigger(root / "tests/fixtures/table-1.npz")
    state = {"has_plan": True, "agent": (0, 0), "intention": (3, 2)}
    assert [compiled.reconsider({**state, "closest": at}) for at in [(1, 0), (0, 1)]] == [0, 1]


def test_threads_keep_their_episodes_apart(logging):
    trigger, rows = logging(interval=3)

    def work(name):
        for _ in range(60):
            trigger.reconsider({"who": name}, episode=name)
            trigger.add(reward=name, episode=name)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    episodes = [each for _, each in rows().groupby("episode")]
    assert sorted(each.who.iloc[0] for each in episodes) == list(range(8))
    for each in episodes:
        assert list(each.moves) == [0, *[1, 2, 3] * 20][:60]
        assert (each.reward == each.who.iloc[0]).all()


def test_episodes_that_never_end_do_not_pile_up(logging, monkeypatch):
    monkeypatch.setattr("bdi_pomdp.interop.trigger.MAX_OPEN_EPISODES", 2)
    trigger, rows = logging(interval=9)
    with pytest.warns(bp.Note, match="longest idle"):
        plans = [trigger.reconsider({}, episode=name) for name in "abacab"]
    assert plans == [True, True, False, True, False, True]
    assert list(rows().episode.value_counts().sort_index()) == [3, 1, 1, 1]


def test_a_reward_for_no_decision_is_not_lost_in_silence(logging):
    trigger, _ = logging(interval=2)
    trigger.reconsider({}, episode="a")
    with pytest.warns(bp.Note, match="left out of the log"):
        trigger.add(reward=1)


def test_a_table_that_never_replans_comes_with_a_note():
    planned = [step % 3 == 0 or step % 7 == 0 for step in range(600)]
    frame = pd.DataFrame({"choice": planned, "duration": 1, "due": [True, False, False] * 200})
    frame = frame.assign(episode=frame.index // 30, reward=-1.0 * frame.choice)
    frame.loc[::27, ["choice", "reward"]] = False, 0
    with pytest.warns(bp.Note, match="never re-plans"):
        bp.learn(logs=frame)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: bp.Trigger(), "give a policy or an interval"),
        (lambda: bp.Trigger("table-1.npz", interval=3), "not both"),
        (lambda: bp.Trigger(5), "give interval=5"),
        (lambda: bp.Trigger(interval=0.5), "whole number"),
        (lambda: bp.Trigger("controller-1.npz"), "act/deliberate table"),
        (lambda: bp.Trigger(interval=3, planning_price=-1), "planning_price"),
        (lambda: bp.Trigger(interval=3, counts="new.json"), "counts need a learned policy"),
        (lambda: bp.Trigger("with-reference-1.npz", counts="log-1.csv"), "not a file of counts"),
        (lambda: bp.Trigger(interval=3).reconsider(["stale"]), "should be a dict"),
        (lambda: bp.Trigger(interval=3).reconsider({"moves": "north"}), "moves"),
        (lambda: bp.Trigger(interval=3).add(reward=None), "reward should be finite"),
    ],
)
def test_bad_input_is_named(call, words, root, monkeypatch):
    monkeypatch.chdir(root / "tests" / "fixtures")
    with pytest.raises(bp.InputError, match=words):
        call()


@pytest.mark.parametrize("name", ["py_trees", "smolagents", "langgraph"])
def test_a_missing_package_is_named(name, monkeypatch):
    for module in [name, *(each for each in sys.modules if each.startswith(f"{name}."))]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"bdi_pomdp.interop.{name}", raising=False)
    with pytest.raises(bp.InputError, match=re.escape(f'".[{name.replace("_", "-")}]"')):
        importlib.import_module(f"bdi_pomdp.interop.{name}")


def test_serving_logging_and_counting_need_only_numpy(root, tmp_path):
    code = (
        "import sys, bdi_pomdp as bp\n"
        "with bp.Trigger(sys.argv[1], log=sys.argv[2], counts=sys.argv[3]) as trigger:\n"
        "    trigger.reconsider({'stale': True})\n"
        "assert not {'numba', 'pandas', 'pydantic', 'scipy'} & sys.modules.keys()"
    )
    files = root / "tests/fixtures/with-reference-1.npz", tmp_path / "a.csv", tmp_path / "a.json"
    subprocess.run([sys.executable, "-c", code, *files], check=True, cwd=root)
