"""What every MDP solver returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values


@dataclass(frozen=True, eq=False)
class Solution:
    """Values, a policy, and a proof of how good the values are.

    No entry of `values` is further than `error_bound` from the true value, rounding included.
    `converged` says that this bound is within the tolerance, and otherwise `stopped` says why it
    is not. `policy` holds an action's number for each state.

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
    _states: Names | None = field(default=None, repr=False)
    _actions: Names | None = field(default=None, repr=False)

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

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """The name of the action to take in a state.

        Args:
            state: a state's name, or its number.
            step: the decisions made so far. It matters over a finite horizon.

        Returns:
            The action's name, or its number if actions have no names.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.MDP([[[1]], [[1]]], [[1, 2]], 0.5, action_names=["rest", "work"])
            >>> bp.solve(model).action(0)
            'work'
        """
        policy = self.policy
        if self.schedule is not None:
            policy = self.schedule[Names("step", len(self.schedule)).number(step)]
        action = int(policy[self._number(state)])
        return action if self._actions is None else self._actions[action]

    def _number(self, state: Hashable) -> int:
        return (self._states or Names("state", len(self.values))).number(state)
