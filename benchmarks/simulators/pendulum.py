"""Gymnasium's Pendulum in gusts, under open-loop plans from the cross-entropy method.

The planner knows the pendulum's equations, and not the gusts. Each call to it has a price.
"""

import math
from typing import NamedTuple

import gymnasium
import numba
import numpy as np

import bdi_pomdp as bp

PRICE = 1.0
GUST_CHANCE, GUST, BREEZE = 0.05, 0.5, 0.02  # the last two are deviations in rad/s
HORIZON, SAMPLES, ELITE, ROUNDS = 20, 48, 6, 3
MAX_TORQUE, MAX_SPEED, STEP = 2.0, 8.0, 0.05


class Gusts(gymnasium.Wrapper):
    """Pushes the pendulum before each step. The pushes depend on the seed alone."""

    def step(self, action):
        dice = self.np_random
        deviation = GUST if dice.random() < GUST_CHANCE else BREEZE
        self.unwrapped.state[1] += deviation * dice.standard_normal()
        return self.env.step(action)


class Trajectory(NamedTuple):
    torques: np.ndarray
    states: np.ndarray  # the angle and speed expected after each number of moves


@numba.njit(cache=True)
def wrapped(angle):
    return (angle + math.pi) % math.tau - math.pi


@numba.njit(cache=True)
def roll_out(torques, states):
    """Fill in the states that follow the first, and return Pendulum's cost for them."""
    angle, speed = states[0]
    cost = 0.0
    for move, torque in enumerate(torques):
        speed += (15 * math.sin(angle) + 3 * torque) * STEP
        speed = min(max(speed, -MAX_SPEED), MAX_SPEED)
        angle += speed * STEP
        cost += wrapped(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2
        states[move + 1, 0], states[move + 1, 1] = angle, speed
    return cost


@numba.njit(cache=True)
def cross_entropy(mean, states, noise):
    """The cheapest torques found, starting from `mean`. `states` becomes their trajectory."""
    spread, costs = np.full(HORIZON, 1.0), np.empty(SAMPLES)
    best = mean
    for draws in noise:
        samples = np.clip(mean + spread * draws, -MAX_TORQUE, MAX_TORQUE)
        samples[0], samples[1] = best, mean
        for sample in range(SAMPLES):
            costs[sample] = roll_out(samples[sample], states)
        elite = samples[np.argsort(costs)[:ELITE]]
        best, mean = elite[0], elite.sum(axis=0) / ELITE
        spread = np.sqrt(((elite - mean) ** 2).sum(axis=0) / ELITE)
    roll_out(best, states)
    return best


class SamplingPlanner(bp.Planner):
    planning_price = PRICE

    def __init__(self):
        self._dice = np.random.default_rng(0)

    def revise(self, beliefs, percept):
        cosine, sine, speed = percept.tolist()
        return math.atan2(sine, cosine), speed

    def options(self, beliefs, intention):
        """One trajectory. The search starts from what is left of the last."""
        mean, states = np.zeros(HORIZON), np.empty((HORIZON + 1, 2))
        if intention.plan:
            mean[: len(intention.plan)] = intention.goal.torques[intention.moves :]
        states[0] = beliefs
        # Torques that are held for two steps explore further than white noise does.
        noise = self._dice.standard_normal((ROUNDS, SAMPLES, HORIZON // 2)).repeat(2, axis=2)
        return [Trajectory(cross_entropy(mean, states, noise), states)]

    def plan(self, beliefs, goal):
        return goal.torques[:, None]


def features(beliefs, intention):
    angle, speed = beliefs
    drift = 0.0
    if intention.goal is not None:
        expected_angle, expected_speed = intention.goal.states[intention.moves].tolist()
        # A speed counts as the angle that it covers in a quarter of a second.
        drift = math.hypot(wrapped(angle - expected_angle), (speed - expected_speed) / 4)
    return {"drift": drift, "tilt": abs(angle), "speed": abs(speed), "moves": intention.moves}


def world():
    environment = Gusts(gymnasium.make("Pendulum-v1"))
    return bp.GymnasiumWorld(environment, SamplingPlanner(), features, idle=np.zeros(1, np.float32))
