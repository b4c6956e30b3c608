"""Checking, learning and watching in a world with several agents."""

import json
import math

import numpy as np
import pytest
from agents.team_worlds import Mine

import bdi_pomdp as bp
from bdi_pomdp.agents import teams
from bdi_pomdp.agents.learned import Explorer, explore
from bdi_pomdp.agents.simulation import Simulation
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.trials.replay import record
from bdi_pomdp.trials.running import run_trial


def film(world, end=1e9):
    return record(world, Bold(), 3, begin=0, end=end, size=10**9)


def test_a_look_takes_its_time_and_shows_its_end():
    Simulation(world := Mine(size=1, steps=8, look_time=2), Bold()).run()
    # The first cycle also plans for a step.
    assert [time for _, time in world.looks] == [2, 6]


def test_all_look_before_any_acts():
    class Nosy(Mine):
        def look(self, member):
            assert not self.begun
            return super().look(member)

    assert Simulation(Nosy(size=4), Cautious()).run()


def test_a_lost_member_is_not_asked_again_and_a_deserted_world_runs_on(monkeypatch):
    Simulation(world := Mine(lost_at=30), Bold()).run()
    assert max(time for member, time in world.looks if member == "drill 1") < 30
    assert Simulation(world := Mine(size=1, lost_at=5), Bold()).run()
    assert (world.time, len(world.looks)) == (100, 4)
    monkeypatch.setattr(teams, "MAX_DESERTED_STEPS", 50)
    with pytest.raises(bp.InputError, match="no member has been active for 50 steps"):
        Simulation(Mine(size=1, lost_at=5, steps=math.inf), Bold()).run()


def test_actions_may_take_no_time_but_not_for_ever():
    assert run_trial(Mine(size=1, steps=10, pace=0), Bold(), 0)["actions"] == 9 * 12

    class Hasty(Mine):
        def planner(self, member):
            planner = super().planner(member)
            planner.planning_cost = 0
            return planner

    with pytest.raises(bp.InputError, match="scout 1 did 1,000 actions in no time"):
        run_trial(Hasty(pace=0), Bold(), 0)


def test_the_order_of_members_changes_nothing():
    forwards, backwards = Mine(size=5, pace=0.75), Mine(size=5, pace=0.75)
    backwards.members.reverse()
    assert run_trial(forwards, Cautious(), 1) == pytest.approx(run_trial(backwards, Cautious(), 1))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"begin": lambda *_: None}, "begin gave None for scout 1"),
        ({"begin": lambda *_: math.inf}, "finite and 0 or more"),
        ({"begin_look": lambda *_: -1}, "begin_look gave -1"),
        ({"advance": lambda *_: []}, r"time is 0 after advance\(2\)"),
        ({"advance": lambda *_: ["ghost"]}, "'ghost', which is no member"),
        ({"advance": None}, "no method advance"),
    ],
)
def test_check_world_names_a_fault(fault, message):
    with pytest.raises(bp.InputError, match=message):
        bp.check_world(type("Faulty", (Mine,), fault))


def test_what_is_for_one_agent_says_where_teams_go():
    for make in (lambda world: bp.Agent(world, "bold"), bp.as_gymnasium):
        with pytest.raises(bp.InputError, match=r"several.*as_pettingzoo"):
            make(Mine())


def test_each_member_s_episode_holds_the_whole_team_s_reward_and_time():
    world = Mine(size=3, lost_at=40, price=0.5)
    trace = explore(world, Explorer(0.3, world.features, Bold()), [7], 10**6, record=True)
    starts = np.cumsum(trace.episodes) - trace.episodes
    assert trace.episodes.sum() == trace.lengths[0]
    assert np.add.reduceat(trace.rewards, starts) == pytest.approx([trace.scores[0]] * 3)
    assert np.add.reduceat(trace.durations, starts).tolist() == [100] * 3
    assert [trace.features["role"][at] for at in starts] == ["scout", "drill", "scout"]


def test_one_table_tells_the_roles_apart_and_its_experience_resumes(tmp_path):
    for decisions in (5_000, 30_000):
        learned = bp.learn(Mine, decisions=decisions, jobs=1, experience=tmp_path / "kept.npz")
    assert learned.gain.low > 0
    for role, moved in [("scout", True), ("scout", False), ("drill", True), ("drill", False)]:
        state = {"has_plan": True, "role": role, "moved": moved, "moves": 4}
        state = {name: state[name] for name in learned.policy.space.names}
        assert learned.policy.reconsider(**state) == (role == "scout" and moved)


def test_a_replay_is_the_trial_and_has_every_member_s_deliberations():
    replay = film(world := Mine(size=3, lost_at=50, pace=2.5, look_time=0.5))
    assert replay.measures == pytest.approx(run_trial(world, Bold(), 3))
    assert (
        sum(len(each.deliberations) for each in replay.members) == replay.measures["deliberations"]
    )
    doings = [[replay.parts[frame.doing] for frame in each.frames] for each in replay.members]
    assert list(dict.fromkeys(doings[1]))[:3] == ["looking", "deliberating", "acting"]
    assert [each[-1] for each in doings] == ["finished", "finished", "out"]


def test_the_world_moves_on_while_all_are_busy():
    assert [frame.time for frame in film(Mine(pace=7), end=40).frames] == list(range(41))


def test_ground_is_stored_as_runs_that_come_once():
    replay = film(Mine())
    assert replay.backdrop[0][:10] == ["grass", "", 0, 0, 99, 0, 0, 1, 99, 1]
    burnt = [part for part in replay.parts if part[:1] == ["burnt"]]
    assert burnt == [["burnt", "", 0, row, 99, row] for row in range(100)]
    assert len(json.dumps([replay.parts, replay.frames, replay.backdrop])) < 20_000
