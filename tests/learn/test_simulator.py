import json
import math
import random
import re
import threading

import numpy as np
import pytest
from learn.small_worlds import STATES, Workshop, optimal_table

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.learning.simulator.findings import Evidence, find
from bdi_pomdp.trials import workers
from bdi_pomdp.trials.strategies import strategy_for


@pytest.fixture(scope="module")
def learned():
    return bp.learn(Workshop, decisions=40_000, jobs=1)


def answers(table):
    # A plan of one move cannot have worn twice.
    return tuple(
        table.reconsider(has_plan=True, weather=weather, wear=wear, moves=max(2 * wear - 1, 1))
        for weather, wear in sorted(STATES, key=lambda state: state[1] == 2)
    )


def best_answers():
    best = dict(zip(STATES, optimal_table(), strict=True))
    return tuple(best[state] for state in sorted(STATES, key=lambda state: state[1] == 2))


def test_the_optimal_table_is_recovered(learned):
    assert answers(learned.policy) == best_answers()
    assert learned.verdict.startswith("The table beats every rule")
    assert {"learned", "bold", "cautious", learned.baseline} <= set(learned.scores)
    assert learned.gain.low > 0


def test_negative_rewards_change_nothing():
    learned = bp.learn(Workshop, decisions=40_000, jobs=1, offset=-3.0)
    assert answers(learned.policy) == best_answers()
    assert learned.scores["learned"].effectiveness < 0


def test_the_table_takes_what_callers_have_always_passed(learned):
    assert learned.policy.features == ("has_plan", "moves", "weather", "wear")
    state = {"has_plan": True, "moves": 3, "weather": "snow", "wear": 2}
    assert learned.policy.reconsider(**state, baseline=False)
    with pytest.raises(bp.InputError, match="no value for 'wear'"):
        learned.policy.reconsider(has_plan=True, moves=1, weather="snow")
    assert str(bp.explain(learned)).count("100%") > 3


def test_the_table_does_not_depend_on_the_workers(tmp_path, root, monkeypatch, scheduler):
    monkeypatch.syspath_prepend(root / "tests")
    monkeypatch.setattr(workers, "_START_SECONDS", 0)
    ways = [{"jobs": 1}, {"jobs": 2}, {"scheduler": scheduler}]
    for number, way in enumerate(ways):
        bp.learn(Workshop, decisions=3000, length=20, output=tmp_path / f"{number}.npz", **way)
    assert len({path.read_bytes() for path in tmp_path.glob("?.npz")}) == 1


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        yield cluster.scheduler_address


def test_a_world_that_cannot_be_sent_uses_one_core(monkeypatch):
    monkeypatch.setattr(workers, "_START_SECONDS", 0)
    world = Workshop()
    world.lock = threading.Lock()
    with pytest.warns(Note, match="one core"):
        assert bp.learn(world, decisions=5_000, jobs=2).policy


class Blind(Workshop):
    """Its one feature says nothing."""

    def features(self, beliefs, intention):
        return {"coin": hash((intention.age, intention.moves)) % 2 == 0}


def test_without_a_gain_the_verdict_names_the_rule():
    learned = bp.learn(Blind, decisions=15_000, length=50, jobs=1)
    assert learned.verdict.startswith("every:")
    assert " does as well" in learned.verdict
    assert learned.gain.low < 0 < learned.gain.high


class Gusty(Workshop):
    """Its rule is a threshold on its one feature, in some unit."""

    def __init__(self, unit=1.0, values=None):
        super().__init__(50)
        self.unit, self.candidates = unit, {"worn:K": values} if values else {}

    def rules(self):
        return {"worn:K": lambda k: lambda seen, plan: seen[1] * self.unit >= k or not plan.plan}

    def features(self, beliefs, intention):
        return {"wear": beliefs[1] * self.unit}


def test_a_rule_that_the_features_tell_needs_no_baseline_input():
    learned = bp.learn(Gusty, decisions=10_000, jobs=1, values=[1, 2])
    assert learned.baseline.startswith("worn:")
    assert learned.policy.features == ("has_plan", "wear")
    assert learned.policy.reconsider(has_plan=True, wear=2)
    assert not learned.policy.reconsider(has_plan=True, wear=0, baseline=True)
    assert "so the table repeats it" in learned.verdict
    assert learned.gain.low < learned.gain.mean == 0 < learned.gain.high


