"""Logs as machines write them: timestamps, counters, and sensors that mostly say nothing."""

import numpy as np
import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.learning.logs import learner

SENSORS = [f"sensor{number}" for number in range(6)]
EPISODE = 100


def sensor_log(rows=2400, rule=0.9, seed=0):
    """`sensor3` is the share of the reward that a worn plan loses, and a new plan costs 1.

    Wear is 0 for a new plan, and grows by 0.1 a step. Re-planning at n tenths earns
    1 − 1/n − (n − 1)/20 a step, which is greatest, 0.6, at 0.4 and 0.5.
    """
    dice = np.random.default_rng(seed)
    frame = pd.DataFrame(dice.normal(size=(rows, 6)), columns=SENSORS)
    wear, records = 0, []
    for explores in dice.random(rows) < 0.1:
        replans = (wear / 10 >= rule) != explores
        records.append((wear / 10, replans, 0 if replans else 1 - wear / 10))
        wear = 1 if replans else min(wear + 1, 10)
    frame[["sensor3", "choice", "reward"]] = pd.DataFrame(records)
    frame["reward"] += dice.normal(0, 0.2, rows)
    times = pd.Timestamp("2026-03-01") + pd.to_timedelta(frame.index * 2, "s")
    return frame.assign(episode=frame.index // EPISODE, timestamp=times)


def cut(learned):
    assert learned.policy.space.names == ("sensor3",)
    return next(n for n in range(11) if learned.policy.reconsider(sensor3=n / 10))


def test_the_one_sensor_that_matters_is_found(tmp_path):
    frame = sensor_log()
    frame.to_csv(tmp_path / "log.csv", index=False)
    learned = bp.learn(logs=tmp_path / "log.csv")
    steps = cut(learned)
    assert steps in (3, 4, 5, 6)
    truth = EPISODE * (1 - 1 / steps - (steps - 1) / 20 - frame.reward.mean())
    assert 0 < learned.gain.low < truth < learned.gain.high
    assert learned.verdict.endswith("Try it before relying on it.")
    assert learned.policy.reconsider(**dict.fromkeys(SENSORS, 0.8))


def test_clocks_and_row_numbers_change_nothing():
    frame = sensor_log(1200)
    clocks = {
        "row": frame.index,
        "step": frame.index % EPISODE,
        "id": "n" + frame.index.astype(str),
    }
    with pytest.warns(bp.Note, match="only numbers or times the rows") as notes:
        learned = bp.learn(logs=frame.assign(**clocks))
    assert [str(note.message).split()[0] for note in notes] == list(clocks)
    assert learned.verdict == bp.learn(logs=frame).verdict
    assert set(clocks) < set(learned.policy.features)


@pytest.mark.filterwarnings("error::bdi_pomdp.Note")
def test_a_clock_with_edges_is_used():
    dice, step = np.random.default_rng(0), np.arange(2000) % EPISODE
    choice = dice.random(2000) < 0.1
    reward = choice * np.where(step < 60, -1, 1)
    frame = pd.DataFrame({"step": step, "choice": choice, "reward": reward, "duration": 1})
    learned = bp.learn(logs=frame.assign(episode=frame.index // EPISODE), edges={"step": [30, 60]})
    assert [learned.policy.reconsider(step=each) for each in (0, 59, 60)] == [False, False, True]


def test_to_stop_exploring_is_not_claimed_as_a_gain():
    learned = bp.learn(logs=sensor_log(rule=0.5))
    assert cut(learned) in (4, 5)
    assert learned.gain.mean > 0
    assert "no gain" in learned.verdict


def test_a_long_log_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(learner, "MOST_ROWS", 2400)
    frame = sensor_log(12_000)
    learned = bp.learn(logs=frame)
    steps = cut(learned)
    truth = EPISODE * (1 - 1 / steps - (steps - 1) / 20 - frame.reward.mean())
    assert learned.gain.low < truth < learned.gain.high
    assert "12,000 decisions in 120 episodes" in str(learned)
    assert "learned from 2,400" in str(learned)


def test_a_rule_over_many_categories_is_kept():
    places = np.random.default_rng(0).integers(60, size=3000)
    frame = pd.DataFrame({"place": [f"p{each}" for each in places], "choice": places % 2 == 0})
    policy = bp.learn(logs=frame.assign(episode=0, reward=1, duration=1)).policy
    assert all(policy.reconsider(place=f"p{each}") == (each % 2 == 0) for each in range(60))


def test_the_verdict_tells_no_gain_from_too_little_data():
    def verdict(noise):
        dice = np.random.default_rng(1)
        choice = dice.random(600) < 0.1
        reward = 1 - 0.5 * choice + dice.normal(0, noise, 600)
        frame = pd.DataFrame({"x": dice.random(600), "choice": choice, "reward": reward})
        return bp.learn(logs=frame.assign(episode=frame.index // 50, duration=1)).verdict

    assert verdict(0.1).endswith("unlikely to help.")
    assert verdict(5).endswith("may be there; log more.")
