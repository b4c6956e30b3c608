import json
import random
import threading

import numpy as np
import pytest
from learn.small_worlds import STATES, Workshop, optimal_table

import bdi_pomdp as bp
from bdi_pomdp.common.errors import Note
from bdi_pomdp.learning.simulator.sampler import FIRST_TRIAL
from bdi_pomdp.learning.verdict import judge
from bdi_pomdp.trials.strategies import strategy_for


@pytest.fixture(scope="module")
def learned():
    return bp.learn(Workshop, decisions=150_000, jobs=1)


def answers(table):
    moves = [{"moves": 1}] if "moves" in table.space.names else [{}]
    return tuple(
        table.reconsider(has_plan=True, weather=weather, wear=wear, **moves[0])
        for weather, wear in STATES
        # A plan of one move cannot have worn twice.
        if wear < 2
    ) + tuple(
        table.reconsider(has_plan=True, weather=weather, wear=2, **dict.fromkeys(moves[0], 3))
        for weather in ("dry", "wet")
    )


def best_answers():
    best = dict(zip(STATES, optimal_table(), strict=True))
    return tuple(best[state] for state in sorted(STATES, key=lambda state: state[1] == 2))


def test_the_optimal_table_is_recovered(learned):
    assert answers(learned.policy) == best_answers()
    assert learned.verdict.startswith("The table beats every rule tried")
    assert {"learned", "bold", "cautious", learned.baseline} == set(learned.scores)
    assert learned.gain.low > 0


def test_negative_rewards_change_nothing():
    learned = bp.learn(Workshop, decisions=150_000, jobs=1, offset=-3.0)
    assert answers(learned.policy) == best_answers()
    assert learned.scores["learned"].effectiveness < 0


def test_an_unseen_value_gets_the_baselines_answer(learned):
    interval = int(learned.baseline.removeprefix("every:"))
    for moves in range(12):
        state = {"has_plan": True, "moves": moves, "weather": "snow", "wear": 2}
        assert learned.policy.reconsider(**state) == (moves >= interval)
    with pytest.raises(bp.InputError, match="no value for 'wear'"):
        learned.policy.reconsider(has_plan=True, moves=1, weather="snow")


def test_the_table_does_not_depend_on_the_workers(tmp_path, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "tests")
    for jobs in (1, 2):
        bp.learn(Workshop, decisions=30_000, jobs=jobs, output=tmp_path / f"{jobs}.npz")
    assert (tmp_path / "1.npz").read_bytes() == (tmp_path / "2.npz").read_bytes()


def test_a_world_that_cannot_be_sent_uses_one_core():
    world = Workshop()
    world.lock = threading.Lock()
    with pytest.warns(Note, match="one core"):
        assert bp.learn(world, decisions=5_000, jobs=2).policy


def test_stages_share_no_seeds_and_keep_to_the_budget():
    class Counted(Workshop):
        seeds, looks = [], 0

        def reset(self, seed):
            super().reset(seed)
            self.seeds.append(seed)

        def look(self):
            Counted.looks += 1
            return super().look()

    stages = []
    bp.learn(
        Counted, decisions=100_000, jobs=1, progress=lambda *_: stages.append(len(Counted.seeds))
    )
    used = [set(Counted.seeds[a:b]) for a, b in zip(stages, [*stages[1:], None], strict=True)]
    assert not used[-1] & set().union(*used[:-1])
    assert min(set().union(*used)) > FIRST_TRIAL // 2
    assert 40_000 < Counted.looks < 130_000


class Blind(Workshop):
    """Its one feature says nothing."""

    def features(self, beliefs, intention):
        return {"coin": hash((intention.age, intention.moves)) % 2 == 0}


def test_without_a_gain_the_verdict_names_the_rule():
    learned = bp.learn(Blind, decisions=60_000, jobs=1)
    assert learned.verdict.startswith("every:")
    assert " does as well" in learned.verdict
    assert learned.gain.high >= 0


class Ruled(Workshop):
    """Its best rule goes by what the features leave out."""

    candidates = {"worn:K": [1, 2], "every:K": []}  # noqa: RUF012

    def rules(self):
        return {"worn:K": lambda k: lambda beliefs, plan: beliefs[1] >= k or not plan.plan}

    def features(self, beliefs, intention):
        return {"weather": beliefs[0]}


def test_a_rule_that_features_cannot_express_is_an_input_of_the_table():
    learned = bp.learn(Ruled, decisions=60_000, jobs=1)
    assert learned.baseline.startswith("worn:")
    assert learned.policy.space.names == ("has_plan", "weather", "baseline")
    for says in (False, True):
        assert learned.policy.reconsider(has_plan=True, weather="snow", baseline=says) == says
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
    learned = bp.learn(Errand, decisions=150_000, jobs=1)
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


def test_too_many_states_are_refused_with_the_count():
    class Wide(Workshop):
        edges = {f"x{n}": range(99) for n in range(4)}  # noqa: RUF012

        def features(self, beliefs, intention):
            return dict.fromkeys(self.edges, 1)

    with pytest.raises(bp.InputError, match=r"make [\d,]{11,} states.*100 \(x0\).*drop a feature"):
        bp.learn(Wide, decisions=5_000, jobs=1)


@pytest.mark.parametrize(
    ("shift", "opening"),
    [(1, "The table beats every rule"), (0, "every:4 does as well"), (-1, "every:4 does better")],
)
def test_verdicts(shift, opening):
    noise = np.tile([-0.5, 0.5], 50)
    results = {"learned": 5 + shift + noise, "every:4": np.full(100, 5.0), "bold": noise}
    verdict, gain, scores = judge(results, "every:4", changed=True)
    assert verdict.startswith(opening)
    assert gain == pytest.approx((shift, shift - 0.0997, shift + 0.0997), abs=1e-3)
    assert scores["bold"].gain.mean == 5 + shift


def test_the_command_learns_a_users_world(cli, root, monkeypatch):
    monkeypatch.syspath_prepend(root / "tests")
    common = ["learn", "--world", "learn.small_worlds:Workshop", "--decisions", "2e4", "--jobs", 1]
    result = cli(*common, "--length", 60, "-o", "p.npz", "--json").json
    made_by = bp.load_policy("p.npz").made_by
    assert made_by["settings"]["length"] == 60
    assert made_by["verdict"] == result["verdict"]
    assert json.dumps(result["scores"]["bold"]["gain"]["low"])
    assert result["verdict"] in cli(*common, "--length", 60).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --world or --logs"),
        (["--world", "tileworld", "--logs", "a.csv"], "not both"),
        (["--world", "tileworld", "--decisions", "5"], "from 1,000 to"),
        (["--world", "tileworld", "--features", "a"], "only to learning from logs"),
        (["--world", "tileworld", "--edges", "a"], "NAME=VALUE"),
        (["--world", "tileworld", "--jobs", "0"], "jobs should be"),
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
