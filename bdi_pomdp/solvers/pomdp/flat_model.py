"""A POMDP as the flat arrays that kernels read. A finite horizon is unrolled into the states."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pairs import MAX_ENTRIES
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats

# Alpha vectors are compared in single precision, which ends near 3e38.
MAX_VALUE = 1e30


class StackedMatrices(NamedTuple):
    """One sparse matrix for each action, stacked: a row is `action * states + state`."""

    first: Array
    columns: Array
    chances: Floats


class FlatPOMDP(NamedTuple):
    """`rewards` is [action][state]. `effective_horizon` is Σ γᵗ. `horizon` is 0 if none."""

    transitions: StackedMatrices
    observations: StackedMatrices
    rewards: Floats
    start: Floats
    observation_count: int
    discount: float
    effective_horizon: float
    horizon: int


def flatten(model: POMDP, horizon: int | None = None) -> FlatPOMDP:
    """With a horizon, state `k * states + s` is s with k + 1 steps left; the last leads nowhere."""
    transitions, observations = model.transitions, model.observations
    rewards, start, discount = model.rewards.T, model.start, float(model.discount)
    entries = (horizon or 1) * sum(matrix.nnz for matrix in (*transitions, *observations))
    what = "this model" if horizon is None else f"a horizon of {horizon:,} steps"
    remedy = "use a smaller model" if horizon is None else "use a shorter horizon"
    if entries > MAX_ENTRIES:
        raise InputError(f"{what} has {entries:,} entries, over {MAX_ENTRIES:,}; {remedy}")
    require_memory(80 * entries, what, remedy)
    if horizon is not None:
        countdown = sparse.eye_array(horizon, k=-1)
        transitions = tuple(sparse.kron(countdown, each, format="csr") for each in transitions)
        states = np.tile(np.arange(model.n_states), horizon)
        observations = tuple(each[states] for each in observations)
        rewards = np.tile(rewards, horizon)
        start = np.concatenate([np.zeros(len(states) - len(start)), start])
    return FlatPOMDP(
        _stacked(transitions),
        _stacked(observations),
        np.array(rewards, order="C"),
        np.array(start),
        model.n_observations,
        discount,
        discounted_steps(discount, horizon),
        horizon or 0,
    )


def discounted_steps(discount: float, horizon: int | None) -> float:
    """Σ γᵗ over the horizon."""
    if horizon is None:
        return 1 / (1 - discount)
    return float(horizon) if discount == 1 else (1 - discount**horizon) / (1 - discount)


def value_range(flat: FlatPOMDP) -> tuple[float, float]:
    """A floor and a ceiling for the value of any policy from any state."""
    least, most = min(flat.rewards.min(), 0.0), max(flat.rewards.max(), 0.0)
    return float(least * flat.effective_horizon), float(most * flat.effective_horizon)


def _stacked(matrices: tuple[sparse.csr_array, ...]) -> StackedMatrices:
    matrix = sparse.vstack(matrices, format="csr")
    matrix.eliminate_zeros()
    # Unsigned indices spare every look-up the test for a negative one.
    first, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    return StackedMatrices(first, columns, matrix.data)
