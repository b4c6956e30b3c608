"""Spot checks of what benchmarks/effectiveness.py measures in full."""

import pytest

import bdi_pomdp as bp
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for

RULES = ["bold", "cautious", "target-gone", "nearer-hole", "dds"]


def scores(agents, **settings):
    world = bp.Tileworld(**settings)
    return {
        agent: run_trials(world, strategy_for(agent, world), range(4000))["effectiveness"].mean()
        for agent in agents
    }


@pytest.mark.parametrize(("dynamism", "gain"), [(10, 0.015), (20, 0.015), (80, 0)])
def test_compiled_wins_back_what_paper_loses(dynamism, gain):
    found = scores([*RULES, "paper", "compiled"], dynamism=dynamism, planning_cost=4)
    compiled = found.pop("compiled")
    assert compiled > found["paper"] + gain
    assert compiled > max(found.values()) - 0.005


@pytest.mark.parametrize("noise", [0.1, 0.3])
def test_monitor_beats_the_rules_under_noise(noise):
    found = scores([*RULES, "monitor"], noise=noise)
    assert found.pop("monitor") > max(found.values()) + 0.04


def test_monitor_is_no_worse_than_any_sensing_interval():
    found = scores([*(f"sense:{moves}" for moves in range(1, 20)), "monitor"], sensing_cost=1)
    assert found.pop("monitor") >= max(found.values())
