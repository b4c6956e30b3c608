"""All the pairs that a model lists, from which its rewards and masks pick the available ones.

The rows of unavailable pairs are kept too, so that new rewards may make them available without
the transitions being read again.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any, SupportsIndex

import numpy as np

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.models.arrays import Matrix, numbers
from bdi_pomdp.models.matching import is_series
from bdi_pomdp.models.mdp_arrays import as_flags, available_table, pair_vector, state_action_table
from bdi_pomdp.models.mdp_checks import SUM_TOLERANCE, check_rewards, check_rows
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.packing import NO_ROW, StoredRows, store_rows
from bdi_pomdp.models.pair_list import PairList, Remedies
from bdi_pomdp.models.pairs import Indices, Mask, Pairs, offsets


@dataclass
class Repertoire:
    """State s lists the pairs from `first[s]` up to `first[s + 1]`. Costs are stored negated.

    `terminal` has a flag for each state, hidden ones included.
    `given_order` holds each pair's place in a list that was given to `MDP.from_pairs`.
    """

    states: Names
    actions: Names
    terminal: Mask
    costs: bool
    remedies: Remedies
    first: Indices
    action: Choices
    reward: Values
    duration: Values | None
    available: Mask | None
    given_order: Choices | None = None
    rows: StoredRows | None = None

    @classmethod
    def of(cls, listing: PairList, terminal: Mask, costs: bool, keep_order: bool) -> "Repertoire":
        """Check and store the pairs. Whatever is listed for a terminal state, it stays put."""
        ended = np.ones(listing.width, bool)
        ended[: len(terminal)] = terminal
        if ended.any():
            _note_lost_rewards(listing, ended, costs)
            listing = _with_a_pair_for_each(listing, ended)
        first = np.searchsorted(listing.state, np.arange(len(ended) + 1, dtype=listing.state.dtype))
        reward = np.zeros(len(listing.state)) if listing.reward is None else listing.reward
        head = listing.states, listing.actions, ended, costs, listing.remedies
        pairs = first.astype(np.uint32), listing.action, reward, listing.duration, listing.available
        self = cls(*head, *pairs, listing.source if keep_order else None)
        self._take_rewards(reward)
        if self.duration is not None and ended.any():
            self.duration[ended[listing.state]] = 1.0
        offered = self._offered()
        matrix = listing.action if len(listing.matrices) > 1 else np.zeros(len(reward), np.int32)
        sources = listing.state, matrix, listing.source
        self.rows = store_rows(listing.matrices, sources, offered, ended, SUM_TOLERANCE)
        if self.rows.row.max() == NO_ROW and (offered & (self.rows.row == NO_ROW)).any():
            _refuse_rows(listing.select(np.flatnonzero(offered & ~ended[listing.state])))
        return self

    def changed(self, rewards: Matrix | None, available: Matrix | None) -> "Repertoire":
        """With new rewards, a new mask, or both. The rest is shared."""
        new = replace(self)
        if available is not None:
            by_pair = self._in_given_order("available", available)
            new.available = (
                self._gather(available_table(available, self.states, self.actions))
                if by_pair is None
                else as_flags(by_pair)
            )
        if rewards is not None:
            reward = self._in_given_order("rewards", rewards)
            if reward is None:
                table = state_action_table("rewards", rewards, self.states, self.actions, 0.0)
                reward = self._gather(table)
            if self.terminal.any():
                state = self._owners()
                listed = PairList(
                    self.states, self.actions, state, self.action, state, [], reward, reward
                )
                _note_lost_rewards(listed, self.terminal, self.costs)
            new._take_rewards(reward)
        return new

    def offer(self) -> tuple[Pairs, Choices, Values | None]:
        """The available pairs, as yet without a discount, with their actions and durations."""
        assert self.rows is not None
        offered, first = self._offered(), self.first
        action, reward, duration, row = self.action, self.reward, self.duration, self.rows.row
        if not offered.all():
            first = offsets(np.add.reduceat(offered, first[:-1], dtype=np.uint32))
            action, reward, row = action[offered], reward[offered], row[offered]
            duration = None if duration is None else duration[offered]

        def describe(pair: SupportsIndex) -> str:
            state = int(np.searchsorted(first, int(pair), side="right")) - 1
            return f"state {self.states[state]!r}, action {self.actions[action[pair]]!r}"

        if (last_row := row.max()) == NO_ROW:
            raise InputError(
                f"{describe(row.argmax())} cannot be made available, since it was given no "
                "probabilities that sum to 1; build the model with them"
            )
        barred = "inf" if self.costs else "-inf"
        check_rewards(reward, describe, self.costs, f", or {barred} if the action is unavailable")
        if duration is not None and not (valid := (duration > 0) & (duration < np.inf)).all():
            raise InputError(
                f"{describe(valid.argmin())} has the duration {duration[valid.argmin()]:g}; "
                "durations must be finite and above 0"
            )
        arrays = self.rows[1:]
        if (end := int(last_row) + 2) < len(starts := self.rows.first_entry):
            entries = slice(starts[end - 1])
            arrays = starts[:end], self.rows.successor[entries], self.rows.probability[entries]
        return Pairs(first, reward, np.ones(1), row, *arrays), action, duration

    def _take_rewards(self, reward: Values) -> None:
        """Keep an array that is ours to change."""
        self.reward = np.negative(reward, out=reward) if self.costs else reward
        if self.terminal.any():
            reward[np.repeat(self.terminal, np.diff(self.first)) & (reward != -np.inf)] = 0.0
            # If none of a terminal state's actions is available, it gets its first.
            firsts = self.first[:-1][self.terminal]
            reward[firsts[self._counts(reward != -np.inf)[self.terminal] == 0]] = 0.0

    def _offered(self) -> Mask:
        offered = self.reward != -np.inf
        if self.available is not None:
            offered &= self.available
        idle = self._counts(offered) == 0
        if (stuck := idle & ~self.terminal).any():
            raise InputError(
                f"state {self.states[stuck.argmax()]!r} has no available action",
                remedies=["give it one", self.remedies.end_state],
            )
        for state in np.flatnonzero(idle):
            own = slice(*self.first[state : state + 2])
            offered[own.start + self.reward[own].argmax()] = True
        return offered

    def _counts(self, chosen: Mask) -> Choices:
        """For each state, 0 if none of its pairs is chosen."""
        counts = np.diff(self.first)
        if not chosen.all():
            counts[counts > 0] = np.logical_or.reduceat(chosen, self.first[:-1][counts > 0])
        return counts

    def _owners(self) -> Choices:
        return np.repeat(np.arange(len(self.terminal)), np.diff(self.first))

    def _gather(self, table: np.ndarray) -> np.ndarray:
        """The listed pairs' entries of a flat [state][action] table."""
        if len(self.action) == len(table) and len(self.terminal) == len(self.states):
            return table
        return table.take(self._owners() * len(self.actions) + self.action, mode="clip")

    def _in_given_order(self, name: str, given: Any) -> Values | None:
        """The pairs' entries of a vector in the order of `from_pairs`, if this is one."""
        by_number = is_series(given) and given.index.dtype.kind == "i"
        if self.given_order is None or not (
            by_number or isinstance(given, list | tuple | np.ndarray)
        ):
            return None
        count = int(self.given_order.max()) + 1
        if numbers(name, given).shape != (count,):
            return None
        return pair_vector(name, given, count)[self.given_order]


