"""Logs of an agent that re-plans at a short interval, and so never holds an old plan."""

import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp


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
