"""A POMDP whose states are split into blocks, such that every reachable belief lies in one.

Where part of the state is in effect observed (a robot's own position, the steps left), a block
is far smaller than the model, and beliefs and vectors are stored and compared within it alone.
Block 0 holds the states of the start, and may overlap the others, which are disjoint.

A *move* is a block and an action, numbered `block * actions + action`. It *lands* on some states,
and has one *branch* for each observation that it can give. A branch leads to one block, and its
*arrivals* are the states in which its observation can be made. A *place* is a state's position
within a block.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, record
from bdi_pomdp.solvers.pomdp.flat_model import StackedMatrices

BRANCH = record(
    first=np.uint32, last=np.uint32, block=np.int32, action=np.int32, observation=np.int32
)
ARRIVAL = record(state=np.uint32, place=np.uint32, chance=np.float64)


class BlockModel(NamedTuple):
    """A POMDP by blocks. `x_first[i]` and `x_first[i + 1]` delimit the x of block or move i.

    `start` holds the start belief by place in block 0. The other first fields are `FlatPOMDP`'s.
    """

    transitions: StackedMatrices
    rewards: Floats
    discount: float
    effective_horizon: float
    observation_count: int
    start: Floats
    state_first: Array
    states: Array
    landing_first: Array
    landings: Array
    branch_first: Array
    branches: Array
    arrivals: Array


def block_sizes(model: BlockModel) -> Array:
    """The number of states in each block."""
    return np.diff(model.state_first)


def block_states(model: BlockModel, block: int) -> Array:
    """The states of one block."""
    return model.states[model.state_first[block] : model.state_first[block + 1]]


def most_branches(model: BlockModel) -> int:
    """The greatest number of branches of any move, and at least 1."""
    return max(1, int(np.diff(model.branch_first).max()))
