"""A finite partially observable Markov decision process, checked once and stored sparsely.

The agent sees observations, not states, and so holds a belief b. After action a and observation o,

    b'(t) = O(o | t, a) Σ_s T(t | s, a) b(s) / P(o | b, a)
"""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Self, SupportsIndex

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models import simulation
from bdi_pomdp.models.arrays import Matrices, Matrix, canonical
from bdi_pomdp.models.base import Model, checked_discount
from bdi_pomdp.models.mdp_arrays import axis_names, list_tables
from bdi_pomdp.models.mdp_checks import (
    Distribution,
    States,
    check_rewards,
    check_rows,
    distribution,
    state_mask,
)
from bdi_pomdp.models.mdp_outcomes import Successors, start_chances
from bdi_pomdp.models.names import NameList, Names
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pair_list import PairList
from bdi_pomdp.models.pairs import Mask
from bdi_pomdp.models.per_action import NestedDict, OneMatrix, per_action, split_by_action
from bdi_pomdp.models.pomdp_outcomes import build, list_outcomes
from bdi_pomdp.models.pomdp_terminal import never_left, never_silent
from bdi_pomdp.models.simulator.calls import Actions, Key, Simulator, Starts, StepFunction, Terminal
from bdi_pomdp.models.simulator.estimating import Origin, announce, estimate_pomdp
from bdi_pomdp.models.simulator.exploring import Exploration
from bdi_pomdp.models.simulator.following import Follower, pomdp_follower

_LAYOUT = "[action][next state][observation]"
# A sum this near 1 is left alone, so that writing and reading a model changes nothing.
FLOATING_POINT = 1e-14


