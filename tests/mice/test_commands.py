import subprocess
import sys

import pandas as pd
import pytest

import bdi_pomdp as bp
from bdi_pomdp.worlds.mice import Command, Kind, Scenario

ANT = Kind("ant", speed=1)


@pytest.mark.parametrize("scenario", ["pursuit", " Tileworld"])
def test_the_world_keeps_the_protocol(scenario):
    assert bp.check_world("mice", scenario=scenario, steps=20) is None


def test_a_learned_table_runs_in_evaluate_and_in_a_replay(cli, tmp_path):
    world = "--world", "mice", "--scenario", "tileworld", "--steps", 30
    assert cli("learn", *world, "--decisions", 5000, "--jobs", 1, "-o", "table.npz").status == 0
    agents = "--agents", "table.npz"
    assert cli("evaluate", *world, *agents, "--trials", 1, "--jobs", 1, "-o", "out").status == 0
    watched = cli("watch", *world, *agents, "-o", "replay.html")
    assert f"{pd.read_csv('out/trials.csv')['effectiveness'][0]:.3f}" in watched.out
    assert "hole that it remembers" in (tmp_path / "replay.html").read_text(encoding="utf-8")


def test_a_scenario_is_named_by_its_file(cli, root):
    scenario = "--scenario", f"{root / 'examples' / 'mice_scenario.py'}:Foraging"
    finished = cli("watch", "--world", "mice", *scenario, "--steps", 30, "-o", "replay.html")
    assert finished.status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--grid 6", "44 agents (4 pursuer, 8 evader, 32 wall) do not fit on 36 cells"),
        ("--team-size 1000", "give --grid 33 or more"),
        ("--population 1000000", "44,000,000 agents are over the limit"),
        ("--scenario persuit", "did you mean 'pursuit'?"),
        ("--scenario json:JSONDecoder", "is no subclass of"),
        ("--dynamism 200", "would act 25 times a step"),
        ("--steps 1000000 --population 100 --grid 200", "over the limit"),
        ("--sight -1", "sight should be"),
        ("--agents drift:-1", "above 0"),
    ],
)
def test_bad_settings_get_one_line(cli, flags, words):
    finished = cli("watch", "--world", "mice", *flags.split(), "-o", "replay.html")
    assert finished.status == 2
    assert words in finished.err and finished.err.count("\n") == 1


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"count": 1.5}, "count should be a whole number"),
        ({"speed": -1}, "speed should be a number from 0"),
        ({"speed": float("nan")}, "speed should be"),
        ({"life": 30}, "life should be"),
        ({"life": (9, 3)}, "life should be"),
        ({"cells": (1, 2)}, "cells should list pairs"),
        ({"cells": [(1, 2), (2, 2)]}, "its count is 1"),
        ({"fixed": True, "speed": 1}, "it is fixed"),
        ({"role": "obstacel"}, "did you mean 'obstacle'"),
    ],
)
def test_a_bad_kind_is_named(given, words):
    with pytest.raises(bp.InputError, match=f"the kind 'ant': .*{words}"):
        Kind("ant", **given)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"team": None}, "it needs `team`"),
        ({"interact": Scenario.interact}, "it needs a method `interact"),
        ({"kinds": ANT}, "should be a list or tuple of Kind"),
        ({"kinds": (ANT, ANT)}, "defined 2 times"),
        ({"target": "bees"}, "unknown kind 'bees'; did you mean 'bee'"),
        ({"kinds": (ANT, Kind("bee", blocks="wall"))}, "unknown kind 'wall'"),
        ({"kinds": (Kind("ant"), Kind("bee"))}, "needs a speed"),
        ({"kinds": (ANT, Kind("bee", fixed=True, carries="bee"))}, "cannot be carried"),
        ({"kinds": (ANT, Kind("bee", cells=[(20, 0)]))}, "off a grid of 20"),
        ({"kinds": (ANT, Kind("bee", 2, cells=[(1, 0), (1, 0)]))}, "given 2 times"),
        ({"behave": lambda *_: (1, 0)}, "bee_0 should do a Command"),
        ({"behave": lambda *_: Command((1, 1))}, "bee_0 should move by one of"),
        ({"behave": lambda self, board, agent: Command(link=agent)}, "by name"),
        ({"interact": lambda self, board: board.agents("bees")}, "unknown kind 'bees'"),
        ({"goals": lambda self, beliefs: beliefs.known("bees")}, "unknown kind 'bees'"),
        ({"goals": lambda self, beliefs: ["home"]}, "should give Goal"),
    ],
)
def test_a_bad_scenario_is_named(members, words):
    sound = {"kinds": (ANT, Kind("bee", speed=1)), "team": "ant", "target": "bee"}
    scenario = type("Own", (Scenario,), sound | {"interact": lambda *_: None} | members)
    with pytest.raises(bp.InputError, match=words):
        bp.evaluate(world="mice", scenario=scenario, steps=3, trials=1, jobs=1)


def test_the_kit_imports_no_library():
    code = "import sys, bdi_pomdp.worlds.mice; print({'numpy', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], encoding="utf-8") == "set()\n"
