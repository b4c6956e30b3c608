"""Shared worlds in PettingZoo's two APIs."""

import copy

import pytest
from agents.team_worlds import Mine

import bdi_pomdp as bp
from bdi_pomdp.agents.strategies import Bold, Cautious
from bdi_pomdp.agents.teams import Team
from bdi_pomdp.interop import gymnasium_spaces
from bdi_pomdp.trials.running import run_trial

checks = pytest.importorskip("pettingzoo.test")

# PettingZoo also gives advice on names, spaces and rendering.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
AWKWARD = {"size": 3, "steps": 60, "look_time": 0.5, "lost_at": 20, "price": 0.25}
WORLDS = {
    "toy": (Mine, AWKWARD),
    "mice": ("mice", {"steps": 20}),
    "phoenix": ("phoenix", {"hours": 1, "grid": 24}),
    "truckworld": ("truckworld", {"trucks": 3, "minutes": 120}),
}


@pytest.fixture(autouse=True)
def bins_from_few_decisions(monkeypatch):
    monkeypatch.setattr(gymnasium_spaces, "_TEAM_DECISIONS", 100)


def mixed(name, info):
    """Scouts are cautious, and drills bold."""
    return int(name.startswith("scout") or not info["features"]["has_plan"])


def expected():
    return run_trial(Mine(**AWKWARD), Team((Cautious(), Bold(), Cautious())), 5)


@pytest.mark.parametrize(("world", "settings"), WORLDS.values(), ids=WORLDS)
def test_pettingzoo_s_own_checks_pass(world, settings):
    in_turn, together = (bp.as_pettingzoo(world, parallel=way, **settings) for way in (False, True))
    checks.seed_test(lambda: copy.deepcopy(in_turn), num_cycles=50)
    checks.parallel_seed_test(lambda: copy.deepcopy(together), num_cycles=50)
    checks.api_test(in_turn, num_cycles=50)
    checks.parallel_api_test(together, num_cycles=50)


def test_in_turn_it_is_the_trial_that_evaluate_runs_and_all_get_the_team_s_reward():
    environment = bp.as_pettingzoo(Mine, **AWKWARD)
    environment.reset(seed=5)
    totals = dict.fromkeys(environment.agents, 0)
    for name in environment.agent_iter():
        _, reward, terminated, _, info = environment.last()
        totals[name] += reward
        environment.step(None if terminated else mixed(name, info))
    assert info["measures"] == pytest.approx(expected())
    assert list(totals.values()) == pytest.approx([expected()["effectiveness"]] * 3)


def test_in_parallel_it_is_that_trial_too_whatever_the_busy_are_told():
    environment = bp.as_pettingzoo(Mine, parallel=True, **AWKWARD)
    (observations, infos), total = environment.reset(seed=5), 0
    while environment.agents:
        assert all(observations[name][-1] == info["choosing"] for name, info in infos.items())
        actions = {
            name: mixed(name, info) if info["choosing"] else 1 for name, info in infos.items()
        }
        observations, rewards, _, _, infos = environment.step(actions)
        total += rewards["scout 2"]
    assert infos["drill 1"]["measures"] == pytest.approx(expected())
    assert total == pytest.approx(expected()["effectiveness"])


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"scout 1": 0}, "drill 1 faces a choice"),
        ({"scout 1": 0, "drill 1": 2}, r"0 \(act\) or 1"),
        ({"scout 1": 0, "drill1": 0}, "did you mean 'drill 1'"),
    ],
)
def test_a_wrong_action_is_named(actions, message):
    environment = bp.as_pettingzoo(Mine, parallel=True)
    environment.reset()
    with pytest.raises(bp.InputError, match=message):
        environment.step(actions)


def test_a_world_with_one_agent_is_sent_to_gymnasium():
    with pytest.raises(bp.InputError, match="one agent; give it to as_gymnasium"):
        bp.as_pettingzoo("tileworld", ticks=200)
