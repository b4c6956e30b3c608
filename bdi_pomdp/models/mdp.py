"""A finite Markov decision process, checked once and stored sparsely."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.models.arrays import Matrices, Matrix
from bdi_pomdp.models.base import Model, checked_discount
from bdi_pomdp.models.matching import is_frame
from bdi_pomdp.models.mdp_arrays import list_pairs, list_tables
from bdi_pomdp.models.mdp_checks import Distribution, States, distribution, state_mask
from bdi_pomdp.models.mdp_outcomes import Successors, list_reachable, list_table, start_chances
from bdi_pomdp.models.names import NameList
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pair_list import PairList
from bdi_pomdp.models.pairs import Mask, offsets
from bdi_pomdp.models.per_action import OneMatrix, OutcomeLists
from bdi_pomdp.models.question import Question
from bdi_pomdp.models.repertoire import Repertoire
from bdi_pomdp.models.simulator.calls import Actions, Key, Simulator, Starts, StepFunction, Terminal
from bdi_pomdp.models.simulator.estimating import Origin, announce, estimate_mdp
from bdi_pomdp.models.simulator.exploring import Exploration
from bdi_pomdp.models.simulator.following import Follower, StateFollower

if TYPE_CHECKING:
    import pandas as pd

_FOR_PAIRS = "use MDP.from_pairs if its rows are state-action pairs"
_FOR_TABLE = "use MDP.from_table for a table with a row for each transition"


class MDP(Model):
    """A finite Markov decision process. The model keeps its own copy of what it is given.

    Its optimal values solve v(s) = max_a r(s, a) + discount · Σ_t P(t | s, a) v(t).

    A Series, a DataFrame or a dict may stand for any array, and is matched to the names by its
    labels. Labelled transitions give the model its names.

    Args:
        transitions: [action][state][next state]: an array, a list or dict of dense or sparse
            matrices or DataFrames, or `{state: {action: {next state: probability}}}`.
        rewards: [state][action], or [state]. A reward of -inf makes the action unavailable.
            A model that is asked only for probabilities needs none.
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
        labels: for a model that Storm built, a mask of the states that have each label.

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
    # it. Where a transition can end the process, `pairs` has a hidden terminal state for each
    # state in which that happens, as `end_states` lists them.
    labels: Mapping[str, Mask] = {}
    # The arguments of `solve` that a file's property stands for, and what else it asks.
    query: Mapping[str, object] = {}
    question: Question | None = None
    property_names: Sequence[str] = ()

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
        try:
            listing = list_tables(
                transitions, rewards, transition_rewards, names, durations, available
            )
        except OneMatrix as error:
            remedies = "put it in a list if there is one action", _FOR_PAIRS
            raise InputError(
                error.cause, remedies=[_FOR_TABLE] if _is_table(transitions) else remedies
            ) from None
        except OutcomeLists as error:
            raise InputError(error.cause, remedies=["for env.P, use MDP.from_gymnasium"]) from None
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
            states, actions: each pair's state and action, by number or by a name such as a string.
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
        return cls.__new__(cls)._store(listing, discount, terminal, start, costs, keep_order=True)

    @classmethod
    def from_table(
        cls,
        table: "pd.DataFrame | PathLike | Iterable[Sequence[object] | Mapping[str, object]]",
        discount: float = 1.0,
        *,
        terminal: States = None,
        start: Distribution = None,
        costs: bool = False,
        columns: Mapping[str, str] | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Build a model from a table with a row for each transition.

        Its columns are state, action, next_state, probability, reward (or cost), and perhaps
        duration. An action with no rows in a state is unavailable there.

        Args:
            table: a DataFrame, a CSV file as a spreadsheet saves it, or a list of rows.
            discount, terminal, start: as for `MDP`.
            costs: whether the rewards are costs, as they are in a column named cost.
            columns: the table's own names for any of the columns, as {"state": "from"}.
            decimal: a file's decimal mark, "point" or "comma", where it is in doubt.
            encoding: a file's encoding, unless it is UTF-8, UTF-16 or Windows-1252.

        Returns:
            The model, named by the table's values. A state with no rows of its own is terminal.

        Example:
            >>> import bdi_pomdp as bp
            >>> rows = [
            ...     ("new", "run", "new", 0.7, 5),
            ...     ("new", "run", "worn", 0.3, 5),
            ...     ("worn", "run", "worn", 1.0, 1),
            ...     ("worn", "fix", "new", 1.0, -1),
            ... ]
            >>> bp.solve(bp.MDP.from_table(rows, discount=0.9)).action("worn")
            'fix'
        """
        from bdi_pomdp.formats.model_tables import list_rows

        listing, has_costs = list_rows(table, terminal, columns, decimal, encoding)
        return cls.from_pair_list(listing, discount, terminal, start, has_costs or costs)

    @classmethod
    def from_stormpy(cls, model: object, property: object = None) -> "MDP":
        """Take over a sparse MDP or Markov chain that stormpy has built.

        Args:
            model: the stormpy model.
            property: a stormpy property or formula, or its text, for `solve` to answer.

        Returns:
            The model, with Storm's numbering of states. Its rewards are kept as costs.

        Example:
            >>> import bdi_pomdp as bp
            >>> import stormpy
            >>> from stormpy.examples.files import prism_dtmc_die
            >>> die = stormpy.build_model(stormpy.parse_prism_program(prism_dtmc_die))
            >>> round(bp.solve(bp.MDP.from_stormpy(die, 'P=? [F "six"]')).value(0), 4)
            0.1667
        """
        from bdi_pomdp.formats.storm.reader import from_stormpy

        return from_stormpy(model, property)

    @classmethod
    def from_pair_list(
        cls, listing: PairList, discount: float, terminal: States, start: Distribution, costs: bool
    ) -> Self:
        """For the package's own readers."""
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
        listing = list_table(getattr(environment, "P", environment))
        start = getattr(environment, "initial_state_distrib", None)
        return cls.from_pair_list(listing, discount, None, start, costs=False)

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
        start = start_chances(successors, starts)
        listing = list_reachable(successors, start, max_states)
        return cls.from_pair_list(listing, discount, None, start, costs)

    @classmethod
    def from_simulator(
        cls,
        step: StepFunction,
        starts: Starts,
        actions: Actions,
        discount: float = 1.0,
        *,
        terminal: Terminal = None,
        key: Key = None,
        samples: int | None = None,
        seed: int = 0,
        costs: bool = False,
        max_states: int = 100_000,
    ) -> Self:
        """Estimate a model by sampling every action in every state that a simulator reaches.

        A solver's bounds hold for the estimate. `evaluate_in_simulator` measures its policy.

        Args:
            step: `step(state, action)` returns (next state, reward), and perhaps `terminated`.
                With a third argument, it is handed a numpy generator.
            starts: a list of equally likely states, a dict of their probabilities, or a function
                that draws one.
            actions: a list, their number, or a function that lists those of a state.
            discount: from 0 to 1.
            terminal: the states that end an episode, as a list or a function of a state.
            key: a function of a state. States with one key are one state, named by that key.
            samples: of each action in each state. By default a million steps are shared out,
                with 100 to 10,000 for each.
            seed: for that generator, and for `random` and `numpy.random`, which are put back.
            costs: whether the rewards are costs, to be minimised.
            max_states: the search is refused once it finds more states than this.

        Returns:
            The model. States that are lists or arrays are named by tuples.

        Example:
            >>> import bdi_pomdp as bp
            >>> def step(left, action, rng):
            ...     return left - (rng.random() < 0.5), 1
            >>> model = bp.MDP.from_simulator(step, [3], ["try"], terminal=[0], costs=True)
            >>> model.samples, round(bp.solve(model).value(3))
            (30000, 6)
        """
        checked_discount(discount)
        simulator = Simulator(step, starts, actions, terminal, key, observed=False)
        found = Exploration(simulator, samples, max_states, seed)
        model = estimate_mdp(cls, found, discount, costs)
        announce(found)
        return model

    def with_rewards(
        self, rewards: Matrix | None = None, *, available: Matrix | None = None
    ) -> Self:
        """The same transitions under other rewards, or with other actions available.

        The transitions are neither read nor copied again. An action may become available if the
        model was built with its probabilities.

        Args:
            rewards: [state][action] or [state], or for a model made by `from_pairs` also [pair].
                They replace all the rewards, and are costs if the model's are.
            available: a mask of the same form, which replaces the model's.

        Returns:
            A new model. What is not given stays as it was.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.MDP([[[1]], [[1]]], rewards=[[1, 2]], discount=0.5)
            >>> bp.solve(model.with_rewards([[3, 2]])).policy.tolist()
            [0]
            >>> model.with_rewards(available=[[False, True]]).reward_table().tolist()
            [[-inf, 2.0]]
        """
        model = copy.copy(self)
        if rewards is not None:
            model.has_rewards, model.rewards_averaged = True, False
        model._offer(self._repertoire.changed(rewards, available))
        return model

    def _store(
        self,
        listing: PairList,
        discount: float,
        terminal: States,
        start: Distribution,
        costs: bool,
        keep_order: bool = False,
    ) -> Self:
        super().__init__(discount, costs)
        self.state_names, self.action_names = listing.states, listing.actions
        self.start = None if start is None else distribution("start", start, listing.states)
        self.terminal = state_mask("terminal", terminal, listing.states)
        if listing.ended is not None:
            self.terminal[listing.ended] = True
        self.end_states = listing.end_states
        self.has_rewards, self.rewards_averaged = listing.reward is not None, listing.averaged
        self._offer(Repertoire.of(listing, self.terminal, self.costs, keep_order))
        return self

    def _offer(self, repertoire: Repertoire) -> None:
        self._repertoire = repertoire
        self.pairs, self.pair_actions, self.pair_durations = repertoire.offer()
        self._set_discount(self.discount)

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

    def states_typed(self, name: str, texts: Iterable[str] | None) -> Mask | None:
        """The states that a user has typed: each text is a state, a label, or a list of them."""
        if texts is None:
            return None
        mask, states = np.zeros(self.n_states, bool), self.state_names
        for text in texts:
            is_one = text in self.labels or "," not in text or states.find(text) is not None
            for word in [text.strip()] if is_one else split_names(text):
                if word in self.labels:
                    mask |= self.labels[word]
                elif (number := states.find(word)) is not None:
                    mask[number] = True
                elif self.labels and "=" not in word and not word.isdecimal():
                    raise InputError(f"{name}: {unknown('label', word, self.labels)}")
                else:
                    mask |= state_mask(name, int(word) if word.isdecimal() else word, states)
        return mask

    def describe(self, pair: int) -> str:
        """A pair's state and action, in the words of an error message."""
        state = int(np.searchsorted(self.pairs.first_pair, pair, side="right")) - 1
        action = self.action_names[self.pair_actions[pair]]
        return f"state {self.state_names[state]!r}, action {action!r}"

    def _follower(self, origin: Origin, policy: object) -> Follower:
        return StateFollower(origin, policy)

    def _table(self, entries: Values, missing: float) -> Values:
        table = np.full((self.pairs.size, self.n_actions), missing)
        table[self.pairs.owners(), self.pair_actions] = entries
        return table[: self.n_states]

    def _discounts(self) -> Values:
        if self.pair_durations is None:
            return np.array([self.discount])
        discounts = self.discount**self.pair_durations
        return discounts if np.ptp(discounts) else discounts[:1].copy()


def _is_table(given: object) -> bool:
    """Whether this looks like rows of state, action, next state and probability."""
    return is_frame(given) and any("action" in str(name).casefold() for name in given.columns)
