"""A finite partially observable Markov decision process, checked once and stored sparsely.

The agent sees observations, not states, and so holds a belief b. After action a and observation o,

    b'(t) = O(o | t, a) Σ_s T(t | s, a) b(s) / P(o | b, a)
"""

import copy
from collections.abc import Hashable, Iterable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models import mdp_checks, simulation
from bdi_pomdp.models.mdp import NameList
from bdi_pomdp.models.mdp_arrays import as_matrix, canonical, list_tables
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Values

_LAYOUT = "[action][next state][observation]"
# A sum this near 1 is left alone, so that writing and reading a model changes nothing.
FLOATING_POINT = 1e-14


class POMDP:
    """States, actions, observations and rewards. The model keeps its own copy of each.

    Args:
        transitions: [action][state][next state]: an array, or a list of dense or sparse matrices.
        observations: [action][next state][observation], likewise.
        rewards: [state][action], or [state].
        discount: from 0 to 1. At 1, a solver needs a horizon.
        transition_rewards: [action][state][next state]. They add to `rewards`.
        start: a state, a dict of states' probabilities, or a probability for each state.
            Every state is equally likely by default.
        state_names, action_names, observation_names: strings or whole numbers. Anything else is
            kept as its text, since policy files store the names.
        costs: whether the rewards are costs, to be minimised.

    `transitions` and `observations` then hold a `csr_array` for each action, and `rewards` is
    always to be maximised: costs are stored negated.
    """

    def __init__(
        self,
        transitions: Any,
        observations: Any,
        rewards: Any = None,
        discount: float = 1.0,
        *,
        transition_rewards: Any = None,
        start: Any = None,
        state_names: NameList = None,
        action_names: NameList = None,
        observation_names: NameList = None,
        costs: bool = False,
    ) -> None:
        if not isinstance(costs, bool | np.bool_):
            raise InputError("costs must be True or False; give the costs in place of the rewards")
        self.costs = bool(costs)
        self.discount = mdp_checks.checked_discount(discount)
        listing = list_tables(
            transitions, rewards, transition_rewards, None, None, state_names, action_names
        )
        self.state_names, self.action_names = _storable(listing.states), _storable(listing.actions)
        seen = self._stacked_observations(observations)
        self.observation_names = _storable(Names("observation", seen.shape[1], observation_names))
        self.transitions = self._distributions("transition", listing.matrix, self.state_names)
        self.observations = self._distributions("observation", seen, self.observation_names)
        if not (valid := np.abs(listing.reward) <= mdp_checks.LARGEST_REWARD).all():
            raise InputError(
                f"{listing.describe(valid.argmin())} has the {'cost' if costs else 'reward'} "
                f"{listing.reward[valid.argmin()]:g}; give a number within "
                f"±{mdp_checks.LARGEST_REWARD:g}"
            )
        table = listing.reward.reshape(self.n_states, self.n_actions)
        self.rewards = 0.0 - table if costs else table
        weights = mdp_checks.start_distribution(start, listing.states)
        self.start = np.full(self.n_states, 1 / self.n_states) if weights is None else weights

    @property
    def n_states(self) -> int:
        return len(self.state_names)

    @property
    def n_actions(self) -> int:
        return len(self.action_names)

    @property
    def n_observations(self) -> int:
        return len(self.observation_names)

    def with_discount(self, discount: float) -> Self:
        """The same model under another discount, on the same memory."""
        model = copy.copy(self)
        model.discount = mdp_checks.checked_discount(discount)
        return model

    def transition_matrix(self, action: Hashable) -> sparse.csr_array:
        """[state][next state], for an action given by name."""
        return self.transitions[self.action_names.number(action)]

    def reward_table(self) -> Values:
        """Mean rewards as [state][action]. Costs stay costs."""
        return 0.0 - self.rewards if self.costs else self.rewards.copy()

    def observation_probabilities(self, belief: Any, action: Hashable) -> Values:
        """P(o | b, a) for each observation."""
        number = self.action_names.number(action)
        return self._belief(belief) @ self.transitions[number] @ self.observations[number]

    def update(self, belief: Any, action: Hashable, observation: Hashable) -> Values:
        """The belief after an action and the observation that followed it, by name or number."""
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
        """Take one step: the next state, the observation, and the mean reward (or cost)."""
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"generator must be numpy.random.default_rng(seed), not {generator!r}")
        row, number = self.state_names.number(state), self.action_names.number(action)
        following = _draw(self.transitions[number], row, generator)
        seen = _draw(self.observations[number], following, generator)
        reward = float(self.rewards[row, number])
        return (
            self.state_names[following],
            self.observation_names[seen],
            0.0 - reward if self.costs else reward,
        )

    def simulate(
        self, policy: Any, *, trials: int = 1000, steps: int | None = None, seed: int = 0
    ) -> NDArray[np.float64]:
        """The discounted return (or cost) of each trial of a solution, vectors or a controller.

        A trial lasts for the policy's horizon, or else until the discount leaves a millionth.
        """
        returns = simulation.simulate(self, policy, trials, steps, seed)
        return 0.0 - returns if self.costs else returns

    def _belief(self, belief: Any) -> Values:
        try:
            weights = mdp_checks.start_distribution(belief, self.state_names)
        except InputError as error:
            raise InputError(str(error).replace("start must", "belief must", 1)) from None
        if weights is None:
            raise InputError("belief must not be None; the first belief is model.start")
        return weights

    def _stacked_observations(self, given: Any) -> sparse.csr_array:
        if sparse.issparse(given) or isinstance(given, Mapping) or not isinstance(given, Iterable):
            raise InputError(f"observations must be {_LAYOUT}, a list of matrices")
        matrices = [
            canonical(as_matrix(f"observations[{action}], as [next state][observation],", each))
            for action, each in enumerate(given)
        ]
        if len(matrices) != self.n_actions:
            raise InputError(
                f"observations must be {_LAYOUT} with {self.n_actions} actions, not {len(matrices)}"
            )
        for action, matrix in enumerate(matrices):
            if matrix.shape != (self.n_states, matrices[0].shape[1]):
                raise InputError(
                    f"observations must be {_LAYOUT}, of one shape and with {self.n_states} rows "
                    f"for each action, but that of action {action} has shape {matrix.shape}"
                )
        return sparse.vstack(matrices, format="csr")

    def _distributions(
        self, kind: str, stacked: sparse.csr_array, outcomes: Names
    ) -> tuple[sparse.csr_array, ...]:
        """Check the rows `action * states + state`, scale them to 1, and split them by action."""

        def subject(row: Any) -> str:
            action, state = divmod(int(row), self.n_states)
            return (
                f"the {kind} probabilities of action {self.action_names[action]!r} "
                f"{'from' if kind == 'transition' else 'into'} state {self.state_names[state]!r}"
            )

        if not (valid := stacked.data >= 0).all():
            entry = valid.argmin()
            raise InputError(
                f"{subject(np.searchsorted(stacked.indptr, entry, 'right') - 1)} give "
                f"{outcomes.kind} {outcomes[stacked.indices[entry]]!r} {stacked.data[entry]:g}; "
                "probabilities lie between 0 and 1"
            )
        sums = stacked @ np.ones(stacked.shape[1])
        misses = np.abs(sums - 1)
        if not (valid := misses <= mdp_checks.SUM_TOLERANCE).all():
            row = valid.argmin()
            raise InputError(
                f"{subject(row)} sum to {sums[row]:.9g}, not 1; divide the row by its sum, or add "
                "the missing outcomes"
            )
        # Rows that are as near as floating point comes stay as they are, so that a model read back
        # from its own file is the same to the last bit.
        scales = np.where(misses > FLOATING_POINT, sums, 1)
        data = stacked.data / np.repeat(scales, np.diff(stacked.indptr))
        arrays = data, stacked.indices.astype(np.int32), stacked.indptr.astype(np.int32)
        return split_by_action(sparse.csr_array(arrays, shape=stacked.shape), self.n_states)

    def __repr__(self) -> str:
        return (
            f"<POMDP with {self.n_states:,} states, {self.n_actions:,} actions, "
            f"{self.n_observations:,} observations, discount {self.discount:g}"
            f"{', costs' * self.costs}>"
        )


def split_by_action(stacked: sparse.csr_array, n_states: int) -> tuple[sparse.csr_array, ...]:
    """One matrix for each action, from one with the row `action * states + state`."""
    firsts = range(0, stacked.shape[0], n_states)
    return tuple(stacked[first : first + n_states] for first in firsts)


def _storable(names: Names) -> Names:
    if not names.given or all(type(name) is str for name in names):
        return names
    convert: Any = int if all(isinstance(name, Integral) for name in names) else str
    return Names(names.kind, len(names), map(convert, names))


def _draw(matrix: sparse.csr_array, row: int, generator: np.random.Generator) -> int:
    part = slice(*matrix.indptr[row : row + 2])
    return int(generator.choice(matrix.indices[part], p=matrix.data[part]))