def test_a_threshold_is_found_at_its_own_scale_and_the_dead_rule_is_named():
    with pytest.warns(Note, match=r"worn:K never fired.*candidates\['worn:K'\]"):
        learned = bp.learn(Gusty, decisions=10_000, jobs=1, unit=0.001)
    assert learned.policy.reconsider(has_plan=True, moves=2, wear=0.002)
    assert not learned.policy.reconsider(has_plan=True, moves=4, wear=0)
    assert not bp.learn(Gusty, decisions=2000, jobs=1, unit=0.001, values=[0.001, 0.002]).notes


def test_a_best_k_at_the_end_of_its_range_is_named():
    with pytest.warns(Note, match="worn:2 did best of worn:K, and is at the end"):
        bp.learn(Gusty, decisions=10_000, jobs=1, values=[2, 3, 4])


def test_a_reward_that_becomes_nan_is_named():
    class Broken(Workshop):
        def act(self, action):
            super().act(action)
            self.earned += math.nan if self.time > 140 else 0

    with pytest.raises(bp.InputError, match="reward became NaN in the trial with seed"):
        bp.learn(Broken, decisions=2000, jobs=1)


def test_a_list_of_values_gives_one_policy_across_them(cli, root, monkeypatch):
    learned = bp.learn(Workshop, decisions=4000, jobs=1, length=20, offset=[0, 100])
    assert learned.policy.made_by["varied"] == {"offset": [0, 100]}
    assert learned.scores["learned"].effectiveness == pytest.approx(1000, abs=200)
    monkeypatch.syspath_prepend(root / "tests")
    world = ["--world", "learn.small_worlds:Workshop", "--length", "10,20"]
    cli("learn", *world, "--decisions", 1000, "--jobs", 1, "-o", "p.npz")
    assert bp.load_policy("p.npz").made_by["varied"] == {"length": [10, 20]}
    with pytest.raises(bp.InputError, match="offset should be a number, not 'x'"):
        bp.learn(Workshop, offset=[0, "x"])


def test_a_worlds_own_time_limit_keeps_its_keyword():
    def limited(time_limit=100):
        return Workshop(time_limit)

    with pytest.warns(Note, match="time_limit is taken as the world's setting"):
        learned = bp.learn(limited, decisions=1000, jobs=1, time_limit=10)
    assert learned.policy.made_by["settings"] == {"time_limit": 10}
    with pytest.raises(bp.InputError, match="within the time limit"):
        bp.learn(limited, time_limit=1e-9, settings={"time_limit": 10})


class Ruled(Workshop):
    """Its best rule goes by what the features leave out."""

    candidates = {"worn:K": [1, 2], "every:K": []}  # noqa: RUF012

    def rules(self):
        return {"worn:K": lambda k: lambda beliefs, plan: beliefs[1] >= k or not plan.plan}

    def features(self, beliefs, intention):
        return {"weather": beliefs[0]}


def test_a_rule_that_features_cannot_express_is_an_input_of_the_table():
    learned = bp.learn(Ruled, decisions=15_000, jobs=1)
    assert learned.baseline.startswith("worn:")
    assert learned.policy.features == ("has_plan", "weather", "baseline")
    for says in (False, True):
        assert learned.policy.reconsider(has_plan=True, weather="dry", baseline=says) == says
    assert bp.Agent(Ruled(), strategy_for(learned, Ruled())).run()["effectiveness"] > 80
    with pytest.raises(bp.InputError, match=r"the rule worn:\d, which this world lacks"):
        strategy_for(learned.policy, Workshop())


class Walker(bp.Planner):
    planning_cost = 2

    def options(self, beliefs, intention):
        return ["home"]

    def plan(self, beliefs, goal):
        return ["step"] * 100


class Errand:
    """Ends only at home, and time costs. Once lost, a step gets nowhere nine times in ten."""

    def reset(self, seed):
        self.dice, self.time, self.left, self.lost = random.Random(seed), 0, 12, False

    done = property(lambda self: self.left == 0)
    reward = property(lambda self: -self.time)

    def look(self):
        return self.lost

    def act(self, action):
        self.time += 1
        self.left -= not self.lost or self.dice.random() < 0.1
        self.lost |= self.dice.random() < 0.1

    def wait(self, duration):
        self.time, self.lost = self.time + duration, False

    def planner(self):
        return Walker()

    def features(self, beliefs, intention):
        return {"lost": beliefs}


def test_episodes_that_end_at_a_goal():
    learned = bp.learn(Errand, decisions=15_000, jobs=1)
    table = learned.policy
    assert table.reconsider(has_plan=True, moves=1, lost=True)
    assert not table.reconsider(has_plan=True, moves=9, lost=False)
    # The first plan, 12 steps, and a new plan after each of 11 steps with chance 0.1.
    assert learned.scores["learned"].effectiveness == pytest.approx(-(2 + 12 + 2.2), abs=0.6)