def _with_a_pair_for_each(listing: PairList, ended: Mask) -> PairList:
    """A terminal state that lists no pair gets one, with the first action."""
    idle = np.flatnonzero(ended & (np.bincount(listing.state, minlength=len(ended)) == 0))
    if not len(idle):
        return listing
    places = np.searchsorted(listing.state, idle)
    listing = listing.select(np.insert(np.arange(len(listing.state)), places, 0))
    added = places + np.arange(len(idle))
    listing.state[added], listing.action[added] = idle, 0
    return listing


def _note_lost_rewards(listing: PairList, terminal: Mask, costs: bool) -> None:
    """One reward for every step, terminal or not, is only a short way to write a model."""
    reward = listing.own_reward
    if reward is None or reward.min() == reward.max():
        return
    if (lost := terminal[listing.state] & np.isfinite(reward) & (reward != 0)).any():
        state, word = listing.states[listing.state[lost.argmax()]], "cost" if costs else "reward"
        cause = (
            f"state {state!r} is terminal, so its {word} of {reward[lost.argmax()]:g} is never paid"
        )
        remedy = f"to pay it on arrival, {listing.remedies.pay_on_arrival}"
        warnings.warn(Note(cause, remedies=[remedy]), stacklevel=2)


def _refuse_rows(listing: PairList) -> None:
    """Say which pair's row is no distribution, and why."""
    remedies = listing.remedies
    if_empty = (
        f"give it outcomes, or {remedies.drop_action}, or to end the state, {remedies.end_state}"
    )
    check_rows(*listing.stacked(), listing.action, listing.states, listing.describe, if_empty)
    raise InputError("some probabilities miss 1 by too much; divide each row by its sum")
