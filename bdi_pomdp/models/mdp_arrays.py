"""Read an MDP that is given as a matrix for each action, or as one row for each pair."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.models.arrays import (
    FloatMatrix,
    Matrices,
    Matrix,
    as_matrix,
    canonical,
    count_entries,
    numbers,
)
from bdi_pomdp.models.matching import by_name, is_frame, is_series, own_labels
from bdi_pomdp.models.names import NameList, Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pair_list import PairList, Remedies, require_size, row_means
from bdi_pomdp.models.pairs import MAX_ENTRIES, Mask
from bdi_pomdp.models.per_action import Labels, MatrixList, NestedDict, OneMatrix, per_action

_LAYOUT = "[action][state][next state]"
_PER_TRANSITION = "pass rewards per transition as transition_rewards="


def list_tables(
    transitions: Matrices,
    rewards: Matrix | None,
    transition_rewards: Matrices | None,
    names: tuple[NameList, NameList],
    durations: Matrix | None = None,
    available: Matrix | None = None,
) -> PairList:
    """From one matrix for each action, and tables of [state][action]."""
    given = per_action("transitions", transitions, _LAYOUT)
    axes = states, actions = _axes(given, names, [rewards, durations, available])
    size, count = len(states), len(actions)
    require_size(0, size * count)
    matrices = given.matrices(actions, states, states)
    require_size(sum(map(count_entries, matrices)), size * count)
    state = np.repeat(np.arange(size, dtype=np.int32), count)
    action = np.tile(np.arange(count, dtype=np.int32), size)
    reward = None if rewards is None else state_action_table("rewards", rewards, *axes, 0.0)
    listing = PairList(*axes, state, action, state, matrices, reward, reward)
    if transition_rewards is not None:
        earned = _transition_rewards(transition_rewards, *axes)
        means, varied = zip(*map(_expected_reward, matrices, earned), strict=True)
        listing.reward = np.stack(means, axis=1).ravel() + (0.0 if reward is None else reward)
        listing.averaged = any(varied)
    if durations is not None:
        listing.duration = state_action_table("durations", durations, *axes, 1.0)
    if available is not None:
        listing.available = available_table(available, *axes)
    if isinstance(given, NestedDict):
        listing.ended = np.array([states.number(each) for each in given.idle], int)
        listing.remedies = Remedies("map it to an empty dict", "leave the action out")
        return listing.select(np.flatnonzero(given.listed(*axes)))
    return listing


def list_pairs(
    pairs: tuple[ArrayLike, ArrayLike],
    transitions: Matrix,
    rewards: ArrayLike | None,
    transition_rewards: Matrix | None,
    names: tuple[NameList, NameList],
    durations: ArrayLike | None,
) -> PairList:
    """From one row, and one entry of each vector, for each pair."""
    state_of, action_of, transitions, rewards, transition_rewards, durations = _same_rows(
        *pairs, transitions, rewards, transition_rewards, durations
    )
    matrix = transitions if is_frame(transitions) else as_matrix("transitions", transitions)
    count, size = matrix.shape
    if not count or not size:
        raise InputError(f"transitions must be [pair][next state], not of shape {matrix.shape}")
    labels = own_labels(matrix.columns) if is_frame(matrix) else None
    states = axis_names("state", size, names[0], labels, adopt=_are_names(state_of))
    matrix = _by_next_state("transitions", matrix, states)
    require_size(count_entries(matrix), max(count, size))
    state = _positions("states", state_of, count, states)
    if state.max() >= size:
        raise InputError(
            f"states holds {state.max()}, but transitions has columns for states 0 to {size - 1}"
        )
    actions = None
    if (listed := names[1]) is not None or _are_names(action_of):
        listed = list(dict.fromkeys(action_of) if listed is None else listed)
        actions = Names("action", len(listed), listed)
    action = _positions("actions", action_of, count, actions)
    if actions is None or action.max() >= len(actions):
        actions = Names("action", int(action.max()) + 1, listed)
    reward = None if rewards is None else pair_vector("rewards", rewards, count)
    source = np.arange(count, dtype=np.int32)
    listing = PairList(states, actions, state, action, source, [matrix], reward, reward)
    listing.remedies = Remedies(drop_action="leave the pair out")
    if transition_rewards is not None:
        earned = _by_next_state("transition_rewards", transition_rewards, states)
        means, listing.averaged = _expected_reward(matrix, earned)
        listing.reward = means if reward is None else means + reward
    if durations is not None:
        listing.duration = pair_vector("durations", durations, count)
    return _sorted(listing)


def state_action_table(
    name: str, given: Matrix, states: Names, actions: Names, default: float
) -> Values:
    """A new flat [state][action] table, from that or from [state] or one number.

    `default` stands for what a dict leaves out.
    """
    size, count = shape = len(states), len(actions)
    if name == "rewards" and _is_per_transition(given, shape):
        raise InputError(f"rewards must be [state][action], or [state]; {_PER_TRANSITION}")
    missing = default if isinstance(given, Mapping) else None
    table = numbers(name, by_name(name, given, states, actions, missing=missing))
    if table.shape == (size, 1) and count > 1:
        table = table[:, 0] if is_frame(given) else table
    if table.shape not in ((), (size,), shape):
        hint = "; it looks like [action][state], so transpose it" * (table.shape == (count, size))
        raise InputError(
            f"{name} must be [state][action], of shape {shape}, or [state], but has shape "
            f"{table.shape}{hint}"
        )
    return np.broadcast_to(table[:, None] if table.ndim == 1 else table, shape).flatten()


def available_table(given: Matrix, states: Names, actions: Names) -> Mask:
    """A flat [state][action] mask, from one or from a dict of each state's actions."""
    if isinstance(given, Mapping):
        given = {key: _as_flags(each, actions) for key, each in given.items()}
    return as_flags(state_action_table("available", given, states, actions, 1.0))


