"""A world whose features are its whole state, so that its optimal table is known exactly."""

import itertools
import random

import numpy as np

import bdi_pomdp as bp

# The chance that the plan wears one stage more on a step, and what a step earns at each stage.
WEAR = {"dry": 0.15, "wet": 0.5}
EARNINGS = {"dry": (1.0, 0.5, 0.0), "wet": (1.0, 0.9, 0.1)}
PLANNING_COST = {"dry": 1, "wet": 3}
WEATHER_CHANGE = 0.1
STATES = list(itertools.product(WEAR, range(3)))


class Mender(bp.Planner):
    def options(self, beliefs, intention):
        return ["work"]

    def plan(self, beliefs, goal):
        self.planning_cost = PLANNING_COST[beliefs[0]]
        return ["step"] * 200


class Workshop:
    """A plan wears out, and earns less. Deliberating renews it, at a cost that the weather sets."""

    def __init__(self, length=150, offset=0.0):
        self.length, self.offset = length, offset

    def reset(self, seed):
        self.dice = random.Random(seed)
        self.time, self.earned, self.weather, self.wear = 0, 0.0, "dry", 2

    @property
    def done(self):
        return self.time >= self.length

    @property
    def reward(self):
        return self.earned + self.offset * min(self.time, self.length)

    def look(self):
        return self.weather, self.wear

    def act(self, action):
        self.time += 1
        self.earned += EARNINGS[self.weather][self.wear]
        self.wear = min(self.wear + (self.dice.random() < WEAR[self.weather]), 2)
        if self.dice.random() < WEATHER_CHANGE:
            self.weather = "wet" if self.weather == "dry" else "dry"

    def wait(self, duration):
        self.time, self.wear = self.time + duration, 0

    def planner(self):
        return Mender()

    def features(self, beliefs, intention):
        return {"weather": beliefs[0], "wear": beliefs[1]}


def reward_rate(chances):
    """The exact reward per unit of time, when each state deliberates with its given chance."""
    moves, rewards, durations = np.zeros((6, 6)), np.zeros(6), np.zeros(6)
    for row, (weather, before) in enumerate(STATES):
        for deliberates, weight in enumerate([1 - chances[row], chances[row]]):
            wear = 0 if deliberates else before
            rewards[row] += weight * EARNINGS[weather][wear]
            durations[row] += weight * (1 + deliberates * PLANNING_COST[weather])
            for after, (worn, chance) in itertools.product(
                WEAR, [(wear, 1 - WEAR[weather]), (min(wear + 1, 2), WEAR[weather])]
            ):
                change = WEATHER_CHANGE if after != weather else 1 - WEATHER_CHANGE
                moves[row, STATES.index((after, worn))] += weight * chance * change
    shares = np.linalg.matrix_power(moves, 4096)[0]
    return shares @ rewards / (shares @ durations)


def optimal_table():
    """The best of all 64 tables."""
    return max(itertools.product([False, True], repeat=6), key=reward_rate)


def record(path, episodes, rule=lambda weather, wear: wear == 2, exploration=0.1, seed=0):
    """Log an agent that follows a rule in the workshop."""
    world = Workshop()
    with bp.Recorder(path, exploration=exploration, seed=seed) as recorder:
        for episode in range(episodes):
            world.reset(seed * 10**6 + episode)
            while not world.done:
                weather, wear = world.look()
                reward, time = world.reward, world.time
                if recorder.choose({"weather": weather, "wear": wear}, rule(weather, wear)):
                    world.wait(PLANNING_COST[weather])
                world.act("step")
                recorder.add(reward=world.reward - reward, duration=world.time - time)
            recorder.end_episode()
    return path
