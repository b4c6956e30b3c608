"""Check what an MDP's numbers say, and name the state and action where they are wrong."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import SupportsIndex, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp_arrays import PairList, numbers
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pairs import Mask

# Wide enough for float32, and for thirds written to five places.
SUM_TOLERANCE = 1.5e-5
# Totals of larger rewards, and their squares, could overflow.
LARGEST_REWARD = 1e100
_IF_EMPTY = "give it successors, make the action unavailable, or list the state in terminal="

States = Hashable | Iterable[Hashable]
Distribution = Hashable | Mapping[Hashable, float] | ArrayLike


def terminal_mask(terminal: States, states: Names) -> Mask:
    """From a mask, a list of states, or one state."""
    mask = np.zeros(len(states), bool)
    if terminal is None:
        return mask
    listed = list(terminal) if _are_several(terminal, states) else [terminal]
    if listed and all(isinstance(each, bool | np.bool_) for each in listed):
        if len(listed) != len(states):
            raise InputError(
                f"terminal has {len(listed)} flags for {len(states)} states; give one for each "
                "state, or list the terminal states"
            )
        return np.array(listed)
    mask[[states.number(each) for each in listed]] = True
    return mask


def distribution(name: str, given: Distribution, states: Names) -> Values:
    """From a probability for each state, a dict of states' probabilities, or one state."""
    if not _are_several(given, states):
        weights = 1.0 * (np.arange(len(states)) == states.number(given))
    elif isinstance(given, Mapping):
        weights = np.zeros(len(states))
        weights[[states.number(each) for each in given]] = numbers(name, list(given.values()))
    else:
        weights = numbers(name, given)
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


def checked_pairs(listing: PairList, terminal: Mask, costs: bool) -> PairList:
    """The available pairs, with costs negated, and terminal states looping at no reward.

    `terminal` has a flag for each column of the matrix.
    """
    reward = -listing.reward if costs else listing.reward
    offered = reward != -np.inf
    if listing.available is not None:
        offered &= listing.available
    listing = replace(listing, reward=reward, available=None)
    if not offered.all():
        listing = listing.select(np.flatnonzero(offered))
    idle = np.bincount(listing.state, minlength=len(terminal)) == 0
    if (stuck := idle & ~terminal).any():
        raise InputError(
            f"state {listing.states[stuck.argmax()]!r} has no available action; give it one, or "
            "list it in terminal="
        )
    if terminal.any():
        listing = _loop_terminals(listing, terminal, idle)
    check_rows(listing.matrix, listing.source, listing.action, listing.states, listing.describe)
    check_rewards(listing, costs, f", or {'inf' if costs else '-inf'} if the action is unavailable")
    duration = listing.duration
    if duration is not None and not (valid := (duration > 0) & (duration < np.inf)).all():
        raise InputError(
            f"{listing.describe(valid.argmin())} has the duration {duration[valid.argmin()]:g}; "
            "durations must be finite and above 0"
        )
    return listing


def _loop_terminals(listing: PairList, terminal: Mask, idle: Mask) -> PairList:
    """Whatever was listed for a terminal state, it stays put. One with no action gets the first."""
    places = np.searchsorted(listing.state, np.flatnonzero(idle))
    state = np.insert(listing.state, places, np.flatnonzero(idle))
    ended = terminal[state]
    loop_row = listing.matrix.shape[0] + np.cumsum(terminal) - 1
    loops = sparse.eye_array(len(terminal), format="csr")[np.flatnonzero(terminal)]
    duration = listing.duration
    return replace(
        listing,
        state=state,
        action=np.insert(listing.action, places, 0),
        source=np.where(ended, loop_row[state], np.insert(listing.source, places, 0)),
        matrix=sparse.vstack([listing.matrix, loops], format="csr"),
        reward=np.where(ended, 0.0, np.insert(listing.reward, places, 0)),
        duration=None if duration is None else np.where(ended, 1.0, np.insert(duration, places, 1)),
    )


def check_rewards(listing: PairList, costs: bool, alternative: str = "") -> None:
    """Refuse NaN and what is too large. Costs have been negated."""
    if not (valid := np.abs(listing.reward) <= LARGEST_REWARD).all():
        word, sign = ("cost", -1) if costs else ("reward", 1)
        raise InputError(
            f"{listing.describe(valid.argmin())} has the {word} "
            f"{sign * listing.reward[valid.argmin()]:g}; give a number within "
            f"±{LARGEST_REWARD:g}{alternative}"
        )


def check_rows(
    matrix: sparse.csr_array,
    rows: Choices,
    actions: Choices,
    outcomes: Names,
    describe: Callable[[SupportsIndex], str],
    if_empty: str = _IF_EMPTY,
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
