"""The cap, the time limit, Ctrl-C, and carrying on from kept experience."""

import itertools
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from learn.small_worlds import Workshop

import bdi_pomdp as bp
from bdi_pomdp.learning.simulator import budget

FIXTURE = Path(__file__).parents[1] / "fixtures" / "experience-1.npz"


class Counted(Workshop):
    looks, stop_at, seeds = 0, None, []

    def reset(self, seed):
        super().reset(seed)
        Counted.seeds.append(seed)

    def look(self):
        Counted.looks += 1
        if Counted.looks == Counted.stop_at:
            raise KeyboardInterrupt
        return super().look()


@pytest.fixture(autouse=True)
def _uncounted():
    Counted.looks, Counted.stop_at, Counted.seeds = 0, None, []


@pytest.mark.parametrize(
    ("decisions", "length"), [(1000, 200), (1000, 700), (1000, 5000), (3000, 5), (8000, 300)]
)
def test_the_cap_holds_with_everything_counted(decisions, length):
    learned = bp.learn(Counted, decisions=decisions, length=length, jobs=1)
    assert Counted.looks <= 1.1 * decisions
    assert ("budget is too small" in learned.verdict) == (decisions < 30 * length / 2)
    assert learned.policy.reconsider(has_plan=False, moves=0, weather="dry", wear=0)


def test_judging_has_seeds_of_its_own_and_none_is_evaluates():
    marks = {}

    def mark(share, status):
        marks.setdefault(status.split()[0], len(Counted.seeds))

    bp.learn(Counted, decisions=6000, length=40, jobs=1, progress=mark)
    judged = set(Counted.seeds[marks["judging"] :])
    assert judged
    assert not judged & set(Counted.seeds[: marks["judging"]])
    assert min(Counted.seeds[marks["tuning"] :]) >= 2**31
    assert 5400 < Counted.looks < 6600


@pytest.fixture
def slow(monkeypatch):
    """A clock on which each decision takes a tenth of a second."""
    monkeypatch.setattr(time, "monotonic", lambda: Counted.looks / 10)


def test_a_time_limit_is_shared_among_the_stages(slow):
    learned = bp.learn(Counted, time_limit=500, length=40, jobs=1)
    assert 4500 < Counted.looks <= 5001
    assert learned.gain.high < np.inf


def test_a_time_limit_that_no_trial_fits_is_named(slow):
    with pytest.raises(bp.InputError, match="not one trial ended within the time limit of 5 s"):
        bp.learn(Counted, time_limit=5, jobs=1)
    assert bp.learn(Counted, time_limit=50, jobs=1).policy


def test_the_default_budget_follows_the_speed_and_is_told_early(slow):
    with pytest.warns(bp.Note, match="2,000 decisions will take about 3 minutes"):
        learned = bp.learn(Counted, length=20, jobs=1)
    assert learned.policy.made_by["decisions"] == 2000
    assert [budget.default_decisions(speed) for speed in (2, 300, 1e4, 1e9)] == [
        1e3,
        5e4,
        15e4,
        3e6,
    ]


def test_ctrl_c_gives_the_best_so_far_and_the_run_carries_on(cli, root, monkeypatch):
    monkeypatch.setattr("learn.small_worlds.Counted", Counted, raising=False)
    command = ["learn", "--world", "learn.small_worlds:Counted", "--length", 40, "--jobs", 1]
    command += ["--decisions", 8000, "-o", "p.npz"]
    Counted.stop_at = 5000
    stopped = cli(*command)
    assert stopped.status == 130
    assert "Stopped after 4," in stopped.out
    assert "--experience p.experience.npz" in stopped.err
    assert bp.load_policy("p.npz").reconsider(has_plan=True, moves=5, weather="dry", wear=2)
    result = cli(*command, "--experience", "p.experience.npz", "--json").json
    assert result["stopped"] is None
    assert result["scores"]["bold"]["gain"]["mean"] > 0
    assert Counted.looks < 8800


def test_a_finished_run_is_not_run_again_and_a_larger_budget_adds_to_it(tmp_path):
    options = {"length": 40, "jobs": 1, "experience": tmp_path / "kept.npz"}
    first = bp.learn(Counted, decisions=5000, **options)
    Counted.looks = 0
    again = bp.learn(Counted, decisions=5000, **options)
    assert Counted.looks < 100
    assert (again.policy.fallback, again.gain) == (first.policy.fallback, first.gain)
    assert bp.learn(Counted, decisions=9000, **options).decisions > 8500
    assert Counted.looks < 4500


def test_a_rules_name_in_the_file_is_never_imported(tmp_path):
    learned = bp.learn(Workshop, decisions=1000, length=20, jobs=1)
    learned._experience.rules[0] = "os:getcwd"
    learned.save_experience(tmp_path / "kept.npz")
    with pytest.raises(bp.InputError, match="its rules or its features have changed"):
        bp.learn(Workshop, decisions=2000, length=20, experience=tmp_path / "kept.npz")


def test_stored_experience_opens(tmp_path):
    kept = shutil.copy(FIXTURE, tmp_path)
    learned = bp.learn(Workshop, decisions=3000, length=20, jobs=1, experience=kept)
    assert learned.scores["bold"].gain.mean > 0


def test_experience_of_anything_else_is_refused_and_left_alone(tmp_path, monkeypatch):
    kept = Path(shutil.copy(FIXTURE, tmp_path))
    others = [tmp_path / name for name in ("cut.npz", "text.npz", "policy.npz")]
    others[0].write_bytes(kept.read_bytes()[:-200])
    others[1].write_text("notes")
    shutil.copy(FIXTURE.with_name("learned-1.npz"), others[2])
    cases = [({"length": 30}, "length 20, not 30"), ({"seed": 1}, "seed 0, not 1")]
    cases += zip(({"experience": each} for each in others), itertools.repeat("not an experience"))
    for change, words in cases:
        with pytest.raises(bp.InputError, match=words):
            bp.learn(Workshop, **{"decisions": 3000, "length": 20, "experience": kept, **change})
    monkeypatch.setattr(Workshop, "features", lambda self, beliefs, plan: {"wear": beliefs[1]})
    with pytest.raises(bp.InputError, match=r"features have changed.*another name"):
        bp.learn(Workshop, decisions=3000, length=20, experience=kept)
    assert kept.read_bytes() == FIXTURE.read_bytes()
    assert bp.learn(Workshop, decisions=1000, length=20, experience=tmp_path / "new.npz").policy