class POMDP(Model):
    """A finite partially observable MDP. The model keeps its own copy of what it is given.

    A Series, a DataFrame or a dict may stand for any array, as in `MDP`.

    Args:
        transitions: [action][state][next state]: an array, a list or dict of dense or sparse
            matrices or DataFrames, or `{state: {action: {next state: probability}}}`.
        observations: [action][next state][observation], likewise.
        rewards: [state][action], or [state].
        discount: from 0 to 1. At 1, a solver needs a horizon.
        transition_rewards: [action][state][next state]. They add to `rewards`.
        terminal: states, or a mask of them, that end the process. Each is never left and earns
            nothing, so it needs no transitions, rewards or observations.
        start: a state, a dict of states' probabilities, or a probability for each state.
            Every state is equally likely by default.
        state_names, action_names, observation_names: strings or whole numbers. Anything else is
            kept as its text, since policy files store the names.
        costs: whether the rewards are costs, to be minimised.

    Attributes:
        state_names, action_names, observation_names: sequences of the names, or of the numbers.
        discount, costs: as given.
        start: the first belief, a probability for each state.

    Example:
        >>> import bdi_pomdp as bp
        >>> pump = bp.POMDP(
        ...     transitions=[[[0.9, 0.1], [0, 1]], [[1, 0], [1, 0]]],
        ...     observations=[[[0.8, 0.2], [0.3, 0.7]]] * 2,
        ...     rewards=[[1, -2], [-1, -2]],
        ...     discount=0.9,
        ...     state_names=["good", "worn"],
        ...     action_names=["run", "replace"],
        ...     observation_names=["quiet", "noisy"],
        ... )
        >>> bp.solve(pump).policy.action([0, 1])
        'replace'
    """

    # Solvers read `transitions` and `observations`, which hold a `csr_array` for each action, and
    # `rewards`, which is always to be maximised: costs are stored negated.

    def __init__(
        self,
        transitions: Matrices,
        observations: Matrices,
        rewards: Matrix | None = None,
        discount: float = 1.0,
        *,
        transition_rewards: Matrices | None = None,
        terminal: States = None,
        start: Distribution = None,
        state_names: NameList = None,
        action_names: NameList = None,
        observation_names: NameList = None,
        costs: bool = False,
    ) -> None:
        super().__init__(discount, costs)
        names = state_names, action_names
        try:
            listing = list_tables(transitions, rewards, transition_rewards, names)
            seen, sights = _stacked_observations(observations, listing, observation_names)
        except OneMatrix as error:
            remedy = "if it serves every action, repeat it in a list, once for each"
            raise InputError(error.cause, remedies=[remedy]) from None
        ends = state_mask("terminal", terminal, listing.states)
        _require_all_pairs(listing, ends)
        self.state_names, self.action_names = _storable(listing.states), _storable(listing.actions)
        self.observation_names = _storable(sights)
        self.transitions = self._distributions(
            never_left(listing.stacked()[0], ends), self.state_names
        )
        self.observations = self._distributions(never_silent(seen, ends), self.observation_names)
        if listing.reward is None:
            raise InputError("the model has no rewards; give rewards or transition_rewards")
        reward = 0.0 - listing.reward if costs else listing.reward
        reward = np.where(ends[listing.state], 0.0, reward)
        check_rewards(reward, listing.describe, costs)
        self.rewards = np.zeros((self.n_states, self.n_actions))
        self.rewards[listing.state, listing.action] = reward
        uniform = np.full(self.n_states, 1 / self.n_states)
        self.start = uniform if start is None else distribution("start", start, listing.states)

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
            successors: takes a state, and returns a dict from every action to its outcomes, a
                list of (probability, next state, observation, reward). For a terminal state it
                returns an empty dict.
            starts, discount, costs, max_states: as for `MDP.from_function`.

        Returns:
            The model, named by the function's own values, or by their texts.

        Example:
            >>> import bdi_pomdp as bp
            >>> def coin(side):
            ...     calls = {call: [(1, "over", None, call == side)] for call in "HT"}
            ...     return {} if side == "over" else {"peek": [(1, side, side, 0)], **calls}
            >>> round(bp.solve(bp.POMDP.from_function(coin, ["H", "T"], 0.9)).lower, 2)
            0.9
        """
        outcomes = list_outcomes(successors, start_chances(successors, starts), max_states)
        return build(cls, outcomes, discount, costs)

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
        The other arguments are those of `MDP.from_simulator`.

        Args:
            step: `step(state, action)` returns (next state, observation, reward), and perhaps
                `terminated`. With a third argument, it is handed a numpy generator.
            actions: a list, or their number. Every state must allow them all.

        Returns:
            The model, named by the simulator's own values, or by their texts.

        Example:
            >>> import bdi_pomdp as bp
            >>> def step(side, action, rng):
            ...     if action == "peek":
            ...         return side, side if rng.random() < 0.5 else "dark", 0
            ...     return side, "dark", float(action == side), True
            >>> model = bp.POMDP.from_simulator(step, ["H", "T"], ["peek", "H", "T"], 0.9)
            >>> round(bp.solve(model).lower, 1)
            0.8
        """
        checked_discount(discount)
        simulator = Simulator(step, starts, actions, terminal, key, observed=True)
        found = Exploration(simulator, samples, max_states, seed)
        model = estimate_pomdp(cls, found, discount, costs)
        announce(found)
        return model

    @property
    def n_observations(self) -> int:
        """The number of observations.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> model.n_observations
            2
        """
        return len(self.observation_names)

    def transition_matrix(self, action: Hashable) -> sparse.csr_array:
        """One action's transition probabilities.

        Args:
            action: its name or number.

        Returns:
            A sparse matrix, [state][next state].

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> model.transition_matrix(0).toarray().tolist()
            [[1.0, 0.0], [0.0, 1.0]]
        """
        return self.transitions[self.action_names.number(action)]

    def reward_table(self) -> Values:
        """The mean reward of each action in each state.

        Returns:
            A new array, [state][action]. Costs stay costs.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> model.reward_table().tolist()
            [[1.0], [0.0]]
        """
        return 0.0 - self.rewards if self.costs else self.rewards.copy()

    def observation_probabilities(self, belief: Distribution, action: Hashable) -> Values:
        """What may be observed after an action.

        Args:
            belief: a probability for each state, a dict of states' probabilities, or a state.
            action: its name or number.

        Returns:
            P(o | belief, action) for each observation o.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> model.observation_probabilities([1, 0], 0)
            array([0.8, 0.2])
        """
        number = self.action_names.number(action)
        return self._belief(belief) @ self.transitions[number] @ self.observations[number]

    def update(self, belief: Distribution, action: Hashable, observation: Hashable) -> Values:
        """Apply Bayes' rule to a belief.

        Args:
            belief: a probability for each state, a dict of states' probabilities, or a state.
            action: the name or number of the action taken.
            observation: that of the observation which followed. An impossible one is an error.

        Returns:
            The next belief.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> model.update(model.start, action=0, observation=1)
            array([0.2, 0.8])
        """
        number, seen = self.action_names.number(action), self.observation_names.number(observation)
        indicator = np.arange(self.n_observations) == seen
        joint = (self._belief(belief) @ self.transitions[number]) * (
            self.observations[number] @ indicator
        )
        if not joint.any():
            raise InputError(
                f"observation {self.observation_names[seen]!r} is impossible after action "
                f"{self.action_names[number]!r} from this belief; check the model and the belief"
            )
        return joint / joint.sum()

    def sample(
        self, state: Hashable, action: Hashable, generator: np.random.Generator
    ) -> tuple[Hashable, Hashable, float]:
        """Take one random step.

        Args:
            state, action: their names or numbers.
            generator: the source of randomness, such as `numpy.random.default_rng(0)`.

        Returns:
            The next state, the observation, and the action's mean reward or cost.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> import numpy as np
            >>> model.sample(0, 0, np.random.default_rng(0))
            (0, 0, 1.0)
        """
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"generator must be numpy.random.default_rng(seed), not {generator!r}")
        row, number = self.state_names.number(state), self.action_names.number(action)
        following = _draw(self.transitions[number], row, generator)
        seen = _draw(self.observations[number], following, generator)
        reward = float(0.0 - self.rewards[row, number] if self.costs else self.rewards[row, number])
        return self.state_names[following], self.observation_names[seen], reward

    def simulate(
        self, policy: object, *, trials: int = 1000, steps: int | None = None, seed: int = 0
    ) -> Values:
        """Run a policy from the start, many times.

        Args:
            policy: a solution, alpha vectors or a controller.
            trials: how many times.
            steps: the length of a trial. By default it is the policy's horizon, or else lasts
                until the discount leaves a millionth.
            seed: one seed gives one result.

        Returns:
            Each trial's discounted return, or cost.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.2, 0.8]]], [1, 0], 0.5)
            >>> sorted(set(model.simulate(bp.solve(model), trials=20, steps=2).tolist()))
            [0.0, 1.5]
        """
        returns = simulation.simulate(self, policy, trials, steps, seed)
        return 0.0 - returns if self.costs else returns

    def _follower(self, origin: Origin, policy: object) -> Follower:
        return pomdp_follower(self, origin, policy)

    def _axes(self) -> tuple[Names, ...]:
        return self.state_names, self.action_names, self.observation_names

    def _seen_at_start(self) -> simulation.Indices | None:
        """What the agent sees in each state before its first action, if that can differ."""
        return None

    def _stepper(self) -> simulation.Stepper:
        return simulation.matrix_stepper(self)

    def _belief(self, belief: Distribution) -> Values:
        if belief is None:
            raise InputError("belief must not be None; the first belief is model.start")
        return distribution("belief", belief, self.state_names)

    def _distributions(
        self, stacked: sparse.csr_array, outcomes: Names
    ) -> tuple[sparse.csr_array, ...]:
        """Check the rows `action * states + state`, scale them to 1, and split them by action."""
        rows = np.arange(stacked.shape[0])
        actions, states = np.divmod(rows, self.n_states)

        def describe(row: SupportsIndex) -> str:
            state, action = self.state_names[states[row]], self.action_names[actions[row]]
            return f"{'next ' * (outcomes.kind != 'state')}state {state!r}, action {action!r}"

        sums = check_rows(stacked, rows, actions, outcomes, describe, "add its outcomes")
        scales = np.where(np.abs(sums - 1) > FLOATING_POINT, sums, 1)
        data = stacked.data / np.repeat(scales, np.diff(stacked.indptr))
        arrays = data, stacked.indices.astype(np.int32), stacked.indptr.astype(np.int32)
        return split_by_action(sparse.csr_array(arrays, shape=stacked.shape), self.n_states)