def as_flags(flags: Values) -> Mask:
    if np.isnan(flags).any():
        raise InputError("available holds NaN; give True or False for each state and action")
    if (odd := (flags != 0) & (flags != 1)).any():
        cause = f"available is a mask, so its {flags[odd.argmax()]:g} was read as True"
        remedy = "to list each state's actions, give a dict {state: [actions]}"
        warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)
    return flags != 0


def pair_vector(name: str, given: Matrix, count: int) -> Values:
    """A new vector with an entry for each of the pairs that were listed."""
    is_matrix = sparse.issparse(given) and min(given.shape) > 1  # type: ignore[union-attr]
    shape = given.shape if is_matrix else (vector := numbers(name, given)).shape  # type: ignore[union-attr]
    if shape not in ((), (count,)):
        hint = f"; {_PER_TRANSITION}" * (
            name == "rewards" and len(shape) == 2 and shape[0] == count
        )
        raise InputError(
            f"{name} must have one entry for each of the {count} rows of transitions, but has "
            f"shape {shape}{hint}"
        )
    return np.broadcast_to(vector, count).copy()


def _axes(
    given: MatrixList | NestedDict, names: tuple[NameList, NameList], tables: Sequence[object]
) -> tuple[Names, Names]:
    """The states and actions: as named, or else as the transitions or a table label them."""
    if not given.shapes:
        raise InputError("no state has an action; give at least one state some outcomes")
    size, count = given.shapes[0][0], len(given.shapes)
    for number, shape in enumerate(given.shapes):
        if shape != (size, size) or not size:
            raise InputError(
                f"transitions must be {_LAYOUT}, a square matrix of one size for each action, but "
                f"that of action {number} has shape {shape}"
                + "; for [state][action][next state], pass swapaxes(0, 1)"
                * (shape[1] == count)
            )
    states, actions = given.rows or given.columns, given.actions
    adopt = bool(states or actions)
    if names[0] is not None:
        states = list(Names("state", size, names[0]))
    for table in tables:
        rows, columns = _labels(table)
        if states and (set(columns or ()) == set(states) != set(rows or ())):
            rows, columns = columns, rows
        states = states or (rows if rows and len(rows) == size else None)
        actions = actions or (columns if columns and len(columns) == count else None)
    named = states if names[0] is not None else None
    return axis_names("state", size, named, states, adopt), axis_names(
        "action", count, names[1], actions, adopt
    )


def _labels(table: object) -> tuple[Labels, Labels]:
    """The labels of a [state][action] table's rows and columns."""
    if is_frame(table):
        return own_labels(table.index), own_labels(table.columns)
    if is_series(table) and table.index.nlevels == 2:
        return own_labels(table.index.unique(0)), own_labels(table.index.unique(1))
    if isinstance(table, Mapping) and all(isinstance(each, Mapping) for each in table.values()):
        inner = dict.fromkeys(key for each in table.values() for key in each)
        return (list(table) if _are_names(table) else None), list(inner) if _are_names(
            inner
        ) else None
    return own_labels(table.index) if is_series(table) else None, None


def axis_names(kind: str, count: int, given: NameList, labels: Labels, adopt: bool) -> Names:
    """Labels name the model only with `adopt`. Otherwise it stays numbered, and answers to both."""
    if given is not None or labels is None:
        return Names(kind, count, given)
    if adopt:
        return Names(kind, count, labels)
    return Names.numbered(kind, labels) if _are_names(labels) else Names(kind, count)


