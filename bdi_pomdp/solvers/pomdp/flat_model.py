"""A POMDP as the flat arrays that kernels read. A finite horizon is unrolled into the states."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pairs import MAX_ENTRIES
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats
from bdi_pomdp.solvers.pomdp.progress import STRIDE, POMDPClock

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


def flatten(model: POMDP, horizon: int | None, clock: POMDPClock) -> FlatPOMDP:
    """With a horizon, state `k * states + s` is s with k + 1 steps left; the last leads nowhere."""
    transitions, observations = model.transitions, model.observations
    rewards, start, discount = model.rewards.T, model.start, float(model.discount)
    entries = (horizon or 1) * sum(matrix.nnz for matrix in (*transitions, *observations))
    what = "this model" if horizon is None else f"a horizon of {horizon:,} steps"
    remedy = "use a smaller model" if horizon is None else "use a shorter horizon"
    if entries > MAX_ENTRIES:
        raise InputError(f"{what} has {entries:,} entries, over {MAX_ENTRIES:,}; {remedy}")
    require_memory(80 * entries, what, remedy)
    return FlatPOMDP(
        _stacked(transitions, horizon or 1, horizon is not None, clock),
        _stacked(observations, horizon or 1, False, clock),
        np.ascontiguousarray(np.tile(rewards, horizon or 1)),
        np.pad(start, (((horizon or 1) - 1) * len(start), 0)),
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


def _stacked(
    matrices: tuple[sparse.csr_array, ...], layers: int, count_down: bool, clock: POMDPClock
) -> StackedMatrices:
    """A copy of each matrix for each layer. To `count_down` is to lead to the layer before."""
    states, skipped = matrices[0].shape[0], int(count_down)
    size = (layers - skipped) * sum(matrix.nnz for matrix in matrices)
    # Unsigned indices spare every look-up the test for a negative one.
    first = np.zeros(len(matrices) * layers * states + 1, np.uint32)
    columns, chances, used = np.empty(size, np.uint32), np.empty(size), 0
    for matrix, ends in zip(matrices, first[1:].reshape(-1, layers, states), strict=True):
        ends[:skipped], step = used, 1 + STRIDE // 10 // matrix.nnz
        for layer in range(skipped, layers, step):
            copies = np.arange(min(step, layers - layer))[:, None]
            part = slice(used, used + len(copies) * matrix.nnz)
            ends[layer : layer + step] = used + copies * matrix.nnz + matrix.indptr[1:]
            shifts = ((layer - 1 + copies) * states * count_down).astype(np.uint32)
            np.add(matrix.indices, shifts, columns[part].reshape(len(copies), -1), casting="unsafe")
            chances[part].reshape(len(copies), -1)[:], used = matrix.data, part.stop
            clock.spend(part.stop - part.start)
    return StackedMatrices(first, columns, chances)
