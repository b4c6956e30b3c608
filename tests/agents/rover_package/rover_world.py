"""Another package's world, with a meta-level model of its own. It uses only public names."""

import random

import numpy as np

import bdi_pomdp as bp

LOST = 4


class Drift(bp.MetaModel):
    name, features, reads = "drift", ("drift",), ("slip", "planning_cost")

    def build(self, world, discount, threads):
        drifts, cost = np.arange(LOST + 1), world.planning_cost
        stays = np.eye(LOST + 1)
        rolls = (1 - world.slip) * stays + world.slip * stays[np.minimum(drifts + 1, LOST)]
        return bp.MDP(
            [rolls, rolls[drifts * 0]],
            [[1 - drift / LOST, discount**cost] for drift in drifts],
            discount,
            durations=[[1, 1 + cost]] * len(drifts),
            action_names=["act", "deliberate"],
        )

    def explain(self, policy):
        first = next(drift for drift in range(LOST + 1) if policy.reconsider(drift=drift))
        return f"The rover takes a new bearing at a drift of {first}."


class Bearing(bp.Planner):
    def __init__(self, planning_cost):
        self.planning_cost = planning_cost

    def options(self, beliefs, intention):
        return ["north"]

    def plan(self, beliefs, goal):
        return ["aim"] + ["roll"] * 200


class Rover:
    """It earns less the further it has drifted, until it stops to take a new bearing."""

    meta_models = (Drift(),)

    def __init__(self, slip=0.2, planning_cost=2, agents=1, seed=0):
        self.slip, self.planning_cost, self.agents, self.terrain = slip, planning_cost, agents, seed

    done = property(lambda self: self.time >= 100)

    def reset(self, seed):
        self.dice = random.Random(f"{self.terrain} {seed}")
        self.time = self.reward = self.drift = 0

    def look(self):
        return self.drift

    def act(self, action):
        self.drift *= action != "aim"
        self.reward += 1 - self.drift / LOST
        self.drift = min(self.drift + (self.dice.random() < self.slip), LOST)
        self.time += 1

    def wait(self, duration):
        self.time += duration

    def planner(self):
        return Bearing(self.planning_cost)

    def features(self, beliefs, intention):
        return {"drift": beliefs}

    def measures(self):
        return {"crew": self.agents, "terrain": self.terrain}
