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
        """The value of a state, given by its name."""
        return float(self.values[self._number(state)])

    def action(self, state: Hashable, step: int = 0) -> Hashable:
        """The name of the action to take in a state. `step` matters over a finite horizon."""
        policy = self.policy
        if self.schedule is not None:
            policy = self.schedule[Names("step", len(self.schedule)).number(step)]
        action = int(policy[self._number(state)])
        return action if self._actions is None else self._actions[action]

    def _number(self, state: Hashable) -> int:
        return (self._states or Names("state", len(self.values))).number(state)
