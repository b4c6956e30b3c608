"""Tileworld as a Gymnasium environment, for your own learner. Needs the extra `gymnasium`."""

import math

import bdi_pomdp as bp

environment = bp.as_gymnasium("tileworld", dynamism=20, planning_cost=2)
observation, info = environment.reset(seed=0)
terminated = truncated = False
while not (terminated or truncated):
    goal_is_gone = info["features"]["goal_age"] == math.inf
    observation, reward, terminated, truncated, info = environment.step(int(goal_is_gone))
print(environment.observation_space, info["measures"])
