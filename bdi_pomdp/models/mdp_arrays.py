"""Read an MDP's arrays, dense or sparse, into one listing of state-action pairs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.names import NameList, Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import MAX_ENTRIES, Mask

Matrix: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
Matrices: TypeAlias = Matrix | Iterable[Matrix]

_LAYOUT = "[action][state][next state]"


@dataclass
class PairList:
    """Pairs as the user gave them, sorted by state and action, with only their shapes checked.

    Pair p moves by row `source[p]` of `matrix`. A column past the last state means the end.
    """

    states: Names
    actions: Names
    state: Choices
    action: Choices
    source: Choices
    matrix: sparse.csr_array
    reward: Values
    duration: Values | None = None
    available: Mask | None = None

    def describe(self, pair: SupportsIndex) -> str:
        state, action = self.states[self.state[pair]], self.actions[self.action[pair]]
        return f"state {state!r}, action {action!r}"

    def select(self, pairs: Choices) -> "PairList":
        fields = vars(self).values()
        return PairList(*(each[pairs] if isinstance(each, np.ndarray) else each for each in fields))


def list_tables(
    transitions: Matrices,
    rewards: Matrix | None,
    transition_rewards: Matrices | None,
    names: tuple[NameList, NameList],
    durations: Matrix | None = None,
    available: Matrix | None = None,
) -> PairList:
    """From one matrix for each action, and tables of [state][action]."""
    matrices = per_action("transitions", transitions)
    size, count = matrices[0].shape[0], len(matrices)
    for number, matrix in enumerate(matrices):
        if matrix.shape != (size, size) or not size:
            swapped = matrix.shape[1] == count
            raise InputError(
                f"transitions must be {_LAYOUT}, a square matrix of one size for each action, but "
                f"that of action {number} has shape {matrix.shape}"
                + ("; for [state][action][next state], pass swapaxes(0, 1)" if swapped else "")
            )
    _require_size(sum(matrix.nnz for matrix in matrices), size * count)
    matrices = [canonical(matrix) for matrix in matrices]
    _require_rewards(rewards, transition_rewards)
    reward = _table("rewards", 0.0 if rewards is None else rewards, size, count)
    if transition_rewards is not None:
        earned = per_action("transition_rewards", transition_rewards, shared_by=count)
        if len(earned) != count:
            raise InputError(
                f"transition_rewards must be {_LAYOUT} with {count} actions, not {len(earned)}"
            )
        reward += np.stack(list(map(_expected_reward, matrices, earned)), axis=1).ravel()
    state = np.repeat(np.arange(size, dtype=np.int32), count)
    action = np.tile(np.arange(count, dtype=np.int32), size)
    axes = Names("state", size, names[0]), Names("action", count, names[1])
    stacked = sparse.vstack(matrices, format="csr")
    duration = None if durations is None else _table("durations", durations, size, count)
    offered = None if available is None else _table("available", available, size, count) != 0
    return PairList(*axes, state, action, action * size + state, stacked, reward, duration, offered)


def list_pairs(
    pairs: tuple[ArrayLike, ArrayLike],
    transitions: Matrix,
    rewards: ArrayLike | None,
    transition_rewards: Matrix | None,
    names: tuple[NameList, NameList],
    durations: ArrayLike | None,
) -> PairList:
    """From one row, and one entry of each vector, for each pair."""
    (states, actions), (state_names, action_names) = pairs, names
    matrix = canonical(as_matrix("transitions", transitions))
    count, size = matrix.shape
    if not count or not size:
        raise InputError(f"transitions must be [pair][next state], not of shape {matrix.shape}")
    _require_size(matrix.nnz, max(count, size))
    state, action = _positions("states", states, count), _positions("actions", actions, count)
    if state.max() >= size:
        raise InputError(
            f"states holds {state.max()}, but transitions has columns for states 0 to {size - 1}"
        )
    _require_rewards(rewards, transition_rewards)
    reward = _vector("rewards", 0.0 if rewards is None else rewards, count)
    if transition_rewards is not None:
        reward = reward + _expected_reward(
            matrix, as_matrix("transition_rewards", transition_rewards)
        )
    action_count = int(action.max()) + 1
    if action_names is not None:
        action_names = list(action_names)
        action_count = max(action_count, len(action_names))
    key = state.astype(np.int64) * action_count + action
    order = np.argsort(key, kind="stable")
    axes = Names("state", size, state_names), Names("action", action_count, action_names)
    duration = None if durations is None else _vector("durations", durations, count)
    listing = PairList(*axes, state, action, np.arange(count), matrix, reward, duration)
    listing = listing.select(order)
    if len(repeats := np.flatnonzero(np.diff(key[order]) == 0)):
        pair = repeats[0]
        raise InputError(
            f"{listing.describe(pair)} is given twice, as pairs {order[pair]} and "
            f"{order[pair + 1]}; list each pair once"
        )
    return listing


def numbers(name: str, given: Any) -> Values:
    """An array of real numbers, which may be the caller's own memory."""
    try:
        array = np.asarray(given.toarray() if sparse.issparse(given) else given)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
        found = f"values of type {array.dtype}"
    except (TypeError, ValueError, OverflowError):
        found = "rows of unequal length, or something other than numbers"
    raise InputError(f"{name} must be a rectangular array of real numbers, but holds {found}")


