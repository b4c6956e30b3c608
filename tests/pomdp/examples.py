"""Small POMDPs that several test files share."""

import numpy as np
import pytest

import bdi_pomdp as bp

TIGER = 19.371368374395
unconverged = pytest.mark.filterwarnings("ignore::bdi_pomdp.common.errors.ConvergenceWarning")


def tiger(discount=0.95, costs=False):
    reset, hear = np.full((2, 2), 0.5), [[0.85, 0.15], [0.15, 0.85]]
    rewards = np.array([[-1, -100, 10], [-1, 10, -100]]) * (-1 if costs else 1)
    return bp.POMDP(
        [np.eye(2), reset, reset],
        [hear, reset, reset],
        rewards,
        discount=discount,
        costs=costs,
        action_names=["listen", "open-left", "open-right"],
        observation_names=["left", "right"],
    )


def random_model(seed, states=5, discount=0.7, density=0.3):
    random = np.random.default_rng(seed)

    def rows(*shape):
        weights = random.random(shape)
        weights *= (random.random(shape) < density) | (weights == weights.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    return bp.POMDP(
        rows(3, states, states),
        rows(3, states, 3),
        random.normal(size=(states, 3)),
        discount=discount,
        start=rows(states),
    )
