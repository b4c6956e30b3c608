"""Check what an MDP's numbers say, and name the state and action where they are wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp_arrays import Listing, numbers
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Mask

# Wide enough for float32, and for thirds written to five places.
SUM_TOLERANCE = 1.5e-5
# Totals of larger rewards, and their squares, could overflow.
LARGEST_REWARD = 1e100


def checked_discount(discount: Any) -> float:
    if isinstance(discount, bool) or not isinstance(discount, Real):
        raise InputError(f"discount must be a number from 0 to 1, not {discount!r}")
    if not 0 <= (value := float(discount)) <= 1:
        hint = f"; did you mean {value / 100:g}?" if 2 < value <= 100 else ""
        raise InputError(f"discount must be a number from 0 to 1, not {discount}{hint}")
    return value


def terminal_mask(terminal: Any, states: Names) -> Mask:
    """From a mask, a list of states, or one state."""
    mask = np.zeros(len(states), bool)
    if terminal is None:
        return mask
    is_one = isinstance(terminal, tuple) and terminal in states
    if is_one or isinstance(terminal, str) or not isinstance(terminal, Iterable):
        terminal = [terminal]
    listed = list(terminal)
    if listed and all(isinstance(each, bool | np.bool_) for each in listed):
        if len(listed) != len(states):
            raise InputError(
                f"terminal has {len(listed)} flags for {len(states)} states; give one for each "
                "state, or list the terminal states"
            )
        return np.array(listed)
    mask[[states.number(each) for each in listed]] = True
    return mask


def start_distribution(start: Any, states: Names) -> Values | None:
    """From a distribution, a dict of states' probabilities, or one state."""
    if start is None:
        return None
    is_one = isinstance(start, tuple) and start in states
    if is_one or isinstance(start, str) or not isinstance(start, Iterable):
        start = {start: 1.0}
    if isinstance(start, Mapping):
        weights = np.zeros(len(states))
        weights[[states.number(each) for each in start]] = numbers("start", list(start.values()))
    else:
        weights = numbers("start", start)
    if weights.shape != (len(states),):
        raise InputError(
            f"start must be a state, or a probability for each of the {len(states)} states, but "
            f"has shape {weights.shape}"
        )
    if not (weights.min() >= 0 and abs(weights.sum() - 1) <= SUM_TOLERANCE):
        raise InputError(
            "start must hold probabilities that sum to 1, but they sum to "
            f"{weights.sum():.9g} and the least is {weights.min():g}"
        )
    return weights / weights.sum()


def checked_pairs(listing: Listing, terminal: Mask, costs: bool) -> Listing:
    """The available pairs, with costs negated, and terminal states looping at no reward.

    `terminal` has a flag for each column of the matrix.
    """
    reward = -listing.reward if costs else listing.reward
    offered = reward != -np.inf
    if listing.available is not None:
        offered &= listing.available
    listing = replace(listing, reward=reward, available=None)
    if not offered.all():
        listing = _take(listing, np.flatnonzero(offered))
    idle = np.bincount(listing.state, minlength=len(terminal)) == 0
    if (stuck := idle & ~terminal).any():
        raise InputError(
            f"state {listing.states[stuck.argmax()]!r} has no available action; give it one, or "
            "list it in terminal="
        )
    if terminal.any():
        listing = _loop_terminals(listing, terminal, idle)
    _check_rows(listing)
    if not (valid := np.abs(listing.reward) <= LARGEST_REWARD).all():
        pair = valid.argmin()
        word, sign, barred = ("cost", -1, "inf") if costs else ("reward", 1, "-inf")
        raise InputError(
            f"{listing.describe(pair)} has the {word} {sign * listing.reward[pair]:g}; give a "
            f"number within ±{LARGEST_REWARD:g}, or {barred} if the action is unavailable"
        )
    duration = listing.duration
    if duration is not None and not (valid := (duration > 0) & (duration < np.inf)).all():
        raise InputError(
            f"{listing.describe(valid.argmin())} has the duration {duration[valid.argmin()]:g}; "
            "durations must be finite and above 0"
        )
    return listing


def _take(listing: Listing, pairs: Any) -> Listing:
    return replace(
        listing,
        state=listing.state[pairs],
        action=listing.action[pairs],
        source=listing.source[pairs],
        reward=listing.reward[pairs],
        duration=None if listing.duration is None else listing.duration[pairs],
    )


def _loop_terminals(listing: Listing, terminal: Mask, idle: Mask) -> Listing:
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


def _check_rows(listing: Listing) -> None:
    matrix = listing.matrix
    if matrix.nnz and not matrix.data.min() >= 0:
        entries = np.flatnonzero(~(matrix.data >= 0))
        rows = np.searchsorted(matrix.indptr, entries, side="right") - 1
        if (faulty := np.isin(listing.source, rows)).any():
            pair = faulty.argmax()
            entry = entries[np.searchsorted(rows, listing.source[pair])]
            raise InputError(
                f"{listing.describe(pair)} leads to state {listing.states[matrix.indices[entry]]!r}"
                f" with probability {matrix.data[entry]:g}; probabilities lie between 0 and 1"
            )
    sums = (matrix @ np.ones(matrix.shape[1]))[listing.source]
    if (valid := np.abs(sums - 1) <= SUM_TOLERANCE).all():
        return
    pair = valid.argmin()
    columns = matrix[listing.source[listing.action == listing.action[pair]]].sum(axis=0)
    if np.all(np.abs(columns - 1) <= SUM_TOLERANCE):
        remedy = "the columns do, so transpose each matrix to [state][next state]"
    elif sums[pair] == 0:
        remedy = "give it successors, make the action unavailable, or list the state in terminal="
    else:
        remedy = "divide the row by its sum, or add the missing outcomes"
    raise InputError(
        f"the probabilities of {listing.describe(pair)} sum to {sums[pair]:.9g}, not 1; {remedy}"
    )
