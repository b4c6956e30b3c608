import numpy as np
import pytest

import bdi_pomdp as bp
from bdi_pomdp.agents.learned import Explorer, Follower, explore
from bdi_pomdp.agents.simulation import fresh
from bdi_pomdp.learning.estimation import trees
from bdi_pomdp.learning.estimation.tables import to_table
from bdi_pomdp.learning.simulator import sampler
from bdi_pomdp.learning.simulator.experience import Contender
from bdi_pomdp.learning.simulator.sampler import Task
from bdi_pomdp.trials.running import run_trials
from bdi_pomdp.trials.strategies import strategy_for

SEEDS = [0, 1, 2**40 + 5, 2**62 + 1]
CASES = [
    ("nearer-hole", {"dynamism": 80, "planning_cost": 4}),
    ("every:3", {"dynamism": 7, "ticks": 3000, "grid": 6, "determinism": 0.7, "score": 2.5}),
    ("sense:3", {"ticks": 6000, "grid": 8, "noise": 0.2, "sensing_cost": 1}),
    ("dds", {"ticks": 6000, "accessibility": 0.3, "planning_cost": 0}),
]


@pytest.mark.parametrize(("rule", "settings"), CASES)
def test_the_engine_follows_and_explores_as_the_plain_cycle_does(rule, settings):
    world, dice = bp.Tileworld(**settings), np.random.default_rng(0)
    baseline = strategy_for(rule, world)
    met = sampler.run_task([world], Task(Contender.of(rule), range(2), 10**6, True)).decisions
    splitter = trees.Splitter(met, {})
    tree = splitter.regress(dice.random(len(met)), np.ones(len(met)), 12)
    tree = {"feature": "baseline", "is": True, "then": 0.8, "else": trees.planning(tree)}
    follower = Follower(to_table(tree, met, {}), world.features, baseline)

    compiled = world.run_compiled(follower, SEEDS)
    plain = [bp.Agent(world, fresh(follower), seed=seed).run() for seed in SEEDS]
    for name, values in compiled.items():
        np.testing.assert_allclose(values, [row[name] for row in plain], rtol=1e-12)

    explorer = Explorer(tree, world.features, baseline)
    ours = world.explore_compiled(explorer, SEEDS, 10**6, True)
    np.testing.assert_equal(tuple(ours), tuple(explore(world, explorer, SEEDS, 10**6, True)))
    np.testing.assert_equal(world.explore_compiled(explorer, SEEDS, 10**6, False)[:4], ours[:4])
    assert world.explore_compiled(explorer, SEEDS, 10, True) is None


def test_in_a_wild_world_the_table_wins_by_a_tenth_and_may_wait():
    settings = {"dynamism": 80, "planning_cost": 4}
    learned = bp.learn("tileworld", decisions=200_000, jobs=2, **settings)
    world = bp.Tileworld(**settings)

    def score(agent):
        return run_trials(world, strategy_for(agent, world), range(3000))["effectiveness"].mean()

    rules = ["bold", "cautious", "every:6", "target-gone", "nearer-hole", "any-hole", "dds"]
    assert score(learned.policy) > 1.1 * max(map(score, rules))
    no_plan = {"has_plan": False, "goal_distance": np.inf, "goal_age": np.inf}
    assert not learned.policy.reconsider(**no_plan, other_distance=15, other_age=500)
    assert learned.policy.reconsider(**no_plan, other_distance=2, other_age=50)