def test_a_table_that_would_wait_for_ever_is_passed_over():
    class Lazy(Errand):
        reward = property(lambda self: self.left - 12)

        def measures(self):
            return {"effectiveness": -self.time}

    assert bp.learn(Lazy, decisions=5_000, jobs=1).scores["learned"].effectiveness > -30


def test_too_many_features_are_refused():
    class Wide(Workshop):
        def features(self, beliefs, intention):
            return {f"x{number}": 1 for number in range(40)}

    with pytest.raises(bp.InputError, match="features are over the limit of 30"):
        bp.learn(Wide, decisions=5_000, jobs=1)


@pytest.mark.parametrize(
    ("shift", "level", "words"),
    [
        (1, 5, "^The table beats every rule tried.*or 20.0%"),
        (-1, 5, "^every:4 does better"),
        (0, 50, r"^every:4 does as well.*no gain to speak of: one above 0.10 \(0.2%\).*unlikely"),
        (0.05, 1, r"too little data to tell: a gain of up to 0.15 \(15.0%\).*likely to help"),
    ],
)
def test_verdicts(shift, level, words):
    noise = np.tile([-0.5, 0.5], 50)
    rules = {"every:4": np.full(100, level), "bold": noise[:10]}
    found = find(Evidence(level + shift + noise, rules, ["every:4"], promising=True), 10_000)
    assert re.search(words, found.verdict)
    assert found.gain == pytest.approx((shift, shift - 0.0997, shift + 0.0997), abs=1e-3)
    assert found.scores["bold"].gain.mean == pytest.approx(level + shift)


def test_the_command_learns_a_users_world(cli, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "tests")
    common = ["learn", "--world", "learn.small_worlds:Workshop", "--decisions", "3e3", "--jobs", 1]
    result = cli(*common, "--length", 60, "-o", "p.npz", "--json").json
    made_by = bp.load_policy("p.npz").made_by
    assert made_by["settings"]["length"] == 60
    assert made_by["verdict"] == result["verdict"]
    assert json.dumps(result["scores"]["bold"]["gain"]["low"])
    assert result["verdict"] in cli(*common, "--length", 60).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "a world or logs"),
        (["--world", "tileworld", "--logs", "a.csv"], "not both"),
        (["--world", "tileworld", "--decisions", "5"], "from 1,000 to"),
        (["--world", "tileworld", "--features", "a"], "only to learning from logs"),
        (["--world", "tileworld", "--edges", "a"], "NAME=VALUE"),
        (["--world", "tileworld", "--jobs", "0"], "jobs should be"),
        (["--world", "tileworld", "--time-limit", "0"], "above 0"),
        (["--world", "tileworld", "--experience", "a.npz", "-o", "a.npz"], "overwrite"),
        (["--world", "tileworld", "-o", "."], "it is a folder"),
        (["--logs", "a.csv", "--grid", "5"], "only to learning from a world"),
        (["--logs", "a.csv", "-o", "a.csv"], "overwrite"),
        (["--logs", "a.csv"], "cannot read a.csv"),
    ],
)
def test_bad_arguments(cli, arguments, words):
    finished = cli("learn", *arguments)
    assert finished.status == 2
    assert words in finished.err


@pytest.mark.parametrize(
    ("briefly", "opening"),
    [([11, 8.2], "The table beats tuned: "), ([9, 3], "The table beats every rule tried: ")],
)
def test_a_rule_that_ran_few_trials_is_not_said_to_be_beaten_if_it_came_closer(briefly, opening):
    table = np.full(20, 10.0)
    rules = {"tuned": table - 1 + np.resize([0.1, -0.1], 20), "other": np.array(briefly, float)}
    verdict = find(Evidence(table, rules, ["tuned"]), 1000).verdict
    assert verdict.startswith(opening)
    assert ("lead over other is not significant" in verdict) == ("every" not in opening)


def test_a_tie_in_two_trials_gets_no_interval():
    table = np.linspace(0, 1, 20)
    rules = {"few": table[:2] - 0.1, "many": table - 0.1, "varied": table[:2] - [0.1, 0.2]}
    scores = find(Evidence(table, rules, ["many"]), 1000).scores
    assert scores["few"].gain == pytest.approx((0.1, -math.inf, math.inf))
    assert scores["many"].gain == pytest.approx((0.1, 0.1, 0.1))
    assert -math.inf < scores["varied"].gain.low < 0.15 < scores["varied"].gain.high


def test_a_tiny_budget_calls_no_rule_dead():
    learned = bp.learn(Gusty, decisions=1000, jobs=1, unit=0.001)
    assert not any("never fired" in note for note in learned.notes)
