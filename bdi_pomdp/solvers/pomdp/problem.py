"""A POMDP as the flat arrays that kernels read. A finite horizon is unrolled into the states."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pairs import MAX_ENTRIES
from bdi_pomdp.models.pomdp import POMDP

Floats = NDArray[np.float64]
Array = NDArray[Any]

# Candidates are compared in single precision, which ends near 3e38.
MAX_VALUE = 1e30

# These kernels allocate nothing, so they can do without counting references to their arrays.
outer_kernel = partial(kernel, _nrt=False, no_cfunc_wrapper=True)
inner_kernel = partial(outer_kernel, no_cpython_wrapper=True)

# Passing every whole number as this type keeps each kernel to one compiled signature.
signed: Any = np.int64


class Rows(NamedTuple):
    """One sparse matrix for each action, stacked: a row is `action * states + state`."""

    first: Array
    columns: Array
    chances: Floats


class Problem(NamedTuple):
    """`rewards` is [action][state]. `reach` is the discounted number of steps, Σ γᵗ.

    `horizon` is 0 if there is none.
    """

    transitions: Rows
    observations: Rows
    rewards: Floats
    start: Floats
    observation_count: int
    discount: float
    reach: float
    horizon: int


def flatten(model: POMDP, horizon: int | None = None) -> Problem:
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
    return Problem(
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


def value_range(problem: Problem) -> tuple[float, float]:
    """A floor and a ceiling for the value of any policy from any state."""
    least, most = min(problem.rewards.min(), 0.0), max(problem.rewards.max(), 0.0)
    return float(least * problem.reach), float(most * problem.reach)


def enlarged(array: Array, size: int, factor: int = 2) -> Array:
    """The array itself if it has `size` rows, else a zero-padded copy of `factor` times that."""
    if size <= len(array):
        return array
    larger = np.zeros((factor * int(size), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def record(**fields: Any) -> np.dtype[np.void]:
    """An aligned structured type, whose fields kernels read as attributes."""
    return np.dtype(list(fields.items()), align=True)


def ranges(first: Array, sizes: Array) -> Array:
    """The concatenation of `arange(first[i], first[i] + sizes[i])`."""
    return np.repeat(first - offsets(sizes)[:-1], sizes) + np.arange(sizes.sum())


def offsets(sizes: Array) -> Array:
    """Where each of these runs starts when they are laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _stacked(matrices: tuple[sparse.csr_array, ...]) -> Rows:
    matrix = sparse.vstack(matrices, format="csr")
    matrix.eliminate_zeros()
    # Unsigned indices spare every look-up the test for a negative one.
    return Rows(
        matrix.indptr.astype(np.uint32),
        matrix.indices.astype(np.uint32),
        matrix.data.astype(np.float64),
    )