def _require_all_pairs(listing: PairList, terminal: Mask) -> None:
    listed = np.zeros((len(listing.states), len(listing.actions)), bool)
    listed[listing.state, listing.action] = listed[terminal] = True
    if not listed.all():
        state, action = np.argwhere(~listed)[0]
        raise InputError(
            f"state {listing.states[state]!r}, action {listing.actions[action]!r} has no "
            "transitions; the agent cannot see its state, so give every action in every state, "
            "or list this one in terminal="
        )


def _stacked_observations(
    given: Matrices, listing: PairList, names: NameList
) -> tuple[sparse.csr_array, Names]:
    """The observations' matrix, with the row `action * states + next state`, and their names."""
    states, actions = listing.states, listing.actions
    matrices = per_action("observations", given, _LAYOUT, (states, actions))
    width = matrices.shapes[0][1]
    if isinstance(matrices, NestedDict):
        # It may leave out observations that never occur.
        names = None if names is None else list(names)
        width = width if names is None else len(names)
    elif len(matrices.shapes) != len(actions):
        raise InputError(
            f"observations must be {_LAYOUT} with {len(actions)} actions, not "
            f"{len(matrices.shapes)}"
        )
    adopt = states.given or isinstance(given, Mapping)
    sights = axis_names("observation", width, names, matrices.columns, adopt)
    ordered = [canonical("observations", m) for m in matrices.matrices(actions, states, sights)]
    for action, matrix in enumerate(ordered):
        if matrix.shape != (len(states), width):
            raise InputError(
                f"observations must be {_LAYOUT}, of one shape and with {len(states)} rows "
                f"for each action, but that of action {action} has shape {matrix.shape}"
            )
    return sparse.vstack(ordered, format="csr"), sights


def _storable(names: Names) -> Names:
    if not names.given or all(type(name) is str for name in names):
        return names
    convert: type = int if all(isinstance(name, Integral) for name in names) else str
    return Names(names.kind, len(names), map(convert, names))


def _draw(matrix: sparse.csr_array, row: int, generator: np.random.Generator) -> int:
    part = slice(*matrix.indptr[row : row + 2])
    return int(generator.choice(matrix.indices[part], p=matrix.data[part]))
