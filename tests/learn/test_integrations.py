import itertools
import warnings

import numpy as np
import pytest
from learn.small_worlds import Workshop

import bdi_pomdp as bp
from bdi_pomdp.agents.strategies import Bold, Every
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.features import Binned, Category
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table


@pytest.fixture
def gymnasium():
    return pytest.importorskip("gymnasium")


@pytest.mark.parametrize(
    ("world", "settings"),
    [("tileworld", {}), ("classic", {"ticks": 600}), ("city", {"ticks": 1500}), (Workshop, {})],
)
def test_every_world_is_an_environment_that_passes_the_check(gymnasium, world, settings):
    from gymnasium.utils.env_checker import check_env

    environment = bp.as_gymnasium(world, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(environment, skip_render_check=True)

    expected = bp.Agent(environment.world, Every(3), seed=7).run()
    total, length = environment.world.reward, environment.world.time
    _, info = environment.reset(seed=7)
    rewards = durations = 0
    done = False
    while not done:
        intention = environment._simulation.agents[0].intention
        action = int(Every(3).reconsider(None, intention))
        observation, reward, *ends, info = environment.step(action)
        assert observation in environment.observation_space
        rewards, durations, done = rewards + reward, durations + info["duration"], any(ends)
    assert info["measures"] == pytest.approx(expected, nan_ok=True)
    assert (rewards, durations) == pytest.approx((total, length))
    with pytest.raises(gymnasium.error.ResetNeeded):
        environment.step(0)


class Crossing(bp.Planner):
    planning_cost = 2

    def options(self, beliefs, intention):
        return [15]

    def plan(self, beliefs, goal):
        return [1, 1, 2, 1, 2, 2]


def test_an_environment_is_a_world(gymnasium):
    def lake(**options):
        environment = gymnasium.make("FrozenLake-v1", is_slippery=False)
        return bp.GymnasiumWorld(environment, Crossing(), **options)

    for world, reward in [(lake(time_cost=0.1), 0.8), (lake(idle=0), 1)]:
        bp.check_world(world)
        assert bp.Agent(world, Bold()).run()["effectiveness"] == pytest.approx(reward)
        assert (world.time, world.truncated) == (8, False)
    # The idle action steps the environment: down twice while thinking, and then into a hole.
    assert bp.Agent(lake(idle=lambda cell: 1), Bold()).run()["effectiveness"] == 0
    idler = bp.Agent(lake(), lambda beliefs, intention: False)
    idler.run()
    assert (idler.world.time, idler.world.truncated) == (100, True)
    with pytest.raises(bp.InputError, match="idle should be an action"):
        lake(idle=9)


def test_learning_in_a_wrapped_environment(gymnasium):
    class Pusher(bp.Planner):
        def options(self, beliefs, intention):
            return ["balance"]

        def plan(self, beliefs, goal):
            return [int(beliefs[2] + beliefs[3] > 0)] * 10

    def features(beliefs, intention):
        return {"lean": abs(beliefs[2] + beliefs[3])}

    environment = gymnasium.make("CartPole-v1", max_episode_steps=50)
    learned = bp.learn(bp.GymnasiumWorld(environment, Pusher(), features), decisions=8000, jobs=1)
    assert learned.scores["learned"].effectiveness == 50 > learned.scores["bold"].effectiveness


def run_agentspeak(table, program):
    agentspeak = pytest.importorskip("agentspeak")
    runtime = pytest.importorskip("agentspeak.runtime")

    actions, said = agentspeak.Actions(), []
    bp.add_reconsider(actions, table)
    actions.add_procedure(".say", (str,), said.append)
    environment = runtime.Environment()
    environment.build_agent(agentspeak.StringSource("test.asl", program), actions)
    environment.run()
    return said


def test_an_agentspeak_guard_gives_the_tables_answer():
    space = StateSpace(
        [Category("blocked", [False, True]), Category("Road", [None, "a", "B"]), Binned("d", [2.5])]
    )
    table = Table.from_choices(space, META_ACTIONS, np.random.default_rng(1).integers(2, size=12))
    states = list(itertools.product([False, True], [None, "a", "B"], [2, 2.5]))
    spelled = {False: "false", True: "true", None: "none", "a": "a", "B": '"B"'}
    goals = ";".join(f"!go({spelled[b]}, {spelled[road]}, {d})" for b, road, d in states)
    program = f"""
        !start. +!start <- {goals}.
        +!go(B, R, D) : .reconsider([blocked(B), ["Road", R], d(D)]) <- .say("deliberate").
        +!go(B, R, D) <- .say("act").
    """
    expected = [table.action(blocked=b, Road=road, d=d) for b, road, d in states]
    assert run_agentspeak(table, program) == expected
    assert set(expected) == set(META_ACTIONS)
    with pytest.raises(Exception, match=r"\.reconsider: no value for 'Road'"):
        run_agentspeak(table, '!go. +!go : .reconsider([blocked(true)]) <- .say("x").')
