"""A finite Markov decision process, checked once and stored sparsely."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models import mdp_checks
from bdi_pomdp.models.mdp_arrays import Listing, list_pairs, list_tables
from bdi_pomdp.models.mdp_outcomes import list_reachable, list_table
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import offsets, pack

NameList = Iterable[Hashable] | None


class MDP:
    """States, actions, transitions and rewards. The model keeps its own copy of each.

    Args:
        transitions: [action][state][next state]: an array, or a list of dense or sparse matrices.
        rewards: [state][action], or [state]. A reward of -inf makes the action unavailable.
        discount: from 0 to 1. At 1, the total reward up to a goal is maximised.
        transition_rewards: [action][state][next state], or one [state][next state] matrix for
            every action. They add to `rewards`.
        durations: [state][action]. What follows an action is discounted by discount ** duration.
        available: [state][action], false where an action cannot be taken.
        terminal: states, or a mask of them, that end the process. Their value is 0.
        start: a state, a dict of states' probabilities, or a probability for each state.
        state_names, action_names: anything that can be a dict key.
        costs: whether the rewards are costs, to be minimised. Then +inf means unavailable.

    Solvers read `pairs`, which always maximises, with `pair_actions` and `pair_durations` beside
    it. Where a transition can end the process, `pairs` has one more state, the end.
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any = None,
        discount: float = 1.0,
        *,
        transition_rewards: Any = None,
        durations: Any = None,
        available: Any = None,
        terminal: Any = None,
        start: Any = None,
        state_names: NameList = None,
        action_names: NameList = None,
        costs: bool = False,
    ) -> None:
        listing = list_tables(
            transitions,
            rewards,
            transition_rewards,
            durations,
            available,
            state_names,
            action_names,
        )
        self._store(listing, discount, terminal, start, costs)

    @classmethod
    def from_pairs(
        cls,
        states: Any,
        actions: Any,
        transitions: Any,
        rewards: Any = None,
        discount: float = 1.0,
        *,
        transition_rewards: Any = None,
        durations: Any = None,
        terminal: Any = None,
        start: Any = None,
        state_names: NameList = None,
        action_names: NameList = None,
        costs: bool = False,
    ) -> Self:
        """From the available state-action pairs, in any order.

        `states` and `actions` hold each pair's numbers. `transitions` and `transition_rewards` are
        [pair][next state]; `rewards` and `durations` are [pair].
        """
        listing = list_pairs(
            states,
            actions,
            transitions,
            rewards,
            transition_rewards,
            durations,
            state_names,
            action_names,
        )
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs)

    @classmethod
    def from_gymnasium(cls, environment: Any, discount: float = 1.0) -> Self:
        """From an environment with a table `P`, or from that table.

        `P[state][action]` lists (probability, next state, reward, terminated). Repeated successors
        add up, and nothing is earned after a transition that terminates.
        """
        environment = getattr(environment, "unwrapped", environment)
        listing, terminal = list_table(getattr(environment, "P", environment))
        start = getattr(environment, "initial_state_distrib", None)
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs=False)

    @classmethod
    def from_function(
        cls,
        successors: Callable[[Any], Any],
        starts: Iterable[Hashable],
        discount: float = 1.0,
        *,
        costs: bool = False,
        max_states: int = 5_000_000,
    ) -> Self:
        """From all the states that can be reached from `starts`, which are equally likely.

        `successors(state)` returns a dict from each available action to its outcomes, a list of
        (probability, next state, reward). It returns an empty dict for a terminal state.
        """
        if not callable(successors):
            raise InputError(f"successors must be a function of a state, not {successors!r}")
        try:
            # A tuple or a string is more likely one state than several.
            firsts = {} if isinstance(starts, str | tuple) else dict.fromkeys(starts)
        except TypeError:
            firsts = {}
        if not firsts:
            raise InputError(
                f"starts must be a list of states that can be dict keys, not {starts!r}; "
                "for one state, write [state]"
            )
        listing, terminal = list_reachable(successors, firsts, max_states)
        start = starts if isinstance(starts, Mapping) else dict.fromkeys(firsts, 1 / len(firsts))
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs)

    def _store(
        self, listing: Listing, discount: float, terminal: Any, start: Any, costs: bool
    ) -> Self:
        if not isinstance(costs, bool | np.bool_):
            raise InputError("costs must be True or False; give the costs in place of the rewards")
        self.discount = mdp_checks.checked_discount(discount)
        self.costs = bool(costs)
        self.state_names, self.action_names = listing.states, listing.actions
        self.start = mdp_checks.start_distribution(start, listing.states)
        self.terminal = mdp_checks.terminal_mask(terminal, listing.states)
        ended = np.ones(listing.matrix.shape[1], bool)
        ended[: self.n_states] = self.terminal
        listing = mdp_checks.checked_pairs(listing, ended, self.costs)
        self.pair_actions, self.pair_durations = listing.action, listing.duration
        self.pairs = pack(
            listing.state, listing.matrix, listing.source, listing.reward, self._discounts()
        )
        return self

    @property
    def n_states(self) -> int:
        return len(self.state_names)

    @property
    def n_actions(self) -> int:
        return len(self.action_names)

    def with_discount(self, discount: float) -> Self:
        """The same model under another discount, on the same memory."""
        model = copy.copy(self)
        model.discount = mdp_checks.checked_discount(discount)
        model.pairs = self.pairs._replace(discount=model._discounts())
        return model

    def transition_matrix(self, action: Hashable) -> sparse.csr_array:
        """[state][next state]. A row is empty where the action is unavailable.

        A row sums to less than 1 by the chance of a transition that terminates.
        """
        chosen = self.pair_actions == self.action_names.number(action)
        rows = self.pairs.rows()[self.pairs.row[chosen]]
        lengths = np.zeros(self.pairs.size, np.int64)
        lengths[self.pairs.owners()[chosen]] = np.diff(rows.indptr)
        arrays = rows.data, rows.indices, offsets(lengths).view(np.int32)
        square = sparse.csr_array(arrays, shape=(self.pairs.size, self.pairs.size))
        return square[: self.n_states, : self.n_states]

    def reward_table(self) -> Values:
        """Mean rewards as [state][action], -inf where unavailable. Costs stay costs."""
        table = self._table(self.pairs.reward, -np.inf)
        return 0.0 - table if self.costs else table

    def duration_table(self) -> Values | None:
        """Durations as [state][action], if the model has any."""
        return None if self.pair_durations is None else self._table(self.pair_durations, 1.0)

    def describe(self, pair: int) -> str:
        """A pair's state and action, in the words of an error message."""
        state = int(np.searchsorted(self.pairs.first_pair, pair, side="right")) - 1
        action = self.action_names[self.pair_actions[pair]]
        return f"state {self.state_names[state]!r}, action {action!r}"

    def _table(self, entries: Values, missing: float) -> Values:
        table = np.full((self.pairs.size, self.n_actions), missing)
        table[self.pairs.owners(), self.pair_actions] = entries
        return table[: self.n_states]

    def _discounts(self) -> Values:
        if self.pair_durations is None:
            return np.array([self.discount])
        discounts = self.discount**self.pair_durations
        return discounts if np.ptp(discounts) else discounts[:1].copy()

    def __repr__(self) -> str:
        return (
            f"<MDP with {self.n_states:,} states, {self.n_actions:,} actions, "
            f"discount {self.discount:g}{', costs' * self.costs}>"
        )
