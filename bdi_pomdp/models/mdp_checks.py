"""Check what an MDP's numbers say, and name the state and action where they are wrong."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, SupportsIndex, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.models.arrays import numbers
from bdi_pomdp.models.matching import by_name, is_frame, is_series
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask

# Wide enough for float32, and for thirds written to five places.
SUM_TOLERANCE = 1.5e-5
# Totals of larger rewards, and their squares, could overflow.
LARGEST_REWARD = 1e100

States = Hashable | Iterable[Hashable]
Distribution = Hashable | Mapping[Hashable, float] | ArrayLike


def state_mask(name: str, given: States, states: Names) -> Mask:
    """From one state, a list of states, or flags: a mask, or a Series or dict by state."""
    mask = np.zeros(len(states), bool)
    if given is None:
        return mask
    if is_frame(given) and given.shape[1] == 1:
        given = given.iloc[:, 0]
    listed: Any = given if _are_several(given, states) else [given]
    if isinstance(listed, Mapping) and not _are_flags(list(listed.values())):
        cause = f"{name} takes only states, so the values in its dict are not used"
        warnings.warn(Note(cause, remedies=["give a list of the states"]), stacklevel=2)
        listed = list(listed)
    elif isinstance(listed, Mapping) or (is_series(listed) and _is_mask(listed, states)):
        listed = by_name(name, listed, states, missing=False).astype(bool)
    listed = listed if isinstance(listed, np.ndarray) and listed.ndim else list(listed)
    if _is_mask(listed, states):
        if (flags := np.asarray(listed, bool).ravel()).size != len(states):
            raise InputError(
                f"{name} has {flags.size} flags for {len(states)} states; give one for each "
                "state, or list the states"
            )
        return flags.copy()
    if len(listed) == len(states) and _are_flags(listed):
        cause = f"{name} was read as a list of states, and not as a mask"
        warnings.warn(Note(cause, remedies=["for a mask, give True and False"]), stacklevel=2)
    try:
        mask[[states.number(each) for each in listed]] = True
    except InputError as error:
        raise error.within(name) from None
    return mask


def _are_flags(values: Any) -> bool:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return bool(values.size and ((values == 0) | (values == 1)).all())
    kinds = int | float | np.number | np.bool_
    return len(values) > 0 and all(isinstance(each, kinds) and each in (0, 1) for each in values)


def _is_mask(values: Any, states: Names) -> bool:
    """Whether these are booleans, or 0s and 1s that make no sense as a list of states."""
    if not _are_flags(values):
        return False
    flags = np.asarray(list(values) if is_series(values) else values)
    if flags.dtype.kind == "b" or (is_series(values) and values.index.dtype.kind not in "iu"):
        return True
    if flags.size != len(states):
        return False
    numbered = not states.given or not isinstance(states[0], int | np.integer)
    named = all(each in (range(len(states)) if numbered else states) for each in np.unique(flags))
    return not (named and flags.dtype.kind in "iu" and len(np.unique(flags)) == flags.size)


def distribution(name: str, given: Distribution, states: Names) -> Values:
    """From a probability for each state, a dict or Series of them, or one state."""
    if _are_several(given, states):
        weights = numbers(name, by_name(name, given, states, missing=0.0))
    else:
        weights = 1.0 * (np.arange(len(states)) == states.number(given))
    if weights.shape != (len(states),):
        raise InputError(
            f"{name} must be a state, or a probability for each of the {len(states)} states, but "
            f"has shape {weights.shape}"
        )
    if not (weights.min() >= 0 and abs(weights.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(
            f"{name} must hold probabilities that sum to 1, but they sum to "
            f"{weights.sum():.9g} and the least is {weights.min():g}"
        )
    return weights / weights.sum()


def _are_several(given: object, states: Names) -> TypeGuard[Iterable[Hashable]]:
    """Whether this is a collection. A string is one state, and so is a tuple that names one."""
    is_name = isinstance(given, str) or (isinstance(given, tuple) and given in states)
    return isinstance(given, Iterable) and not is_name


def check_rewards(
    reward: Values, describe: Callable[[SupportsIndex], str], costs: bool, alternative: str = ""
) -> None:
    """Refuse NaN and what is too large. Costs have been negated."""
    if not -LARGEST_REWARD <= reward.min() <= reward.max() <= LARGEST_REWARD:
        pair = (np.abs(reward) <= LARGEST_REWARD).argmin()
        word, sign = ("cost", -1) if costs else ("reward", 1)
        raise InputError(
            f"{describe(pair)} has the {word} {sign * reward[pair]:g}; give a number within "
            f"±{LARGEST_REWARD:g}{alternative}"
        )


def check_rows(
    matrix: sparse.csr_array,
    rows: Choices,
    actions: Choices,
    outcomes: Names,
    describe: Callable[[SupportsIndex], str],
    if_empty: str,
) -> Values:
    """Require each pair's row to be a distribution over `outcomes`, and return their sums.

    Pair p has row `rows[p]` and action `actions[p]`, and `describe(p)` names it.
    """
    if matrix.nnz and not matrix.data.min() >= 0:
        entries = np.flatnonzero(~(matrix.data >= 0))
        owners = np.searchsorted(matrix.indptr, entries, side="right") - 1
        if (faulty := np.isin(rows, owners)).any():
            entry = entries[np.searchsorted(owners, rows[faulty.argmax()])]
            raise InputError(
                f"{describe(faulty.argmax())} leads to {outcomes.kind} "
                f"{outcomes[matrix.indices[entry]]!r} with probability {matrix.data[entry]:g}; "
                "probabilities lie between 0 and 1"
            )
    sums = (matrix @ np.ones(matrix.shape[1]))[rows]
    if (valid := np.abs(sums - 1) <= SUM_TOLERANCE).all():
        return sums
    pair = valid.argmin()
    remedy = "divide the row by its sum, or add the missing outcomes" if sums[pair] else if_empty
    if np.all(np.abs(matrix[rows[actions == actions[pair]]].sum(axis=0) - 1) <= SUM_TOLERANCE):
        remedy = "the columns do, so transpose each matrix"
    what = "probabilities" if outcomes.kind == "state" else f"{outcomes.kind} probabilities"
    raise InputError(f"the {what} of {describe(pair)} sum to {sums[pair]:.9g}, not 1; {remedy}")
