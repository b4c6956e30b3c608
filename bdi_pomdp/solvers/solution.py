"""What every MDP solver returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.error_bounds import relative_bound
from bdi_pomdp.solvers.mdp.query import Query


@dataclass(frozen=True, eq=False)
class Solution:
    """Values, a policy, and a proof of how good the values are.

    No entry of `values` is further than `error_bound` from the true value, rounding included.
    `converged` says that this bound is within the tolerance (or, with `relative=True`, that
    `relative_error_bound` is), and otherwise `stopped` says why it is not. `policy` holds an
    action's number for each state.

    Under a cost bound `schedule` is [cost spent][state], with cost counted in `cost_unit`, or
    [step][cost spent][state] if there is a horizon too.

    Over a finite horizon, `values` and `policy` are those of the first step, and `schedule` holds
    the actions of every step, as [step][state]. Under average reward, `values` holds each state's
    gain, and `bias` the relative values, unless the model has several end components.

    Example:
        >>> import bdi_pomdp as bp
        >>> solution = bp.solve(bp.MDP([[[1]]], rewards=[[1]], discount=0.5))
        >>> solution.values.round(6), solution.converged, solution.error_bound <= 1e-6
        (array([2.]), True, True)
    """

    values: Values
    policy: Choices
    error_bound: float
    converged: bool
    iterations: int
    solver: str
    seconds: float
    stopped: str | None = None
    schedule: Choices | None = field(default=None, repr=False)
    bias: Values | None = field(default=None, repr=False)
    cost_unit: float | None = field(default=None, repr=False)
    _errors: Values | None = field(default=None, repr=False)
    _model: MDP | None = field(default=None, repr=False)
    _query: Query | None = field(default=None, repr=False)

    @property
    def state_errors(self) -> Values:
        """A bound on the error of each entry of `values`. It is 0 where the value is exact.

        Example:
            >>> import bdi_pomdp as bp
            >>> coin = bp.MDP([[[0, 0.5, 0.5], [0, 1, 0], [0, 0, 1]]])
            >>> errors = bp.solve(coin, objective="probability", goal=[1]).state_errors
            >>> bool(errors[0] < 1e-12), errors[1:]
            (True, array([0., 0.]))
        """
        errors = self.error_bound if self._errors is None else self._errors
        return np.broadcast_to(errors, self.values.shape)

    @property
    def relative_error_bound(self) -> float:
        """A bound on each entry's error, as a share of its true value.

        Example:
            >>> import bdi_pomdp as bp
            >>> rare = bp.MDP([[[0, 1e-25, 1], [0, 1, 0], [0, 0, 1]]])
            >>> bp.solve(rare, objective="probability", goal=[1]).relative_error_bound < 1e-12
            True
        """
        return relative_bound(self.values, self.state_errors)

    def value(self, state: Hashable) -> float:
        """The value of a state, given by its name.

        Args:
            state: a state's name, or its number.

        Returns:
            Its entry of `values`.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.MDP([[[1]]], rewards=[[1]], discount=0.5, state_names=["home"])
            >>> round(bp.solve(model).value("home"), 6)
            2.0
        """
        return float(self.values[self._number(state)])

    def action(self, state: Hashable, step: int = 0, *, spent: float = 0) -> Hashable:
        """The name of the action to take in a state.

        Args:
            state: a state's name, or its number.
            step: the decisions made so far. It matters over a finite horizon.
            spent: the cost so far. It matters under a cost bound.

        Returns:
            The action's name, or its number if actions have no names.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.MDP([[[1]], [[1]]], [[1, 2]], 0.5, action_names=["rest", "work"])
            >>> bp.solve(model).action(0)
            'work'
        """
        policy = self.policy if self.schedule is None else self.schedule
        if policy.ndim > 1 + (self.cost_unit is not None):
            policy = policy[Names("step", len(policy)).number(step)]
        elif self.cost_unit is not None and step:
            raise InputError("these actions depend on the cost, not the step; give it as spent=")
        if self.cost_unit is not None:
            if not spent >= 0:
                raise InputError(f"spent must be 0 or more, not {spent!r}")
            policy = policy[round(min(spent / self.cost_unit, len(policy) - 1))]
        action = int(policy[self._number(state)])
        return action if self._model is None else self._model.action_names[action]

    def _number(self, state: Hashable) -> int:
        names = Names("state", len(self.values)) if self._model is None else self._model.state_names
        return names.number(state)