def _are_names(given: Any) -> bool:
    """Whether these are names such as strings or tuples, where numbers might have stood."""
    if not isinstance(given, Iterable) or getattr(given, "dtype", np.dtype(object)).kind in "biuf":
        return False
    return isinstance(next(iter(given), None), str | tuple)


def _as_flags(given: object, actions: Names) -> object:
    """A state's actions as flags, if they are listed by name."""
    if isinstance(given, Mapping) or is_series(given) or not isinstance(given, Iterable):
        return given
    listed = [given] if isinstance(given, str) else list(given)
    if len(listed) == len(actions) and all(isinstance(each, bool | np.bool_) for each in listed):
        return listed
    return np.isin(np.arange(len(actions)), [actions.number(each) for each in listed])


def _is_per_transition(given: Any, shape: tuple[int, int]) -> bool:
    """Whether rewards have a matrix for each action, or are one [state][next state] matrix."""
    if isinstance(given, Mapping):
        inner = [each for each in given.values() if isinstance(each, Mapping)]
        deep = any(isinstance(cell, Mapping) for each in inner for cell in each.values())
        return deep or any(len(getattr(each, "shape", ())) == 2 for each in given.values())
    if isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object):
        first = next(iter(given), None) if np.iterable(given) else None
        if sparse.issparse(first) or is_frame(first):
            return min(first.shape) > 1  # type: ignore[union-attr]
    found = given.shape if hasattr(given, "shape") else numbers("rewards", given).shape
    return len(found) == 3 or (found == (shape[0], shape[0]) != shape)


def _transition_rewards(given: Any, states: Names, actions: Names) -> list[FloatMatrix]:
    name = "transition_rewards"
    try:
        matrices = per_action(name, given, _LAYOUT, (states, actions))
    except OneMatrix:
        missing = 0.0 if isinstance(given, Mapping) else None
        return [as_matrix(name, by_name(name, given, states, states, missing=missing))] * len(
            actions
        )
    if isinstance(matrices, MatrixList) and len(matrices.shapes) != len(actions):
        raise InputError(
            f"{name} must be {_LAYOUT} with {len(actions)} actions, not {len(matrices.shapes)}"
        )
    return matrices.matrices(actions, states, states)


def _expected_reward(given: FloatMatrix, earned: FloatMatrix) -> tuple[Values, bool]:
    """As `row_means`. What is listed for an impossible transition does not count."""
    if earned.shape != given.shape:
        raise InputError(
            f"transition_rewards must match transitions, but has a matrix of shape {earned.shape} "
            f"for one of shape {given.shape}"
        )
    matrix = canonical("transitions", given)
    if sparse.issparse(earned):
        earned = canonical("transition_rewards", earned)
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    values = earned[rows, matrix.indices] if matrix.nnz else matrix.data
    return row_means(rows, matrix.data, values, matrix.shape[0])


def _same_rows(*columns: Any) -> list[Any]:
    """Put pandas objects that have the same row labels in one order, that of the first."""
    aligned, first = [], None
    for each in columns:
        if (is_frame(each) or is_series(each)) and each.index.is_unique:
            first = each.index if first is None else first
            if (
                len(first) == len(each)
                and not first.equals(each.index)
                and each.index.isin(first).all()
            ):
                each = each.reindex(first)
        aligned.append(each)
    return aligned


def _by_next_state(name: str, given: Any, states: Names) -> FloatMatrix:
    if is_frame(given):
        given = by_name(name, given.reset_index(drop=True), Names("pair", len(given)), states)
    return as_matrix(name, given)


def _positions(name: str, given: Any, count: int, names: Names | None) -> Choices:
    if names is not None and _are_names(given):
        given = [names.number(each) for each in given]
    whole = isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.shape == (count,)
    vector = given if whole else pair_vector(name, given, count)
    if not (vector.min() >= 0 and vector.max() < MAX_ENTRIES and (whole or not (vector % 1).any())):
        valid = (vector >= 0) & (vector < MAX_ENTRIES) & (vector == np.floor(vector))
        raise InputError(f"{name} must hold whole numbers from 0, not {vector[~valid][0]:g}")
    return vector.astype(np.int32)


def _sorted(listing: PairList) -> PairList:
    state, action = listing.state, listing.action
    if ((state[1:] > state[:-1]) | ((state[1:] == state[:-1]) & (action[1:] > action[:-1]))).all():
        return listing
    key = state.astype(np.int64) * len(listing.actions) + action
    order = np.argsort(key, kind="stable")
    if len(repeats := np.flatnonzero(np.diff(key[order]) == 0)):
        first, second = order[repeats[0] : repeats[0] + 2]
        raise InputError(
            f"{listing.describe(first)} is given twice, as pairs {first} and {second}; "
            "list each pair once"
        )
    return listing.select(order)
