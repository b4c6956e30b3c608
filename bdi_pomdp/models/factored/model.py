"""A POMDP whose states and observations are made of named variables."""

import copy
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.base import Model
from bdi_pomdp.models.factored.factors import Numbers, Variable
from bdi_pomdp.models.factored.joint_names import JointNames
from bdi_pomdp.models.factored.layout import StateLayout
from bdi_pomdp.models.factored.listing import (
    MAX_LISTED_PAIRS,
    Listing,
    first_states,
    listed,
    reachable_states,
)
from bdi_pomdp.models.factored.network import Network
from bdi_pomdp.models.factored.stepping import take_steps
from bdi_pomdp.models.mdp_checks import Distribution
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.models.simulation import Stepper

# A model that is too large to list is solved one value of its observed variables at a time.
MAX_UNLISTED_STATES, MAX_UNLISTED_HIDDEN, MAX_UNLISTED_MOVES = 50_000_000, 2**20, 500_000


class FactoredPOMDP(POMDP):
    """A `POMDP` that `read_model` has read from a POMDPX file.

    Its states are those that can be reached from the start. A state, an action or an observation
    may be given as a dict by variable, and is named by its values, joined by spaces. An observation
    includes the fully observed state variables, which are also known at the start.

    Attributes:
        state_variables, action_variables, observation_variables: each variable's values, by name.
            State variables that the file calls `rover_0` and `rover_1` are called `rover`.

    Example:
        >>> import bdi_pomdp as bp
        >>> from importlib.resources import files
        >>> model = bp.read_model(files("bdi_pomdp") / "examples/rover.pomdpx")
        >>> model.state_variables
        {'rover': ('rock', 'base', 'exit'), 'sample': ('good', 'bad')}
        >>> model.update(model.start, "check", {"rover": "base", "sensor": "good"}).round(1)
        array([0. , 0. , 0.8, 0.2, 0. , 0. ])
    """

    state_names: JointNames
    action_names: JointNames
    observation_names: JointNames

    def __init__(self, network: Network, discount: float) -> None:
        Model.__init__(self, discount, costs=False)
        if _least_first_states(network) * network.count(network.actions) > MAX_LISTED_PAIRS:
            _require_solvable_unlisted(network)
        codes, chances = first_states(network)
        states = reachable_states(network, codes)
        self._network, self._listing = network, None if states is None else listed(network, states)
        if self._listing is None:
            _require_solvable_unlisted(network)
        self.state_names = self._names("state", network.before, states)
        self.action_names = self._names("action", network.actions, None)
        sights = self._listing.sights if self._listing else None
        self.observation_names = self._names("observation", network.seen, sights)
        self.state_variables = self.state_names.variables
        self.action_variables = self.action_names.variables
        self.observation_variables = self.observation_names.variables
        self._sees_start = bool(np.ptp(codes // network.hidden_count))
        self.start = np.zeros(self.n_states)
        self.start[np.searchsorted(self.state_names.codes, codes)] = chances

    @property
    def transitions(self) -> tuple[sparse.csr_array, ...]:  # type: ignore[override]
        return self._listed().transitions

    @property
    def observations(self) -> tuple[sparse.csr_array, ...]:  # type: ignore[override]
        return self._listed().observations

    @property
    def rewards(self) -> Values:  # type: ignore[override]
        return self._listed().rewards

    def state_values(self, state: Hashable) -> dict[str, str]:
        """A state, by variable.

        Args:
            state: its name or number.

        Returns:
            The value of each state variable.

        Example:
            >>> import bdi_pomdp as bp
            >>> from importlib.resources import files
            >>> model = bp.read_model(files("bdi_pomdp") / "examples/rover.pomdpx")
            >>> model.state_values(2)
            {'rover': 'base', 'sample': 'good'}
        """
        return self.state_names.values(state)

    def observation_values(self, observation: Hashable) -> dict[str, str]:
        """An observation, by variable.

        Args:
            observation: its name or number.

        Returns:
            The value of each fully observed state variable, and of each observation variable.

        Example:
            >>> import bdi_pomdp as bp
            >>> from importlib.resources import files
            >>> model = bp.read_model(files("bdi_pomdp") / "examples/rover.pomdpx")
            >>> model.observation_values("base good")
            {'rover': 'base', 'sensor': 'good'}
        """
        return self.observation_names.values(observation)

    def start_given(self, values: Mapping[str, str]) -> Values:
        """The first belief, once some state variables are known.

        Args:
            values: by variable; usually those of the fully observed ones.

        Returns:
            A probability for each state.

        Example:
            >>> import bdi_pomdp as bp
            >>> from importlib.resources import files
            >>> model = bp.read_model(files("bdi_pomdp") / "examples/rover.pomdpx")
            >>> model.start_given({"rover": "base"})
            array([0. , 0. , 0.5, 0.5, 0. , 0. ])
        """
        if not isinstance(values, Mapping):
            raise InputError(f"values must be a dict by state variable, not {values!r}")
        digits, belief = self.state_names.digits(values), self.start.copy()
        support = np.flatnonzero(belief)
        for name, column in self.state_names.columns(support):
            belief[support[column != digits.get(name, column)]] = 0
        if not belief.any():
            raise InputError(f"the model never starts with {dict(values)}")
        return belief / belief.sum()

    def marginals(self, belief: Distribution) -> dict[str, dict[str, float]]:
        """What a belief says of each state variable.

        Args:
            belief: a probability for each state, a dict of states' probabilities, or a state.

        Returns:
            The probability of each value of each variable.

        Example:
            >>> import bdi_pomdp as bp
            >>> from importlib.resources import files
            >>> model = bp.read_model(files("bdi_pomdp") / "examples/rover.pomdpx")
            >>> model.marginals(model.start)["sample"]
            {'good': 0.5, 'bad': 0.5}
        """
        weights = self._belief(belief)
        support, result = np.flatnonzero(weights), {}
        for name, column in self.state_names.columns(support):
            values = self.state_variables[name]
            chances = np.bincount(column, weights[support], len(values))
            result[name] = dict(zip(values, chances.tolist(), strict=True))
        return result

    def _belief(self, belief: Distribution) -> Values:
        if isinstance(belief, Mapping) and any(isinstance(each, str) for each in belief.values()):
            belief = self.state_names.number(belief)
        return super()._belief(belief)

    def _seen_at_start(self) -> Numbers | None:
        return self.state_names.codes // self._network.hidden_count if self._sees_start else None

    def _unseen_start(self) -> Self:
        """The same model for an agent that sees nothing before its first action."""
        model = copy.copy(self)
        model._sees_start = False
        return model

    def _stepper(self) -> Stepper:
        return super()._stepper() if self._listing else partial(take_steps, self._network)

    def _layout(self) -> StateLayout:
        declared, hidden = self._network.count(self._network.before), self._network.hidden_count
        return StateLayout(declared // hidden, hidden, self.state_names.codes)

    def _listed(self) -> Listing:
        if self._listing is None:
            raise InputError(
                f"this needs the model's matrices, but it has over {MAX_LISTED_PAIRS:,} pairs of "
                "a state and an action; solve it with the solver search and no horizon, and run "
                "the solution's controller"
            )
        return self._listing

    def _names(self, kind: str, numbers: Sequence[int], codes: Numbers | None) -> JointNames:
        network = self._network
        aliases = {
            network.variables[each].name: name
            for slices in (network.before, network.after)
            for each, name in zip(slices, network.names, strict=True)
        }
        variables = [
            Variable(aliases.get(name, name), values)
            for name, values in (network.variables[each] for each in numbers)
        ]
        every = np.arange(network.count(numbers), dtype=np.int32) if codes is None else codes
        return JointNames(kind, variables, every, aliases)


def _least_first_states(network: Network) -> int:
    """A count that takes no time, so that a start that is far too wide is never spelled out."""
    lengths = (np.diff(factor.rows) for wave in network.start for factor in wave)
    return math.prod(int(each[each > 0].min()) for each in lengths)


def _require_solvable_unlisted(network: Network) -> None:
    states, hidden = network.count(network.before), network.hidden_count
    for count, limit, what in (
        (states, MAX_UNLISTED_STATES, "states"),
        (hidden, MAX_UNLISTED_HIDDEN, "joint values of its hidden variables"),
        (network.count(network.seen), MAX_UNLISTED_MOVES, "observations"),
        (
            states // hidden * network.count(network.actions),
            MAX_UNLISTED_MOVES,
            "pairs of an action and a value of its observed variables",
        ),
    ):
        if count > limit:
            raise InputError(
                f"{network.source}: the model has {count:,} {what}, over the limit of {limit:,}; "
                "use a smaller model"
            )
