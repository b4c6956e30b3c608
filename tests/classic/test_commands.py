import subprocess
import sys

import pandas as pd
import pytest

import bdi_pomdp as bp


@pytest.mark.parametrize(
    "settings", [{}, {"reasoning": "during", "search_cost": 1, "decay": 0.05, "ticks": 3000}]
)
def test_the_world_keeps_the_protocol(settings):
    assert bp.check_world("classic", **settings) is None


def test_a_learned_table_beats_the_bold_agent_in_evaluate(cli):
    world = "--world", "classic", "--ticks", 2000, "--jobs", 1
    assert cli("learn", *world, "--decisions", 20_000, "-o", "table.npz").status == 0
    finished = cli("evaluate", *world, "--agents", "bold,table.npz", "--trials", 20, "-o", "out")
    assert finished.status == 0
    means = pd.read_csv("out/trials.csv").groupby("agent")["effectiveness"].mean()
    assert means["table.npz"] > means["bold"]


@pytest.mark.parametrize("reasoning", ["before", "during"])
def test_a_replay_shows_the_trial_that_evaluate_runs(cli, tmp_path, reasoning):
    settings = "--world", "classic", "--ticks", 2000, "--reasoning", reasoning
    agents = "--agents", "any-hole"
    watched = cli("watch", *settings, *agents, "-o", "replay.html")
    assert cli("evaluate", *settings, *agents, "--trials", 1, "--jobs", 1, "-o", "out").status == 0
    assert f"{pd.read_csv('out/trials.csv')['effectiveness'][0]:.3f}" in watched.out
    assert "hole, with its worth" in (tmp_path / "replay.html").read_text(encoding="utf-8")


def test_the_irma_experiment_crosses_its_three_questions(root):
    rows = bp.evaluate(root / "models/experiments/irma.toml", trials=2, ticks=1000, jobs=1)
    assert len(rows.groupby(["agent", "deliberator", "reasoning", "planning_cost"])) == 36
    free = rows[rows.planning_cost == 0].groupby("reasoning")["effectiveness"].sum()
    assert free["before"] == free["during"] > 0


def test_the_benchmark_prints_a_row_for_every_rule(root):
    flags = "--sweep dynamism=20 --set ticks=1000 --decisions 1000 --tuning-trials 1"
    command = [sys.executable, root / "benchmarks/learning_worlds.py", *flags.split()]
    printed = subprocess.check_output([*command, "--trials=3", "--seeds=1"], encoding="utf-8")
    rows = [line.split("|")[1].strip(" `") for line in printed.splitlines()[2:]]
    rules = "bold cautious every target-gone plan-broken any-hole filter better-hole"
    assert rows[:9] == [*rules.split(), "learned table, median"]
