"""Another package adds a world and its model through the entry point, and every verb takes it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.registry import installed_worlds, world_class


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rover")
    source = shutil.copytree(Path(__file__).with_name("rover_package"), folder / "source")
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, folder / "site", source], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "site")
        installed_worlds.cache_clear()
        yield
    installed_worlds.cache_clear()


def test_every_command_works_on_it(cli):
    world = "--world", "rover", "--slip", 0.3
    made = cli("compile", *world, "-o", "rover.npz", "--json").json
    assert (made["world"], made["model"], made["converged"]) == ("rover", "drift", True)
    assert made["settings"] == {"slip": 0.3, "planning_cost": 2}
    for flags in ((), ("--world", "rover")):
        assert "takes a new bearing at a drift of 2" in cli("explain", "rover.npz", *flags).out

    agents = "--agents", "bold,cautious,drift,rover.npz"
    rows = cli("evaluate", *world, *agents, "--trials", 20, "--jobs", 1, "--json").json["summary"]
    means = {row["agent"]: row["effectiveness"] for row in rows}
    assert means["drift"] == means["rover.npz"] > 1.5 * max(means["bold"], means["cautious"])

    learned = cli("learn", *world, "--decisions", 30_000, "--jobs", 1, "-o", "learned.npz")
    assert learned.status == 0
    assert bp.load_policy("learned.npz").made_by["world"] == "rover"
    assert list(cli("watch", *world, "--json").json["agents"]) == ["bold", "drift"]


def test_solvers_are_compared_on_its_model(cli, monkeypatch):
    monkeypatch.setattr("bdi_pomdp.experiments.comparison.report.write_report", lambda *_: None)
    flags = "--slip", 0.3, "--solvers", "policy-iteration", "--repeats", 1, "--json"
    (run,) = cli("compare", "--world", "rover", *flags).json["runs"]
    assert (run["model"], run["outcome"]) == ("drift slip=0.3", "solved")


def test_its_name_is_suggested():
    with pytest.raises(bp.InputError, match="did you mean 'rover'"):
        bp.compile(world="rovr")


def test_settings_reach_it_past_the_verb_s_own_arguments(cli, recwarn):
    given = {"agents": 7, "seed": 5}
    rows = bp.evaluate(world="rover", agents="bold", seed=1, trials=2, settings=given)
    assert (set(rows.crew), set(rows.terrain), len(recwarn)) == ({7}, {5}, 0)
    flags = "--set", "agents=7", "--set", "seed=5", "--agents", "bold"
    ran = cli("evaluate", "--world", "rover", *flags, "--trials", 2, "--json")
    assert (ran.json["summary"][0]["crew"], ran.err) == (7, "")
    assert cli("watch", "--world", "rover", *flags, "--json").json["agents"]["bold"]["terrain"] == 5


def test_a_bare_name_that_could_be_either_gets_a_note(cli):
    with pytest.warns(bp.Note, match=r"seed is taken as the run's own.*settings=\{'seed': VALUE\}"):
        assert set(bp.evaluate(world="rover", seed=3, trials=2).terrain) == {0}
    ran = cli("evaluate", "--world", "rover", "--seed", 3, "--trials", 2)
    assert ran.err.count("note:") == 1
    assert "give --set seed=VALUE" in ran.err


def test_a_setting_given_twice_is_refused(cli):
    with pytest.raises(bp.InputError, match="slip is given twice"):
        bp.compile(world="rover", slip=0.1, settings={"slip": 0.2})
    assert "twice" in cli("compile", "--world", "rover", "--slip", 0.1, "--set", "slip=0.2").err


def test_a_world_may_have_a_setting_called_settings():
    class Configured(world_class("rover")):
        def __init__(self, settings=None):
            super().__init__(agents=settings["crew"])

    rows = bp.evaluate(world=Configured, settings={"crew": 3}, trials=2, jobs=1)
    assert set(rows.crew) == {3}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"features": ("drift", "speed")}, "name each state by a tuple"),
        ({"build": lambda *_: bp.MDP([[[1]]], [[1]], 0.5)}, "should have action_names"),
        ({"build": lambda *_: None}, "should build an MDP, not None"),
        ({"build": lambda *_: 1 / 0}, r"the model drift failed in .*line \d+\): ZeroDivision"),
    ],
)
def test_a_faulty_model_is_named(change, complaint):
    rover = world_class("rover")
    model = type("Faulty", (type(rover.meta_models[0]),), change)()
    with pytest.raises(bp.InputError, match=complaint):
        bp.compile(world=type("World", (rover,), {"meta_models": (model,)}))


def test_a_world_without_models_is_sent_to_learn(cli):
    assert "`learn` needs none" in cli("compile", "--world", "classic").err
