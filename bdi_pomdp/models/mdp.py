"""A finite Markov decision process, checked once and stored sparsely."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.base import Model
from bdi_pomdp.models.mdp_arrays import Matrices, Matrix, PairList, list_pairs, list_tables
from bdi_pomdp.models.mdp_checks import (
    Distribution,
    States,
    checked_pairs,
    distribution,
    terminal_mask,
)
from bdi_pomdp.models.mdp_outcomes import Successors, list_reachable, list_table
from bdi_pomdp.models.names import NameList
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import offsets, pack


class MDP(Model):
    """A finite Markov decision process. The model keeps its own copy of what it is given.

    Its optimal values solve v(s) = max_a r(s, a) + discount · Σ_t P(t | s, a) v(t).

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

    Attributes:
        state_names, action_names: sequences of the names, or of the numbers if none were given.
        discount, costs: as given.
        start: a probability for each state, or None.

    Example:
        >>> import bdi_pomdp as bp
        >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
        >>> machine = bp.MDP(
        ...     [run, fix],
        ...     rewards=[[5, -3], [1, -1]],
        ...     discount=0.9,
        ...     state_names=["new", "worn"],
        ...     action_names=["run", "fix"],
        ... )
        >>> solution = bp.solve(machine)
        >>> solution.action("worn"), round(solution.value("worn"), 2)
        ('fix', 32.52)
    """

    # Solvers read `pairs`, which always maximises, with `pair_actions` and `pair_durations` beside
    # it. Where a transition can end the process, `pairs` has one more state, the end.

    def __init__(
        self,
        transitions: Matrices,
        rewards: Matrix | None = None,
        discount: float = 1.0,
        *,
        transition_rewards: Matrices | None = None,
        durations: Matrix | None = None,
        available: Matrix | None = None,
        terminal: States = None,
        start: Distribution = None,
        state_names: NameList = None,
        action_names: NameList = None,
        costs: bool = False,
    ) -> None:
        names = state_names, action_names
        listing = list_tables(transitions, rewards, transition_rewards, names, durations, available)
        self._store(listing, discount, terminal, start, costs)

    @classmethod
    def from_pairs(
        cls,
        states: ArrayLike,
        actions: ArrayLike,
        transitions: Matrix,
        rewards: ArrayLike | None = None,
        discount: float = 1.0,
        *,
        transition_rewards: Matrix | None = None,
        durations: ArrayLike | None = None,
        terminal: States = None,
        start: Distribution = None,
        state_names: NameList = None,
        action_names: NameList = None,
        costs: bool = False,
    ) -> Self:
        """Build a model from its available state-action pairs, in any order.

        The other arguments are those of `MDP`.

        Args:
            states, actions: the numbers of each pair's state and action.
            transitions, transition_rewards: [pair][next state], dense or sparse.
            rewards, durations: [pair].

        Returns:
            The model. An action that is not listed for a state is unavailable there.

        Example:
            >>> import bdi_pomdp as bp
            >>> rows = [[0.5, 0.5], [0, 1], [0, 1]]
            >>> bp.MDP.from_pairs([0, 0, 1], [0, 1, 0], rows, [5, 10, -1], 0.95).reward_table()
            array([[  5.,  10.],
                   [ -1., -inf]])
        """
        pairs, names = (states, actions), (state_names, action_names)
        listing = list_pairs(pairs, transitions, rewards, transition_rewards, names, durations)
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs)

    @classmethod
    def from_gymnasium(cls, environment: object, discount: float = 1.0) -> Self:
        """Build a model from a Gymnasium environment that has a table `P`, or from that table.

        Args:
            environment: `P[state][action]` lists (probability, next state, reward, terminated).
                Repeated successors add up, and nothing is earned after a transition that
                terminates.
            discount: from 0 to 1.

        Returns:
            The model, with the environment's `initial_state_distrib` as its start.

        Example:
            >>> import bdi_pomdp as bp
            >>> table = {0: {0: [(0.5, 0, 0, False), (0.5, 0, 2, True)]}}
            >>> round(bp.solve(bp.MDP.from_gymnasium(table)).value(0), 4)
            2.0
        """
        environment = getattr(environment, "unwrapped", environment)
        listing, terminal = list_table(getattr(environment, "P", environment))
        start = getattr(environment, "initial_state_distrib", None)
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs=False)

    @classmethod
    def from_function(
        cls,
        successors: Successors,
        starts: Iterable[Hashable],
        discount: float = 1.0,
        *,
        costs: bool = False,
        max_states: int = 5_000_000,
    ) -> Self:
        """Build a model of all the states that can be reached from some starts.

        Args:
            successors: takes a state, and returns a dict from each available action to its
                outcomes, a list of (probability, next state, reward). For a terminal state it
                returns an empty dict.
            starts: a list of equally likely states, or a dict of their probabilities.
            discount: from 0 to 1.
            costs: whether the rewards are costs, to be minimised.
            max_states: the search is refused once it finds more states than this.

        Returns:
            The model, whose states and actions are named by the function's own values.

        Example:
            >>> import bdi_pomdp as bp
            >>> def countdown(n):
            ...     return {"try": [(0.5, n - 1, 1), (0.5, n, 1)]} if n else {}
            >>> model = bp.MDP.from_function(countdown, [3], costs=True)
            >>> round(bp.solve(model).value(3), 4)
            6.0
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
        self, listing: PairList, discount: float, terminal: States, start: Distribution, costs: bool
    ) -> Self:
        super().__init__(discount, costs)
        self.state_names, self.action_names = listing.states, listing.actions
        self.start = None if start is None else distribution("start", start, listing.states)
        self.terminal = terminal_mask(terminal, listing.states)
        ended = np.ones(listing.matrix.shape[1], bool)
        ended[: self.n_states] = self.terminal
        listing = checked_pairs(listing, ended, self.costs)
        self.pair_actions, self.pair_durations = listing.action, listing.duration
        self.pairs = pack(
            listing.state, listing.matrix, listing.source, listing.reward, self._discounts()
        )
        return self

    def _set_discount(self, discount: float) -> None:
        self.discount = discount
        self.pairs = self.pairs._replace(discount=self._discounts())

    def transition_matrix(self, action: Hashable) -> sparse.csr_array:
        """One action's transition probabilities.

        Args:
            action: its name or number.

        Returns:
            A sparse matrix, [state][next state]. A row is empty where the action is unavailable,
            and sums to less than 1 by the chance of a transition that terminates.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.MDP([[[0, 1], [1, 0]]], [1, 2], 0.5).transition_matrix(0).toarray().tolist()
            [[0.0, 1.0], [1.0, 0.0]]
        """
        chosen = self.pair_actions == self.action_names.number(action)
        rows = self.pairs.rows()[self.pairs.row[chosen]]
        lengths = np.zeros(self.pairs.size, np.int64)
        lengths[self.pairs.owners()[chosen]] = np.diff(rows.indptr)
        arrays = rows.data, rows.indices, offsets(lengths).view(np.int32)
        square = sparse.csr_array(arrays, shape=(self.pairs.size, self.pairs.size))
        return square[: self.n_states, : self.n_states]

    def reward_table(self) -> Values:
        """The mean reward of each action in each state.

        Returns:
            A new array, [state][action], with -inf where an action is unavailable. Costs stay
            costs, with inf there.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.MDP([[[0.5, 0.5], [0, 1]]], transition_rewards=[[2, 4], [0, 0]]).reward_table()
            array([[3.],
                   [0.]])
        """
        table = self._table(self.pairs.reward, -np.inf)
        return 0.0 - table if self.costs else table

    def duration_table(self) -> Values | None:
        """Durations as [state][action], if the model has any."""
        return None if self.pair_durations is None else self._table(self.pair_durations, 1.0)

    def at_start(self, values: Values) -> float:
        """The mean of the states' values at the start or, without one, over all the states."""
        if self.start is None:
            return float(values.mean())
        possible = np.flatnonzero(self.start)
        return float(self.start[possible] @ values[possible])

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
