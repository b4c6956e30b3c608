"""Take random steps in a factored model that has no matrices."""

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.models.factored.factors import Numbers
from bdi_pomdp.models.factored.network import Network


def take_steps(
    network: Network, states: Numbers, actions: Numbers, generator: np.random.Generator
) -> tuple[NDArray[np.float64], Numbers, Numbers]:
    """The mean rewards, and the codes of the next states and of the observations."""
    rewards, following, sights = np.zeros(len(states)), states.copy(), np.zeros_like(states)
    for action in np.unique(actions).tolist():
        rows = np.flatnonzero(actions == action)
        known = network.digits(network.before, states[rows])
        known |= network.digits(network.actions, action)
        rewards[rows] = network.mean_rewards(known, len(rows))
        step = network.outcomes([*network.transitions, *network.observations], known, len(rows))
        totals = np.cumsum(np.broadcast_to(step.chances, len(step.origins)))
        last = np.bincount(step.origins).cumsum() - 1
        drawn = np.searchsorted(totals, totals[last] - generator.random(len(rows)))
        following[rows] = network.next_codes(states[rows], step)[drawn]
        sights[rows] = np.broadcast_to(network.codes(network.seen, step.known), len(totals))[drawn]
    return rewards, following, sights