def _require_size(entries: int, pairs: int) -> None:
    if entries + pairs > MAX_ENTRIES:
        raise InputError(
            f"the model has {entries + pairs:,} transitions and pairs, and the limit is "
            f"{MAX_ENTRIES:,}; use fewer states"
        )
    require_memory(24 * entries + 80 * pairs, "this model", "use fewer states or actions")


def _require_rewards(rewards: Any, transition_rewards: Any) -> None:
    if rewards is None and transition_rewards is None:
        raise InputError("the model has no rewards; give rewards or transition_rewards")


def per_action(name: str, given: Any, layout: str = _LAYOUT, shared_by: int = 0) -> list[Any]:
    """A sparse matrix for each action. With `shared_by`, one matrix may serve that many."""
    if isinstance(given, Mapping):
        raise InputError(f"{name} must be {layout}; for env.P, use MDP.from_gymnasium")
    if sparse.issparse(given) and given.ndim == 3:
        stacked, height = given.reshape(-1, given.shape[2]).tocsr(), given.shape[1]
        given = [stacked[first : first + height] for first in range(0, stacked.shape[0], height)]
    if not sparse.issparse(given):
        try:
            given = list(given)
            is_stack = sparse.issparse(given[0]) or np.ndim(given[0][0]) > 0
        except (TypeError, IndexError, KeyError, ValueError):
            raise InputError(f"{name} must be {layout}, a list of matrices") from None
        if is_stack:
            return [as_matrix(f"{name}[{action}]", each) for action, each in enumerate(given)]
    if not shared_by:
        raise InputError(
            f"{name} must be {layout}, but is one matrix; put it in a list if there is one "
            "action, or use MDP.from_pairs if its rows are state-action pairs"
        )
    return [as_matrix(name, given)] * shared_by


def as_matrix(name: str, given: Any) -> sparse.csr_array:
    if not sparse.issparse(given):
        given = numbers(name, given)
    if given.ndim != 2 or given.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a matrix of real numbers, not {given.dtype} of shape {given.shape}"
        )
    try:
        # scipy trusts a compressed matrix's indices, and so do the kernels.
        if hasattr(given, "check_format"):
            given = type(given)(given)
            given.check_format(full_check=True)
        return sparse.csr_array(given, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{name} is not a well-formed sparse matrix: {error}") from None


def canonical(matrix: sparse.csr_array) -> sparse.csr_array:
    """With sorted, distinct and nonzero entries. The caller's arrays are left alone."""
    arrays = matrix.data, matrix.indices, matrix.indptr
    plain = all(array.flags.c_contiguous for array in arrays)
    if not (plain and matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix


def _expected_reward(matrix: sparse.csr_array, earned: sparse.csr_array) -> Values:
    """Each row's mean reward. What is listed for an impossible transition does not count."""
    if earned.shape != matrix.shape:
        raise InputError(
            f"transition_rewards must match transitions, but has a matrix of shape {earned.shape} "
            f"for one of shape {matrix.shape}"
        )
    if not matrix.nnz:
        return np.zeros(matrix.shape[0])
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    # A row that is not a distribution is refused later, by name.
    with np.errstate(all="ignore"):
        weights = matrix.data / np.bincount(rows, matrix.data)[rows]
        shares = weights * earned[rows, matrix.indices]
    return np.bincount(rows, shares, matrix.shape[0]).astype(np.float64)


def _table(name: str, given: Matrix, size: int, count: int) -> Values:
    """A new flat [state][action] table, from that or from [state] or one number."""
    table = numbers(name, given)
    if table.shape not in ((), (size,), (size, count)):
        hint = "; it looks like [action][state], so transpose it" * (table.shape == (count, size))
        if table.ndim == 3 and name == "rewards":
            hint = "; pass rewards per transition as transition_rewards="
        raise InputError(
            f"{name} must be [state][action], of shape {(size, count)}, or [state], but has shape "
            f"{table.shape}{hint}"
        )
    return np.broadcast_to(table[:, None] if table.ndim == 1 else table, (size, count)).flatten()


def _vector(name: str, given: Matrix, count: int) -> Values:
    vector = numbers(name, given)
    if vector.shape not in ((), (count,)):
        raise InputError(
            f"{name} must have one entry for each of the {count} rows of transitions, but has "
            f"shape {vector.shape}"
        )
    return np.broadcast_to(vector, count)


def _positions(name: str, given: Matrix, count: int) -> Choices:
    vector = _vector(name, given, count)
    valid = (vector >= 0) & (vector < MAX_ENTRIES) & (vector == np.floor(vector))
    if not valid.all():
        raise InputError(f"{name} must hold whole numbers from 0, not {vector[~valid][0]:g}")
    return vector.astype(np.int32)
