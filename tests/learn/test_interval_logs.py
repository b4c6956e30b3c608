"""Logs of an agent that re-plans at a short interval, and so never holds an old plan."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.formats.logs.reader import read_logs
from bdi_pomdp.learning.estimation.decisions import CUT
from bdi_pomdp.learning.logs.learner import logged_decisions
from bdi_pomdp.learning.logs.plan_age import AgeLimit


def work(decide, blur, episodes=60, exploration=0.0):
    """A plan's wear jumps now and then and lowers the reward. A new plan costs 2."""
    dice, rows = np.random.default_rng(0), []
    for episode in range(episodes):
        wear, age = 0, 1
        for _ in range(100):
            seen = {"age": age, "gauge": wear + dice.normal(0, blur)}
            replans = bool(decide(**seen)) != (dice.random() < exploration)
            wear, age = (0, 1) if replans else (wear, age + 1)
            reward = 1 - wear - 2 * replans
            rows.append(seen | {"episode": episode, "choice": replans, "reward": reward})
            wear = min(wear + 0.4 * dice.random() * (dice.random() < 0.15), 1)
    return pd.DataFrame(rows).assign(duration=1)


def every_fifth(age, gauge):
    return age >= 5


@pytest.mark.parametrize(("blur", "limited"), [(0, False), (0.3, True)])
def test_plans_outlive_the_log_only_if_a_feature_shows_their_wear(blur, limited):
    learned = bp.learn(logs=work(every_fifth, blur, exploration=0.1))
    assert learned.policy.reconsider(age=20, gauge=0) == limited
    assert ("longer interval" in learned.verdict) == limited
    ours, theirs = (
        work(each, blur).reward.mean() for each in (learned.policy.reconsider, every_fifth)
    )
    assert ours > theirs + 0.05


def test_nobody_is_told_to_act_without_a_plan():
    frame = work(every_fifth, 0, episodes=20, exploration=0.1)
    frame["has_plan"] = frame.index % 100 > 0
    frame.loc[~frame.has_plan, "choice"] = True
    coverage = bp.learn(logs=frame).coverage
    assert coverage.one_choice and "not has_plan" not in str(coverage)


def test_an_agent_that_always_plans_is_not_told_to_act_without_a_plan():
    frame = work(lambda age, gauge: True, 0, episodes=20, exploration=0.1).drop(columns="age")
    first = frame.index % 100 == 0
    frame = frame.assign(has_plan=~first, choice=frame.choice | first)
    policy = bp.learn(logs=frame).policy
    assert [policy.reconsider(has_plan=has, gauge=0) for has in (False, True)] == [True, False]


@pytest.mark.parametrize(("feature", "cut", "limited"), [("gauge", 0.2, False), ("day", 5, True)])
def test_a_feature_that_stands_still_sets_no_plan_off(feature, cut, limited):
    frame = work(every_fifth, 0, episodes=10, exploration=0.1)
    logs = read_logs(frame.assign(day=frame.episode), None, {}, None, None)
    tree = {"feature": feature, "below": cut, "then": 0, "else": 1}
    limit = AgeLimit("age", 6, steps=4, hides_wear=False)
    assert limit.bounds(limit.imposed(tree, logged_decisions(logs, CUT))) == limited


def test_rich_and_poor_episodes_do_not_hide_a_gain():
    frame = work(every_fifth, 0, episodes=20, exploration=0.1)
    rich = frame.episode % 3 == 0
    learned = bp.learn(logs=frame.assign(rich=rich, reward=frame.reward + rich))
    ours, theirs = (
        work(each, 0).reward.mean() for each in (learned.policy.reconsider, every_fifth)
    )
    assert ours > theirs + 0.1 and "Try it" in learned.verdict


def test_uneven_sessions_get_a_note_that_time_costs_nothing():
    frame = work(every_fifth, 0, episodes=9, exploration=0.1)
    frame = frame[frame.index % 100 < 10 * frame.episode + 10]
    frame = frame.assign(reward=1 - frame.gauge, duration=1 + 2 * frame.choice)
    with pytest.warns(bp.Note, match="costs nothing.*limit"):
        bp.learn(logs=frame)
    with warnings.catch_warnings(action="error"):
        assert bp.learn(logs=frame, ends="limit").coverage.episodes_cut == 9


def test_the_joined_logs_of_two_processes_keep_their_episodes():
    frame = work(every_fifth, 0, episodes=2)
    pieces = (frame, frame[:150], frame[150:])
    Path("all.csv").write_text("".join(x.to_csv(index=False) for x in pieces), encoding="utf-8")
    with pytest.warns(bp.Note, match="line 203: a repeated header"):
        assert bp.learn(logs="all.csv").coverage.episodes == 4


def test_a_second_log_is_not_dropped_in_silence(cli):
    done = cli("learn", "--logs", "a.csv", "--logs", "b.csv")
    assert done.status == 2 and "takes one file" in done.err
