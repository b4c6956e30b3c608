"""Environments as people really have them: vectorised, wrapped, or with a planner inside."""

import math
import threading

import numpy as np
import pytest
from learn.small_worlds import Workshop

import bdi_pomdp as bp
from bdi_pomdp.interop import gymnasium_spaces

gymnasium = pytest.importorskip("gymnasium")


@pytest.fixture(autouse=True)
def short_survey(monkeypatch):
    monkeypatch.setattr(gymnasium_spaces, "_DECISIONS", 300)


class Uneven(Workshop):
    """Its durations, features and measures are of one type or another, as the seed says."""

    def reset(self, seed):
        super().reset(seed)
        self.odd = seed % 2

    def look(self):
        return *super().look(), self.odd

    def act(self, action):
        self.time += 0.5 if self.odd else 1

    def wait(self, duration):
        self.act(None)

    def features(self, beliefs, intention):
        return {"gap": [0, math.inf][beliefs[2]], "seen": [False, "far"][beliefs[2]]}

    def measures(self):
        return {"fuel": [1, 1.5][self.odd]}


def test_a_vector_environment_loses_nothing():
    vector = gymnasium.vector.SyncVectorEnv([lambda: bp.as_gymnasium(Uneven, length=3)] * 2)
    vector.reset(seed=[0, 1])
    info = vector.step([0, 0])[-1]
    assert info["duration"].tolist() == [1, 0.5]
    assert info["features"]["gap"].tolist() == [0, math.inf]
    assert info["features"]["seen"].tolist() == [False, "far"]

    vector = gymnasium.vector.SyncVectorEnv([lambda: bp.as_gymnasium(Uneven, length=0.5)] * 2)
    vector.reset(seed=[0, 1])
    assert vector.step([0, 0])[-1]["measures"]["fuel"].tolist() == [1, 1.5]


def test_environments_from_one_world_are_independent():
    def rewards(makers):
        vector = gymnasium.vector.SyncVectorEnv(makers)
        vector.reset(seed=[3, 4])
        return [vector.step([step % 3 == 0, step % 7 == 0])[1].tolist() for step in range(30)]

    world = Workshop()
    separate = rewards([lambda: bp.as_gymnasium(Workshop)] * 2)
    assert rewards([lambda: bp.as_gymnasium(world)] * 2) == separate


def test_a_world_that_cannot_be_copied_serves_one_environment():
    def locked():
        world = Workshop()
        world.lock = threading.Lock()
        return world

    first = bp.as_gymnasium(world := locked())
    assert first.world is world
    with pytest.raises(bp.InputError, match=r"cannot be copied.*a function that makes it"):
        bp.as_gymnasium(world)
    assert bp.as_gymnasium(locked).world is not world


class Pusher(bp.Planner):
    def options(self, beliefs, intention):
        return ["balance"]

    def plan(self, beliefs, goal):
        return [int(beliefs[2] + beliefs[3] > 0)] * 5


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gymnasium.make_vec("CartPole-v1", 2), "is a vector environment"),
        (lambda: gymnasium.make_vec("CartPole-v1", 1, "sync"), "is a vector environment"),
        (lambda: "no_such_module:Env-v0", "cannot make 'no_such_module:Env-v0'.*no_such_module"),
        (lambda: "a:b:Env-v0", "cannot make"),
        (lambda: "CartPole-v9", "cannot make"),
        (lambda: gymnasium.Env, "an environment, or its registered name"),
    ],
)
def test_what_is_no_single_environment_is_refused(make, words):
    with pytest.raises(bp.InputError, match=words):
        bp.GymnasiumWorld(make(), Pusher())


@pytest.mark.parametrize("name", ["NormalizeReward", "NormalizeObservation"])
def test_running_statistics_are_refused_until_they_are_frozen(name):
    wrapper = getattr(gymnasium.wrappers, name)(gymnasium.make("CartPole-v1"))
    environment = gymnasium.wrappers.TimeLimit(wrapper, 30)
    with pytest.raises(bp.InputError, match=f"{name} keeps.*update_running_mean to False"):
        bp.GymnasiumWorld(environment, Pusher())
    wrapper.update_running_mean = False
    bp.check_world(bp.GymnasiumWorld(environment, Pusher()))


def test_a_wrapper_with_state_of_its_own_is_named():
    class Curriculum(gymnasium.RewardWrapper):
        steps = 0

        def reward(self, reward):
            self.steps += 1
            return reward / self.steps

    class Cleared(Curriculum):
        def reset(self, **options):
            self.steps = 0
            return super().reset(**options)

    def world(wrapper):
        inner = wrapper(gymnasium.make("CartPole-v1"))
        return bp.GymnasiumWorld(gymnasium.wrappers.TimeLimit(inner, 30), Pusher())

    with pytest.raises(bp.InputError, match="wrapper Curriculum keeps state across resets"):
        bp.check_world(world(Curriculum))
    bp.check_world(world(Cleared))


class Navigator(gymnasium.Env):
    """Its plan goes stale now and then, which costs 1 a step. Action 0 re-plans, for 2."""

    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stale, self.taken = False, []
        return self.observe(), {}

    def step(self, action):
        self.taken.append(action)
        reward = -2 if action == 0 else -self.stale
        self.stale = (self.stale and action == 1) or self.np_random.random() < 0.1
        return self.observe(), reward, False, len(self.taken) == 50, {}

    def observe(self):
        return {"stale": np.array([self.stale], float), "pose": self.np_random.random(2)}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("bold", [1] * 7), ("cautious", [0] * 7), ("every:3", [1, 1, 1, 0, 1, 1, 0])],
)
def test_each_choice_is_one_step_of_a_replanning_environment(rule, expected):
    world = bp.GymnasiumWorld.replanning(Navigator(), replan=0, time_limit=7)
    assert bp.Agent(world, rule).run()["deliberations"] == expected.count(0)
    assert world.environment.taken == expected


def test_learning_in_a_replanning_environment():
    world = bp.GymnasiumWorld.replanning(Navigator(), replan=0)
    policy = bp.learn(world, decisions=10_000, jobs=1).policy
    for stale in (0.0, 1.0):
        state = {"has_plan": True, "moves": 2, "stale": stale, "pose_0": 0.5, "pose_1": 0.5}
        assert policy.reconsider(**{name: state[name] for name in policy.features}) == bool(stale)


def test_a_replanning_environment_is_checked():
    with pytest.raises(bp.InputError, match=r"should be Discrete\(2\).*Discrete\(4\)"):
        bp.GymnasiumWorld.replanning("FrozenLake-v1")
    with pytest.raises(bp.InputError, match="replan should be 0 or 1, not 2"):
        bp.GymnasiumWorld.replanning(Navigator(), replan=2)
    scanner = Navigator()
    scanner.observe = lambda: np.zeros((8, 8))
    with pytest.raises(bp.InputError, match=r"64 numbers.*give features"):
        bp.check_world(bp.GymnasiumWorld.replanning(scanner))
    bp.check_world(bp.GymnasiumWorld.replanning(scanner, lambda scan, _: {"near": scan.min()}))
