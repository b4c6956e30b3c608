"""What every MDP solver returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import Distribution
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.solvers.mdp.error_bounds import relative_bound
from bdi_pomdp.solvers.mdp.query import Query

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

    from bdi_pomdp.solvers.mdp.analysis import Analysis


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
    _terminal_values: Values | None = field(default=None, repr=False)
    # For a policy that mixes actions, the chance of each of the model's pairs.
    _pair_chances: Values | None = field(default=None, repr=False)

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

    def q_values(self, step: int = 0) -> Values:
        """The value of taking each action once, and following the policy from then on.

        Under average reward they are relative, as `bias` is.

        Args:
            step: the decisions made so far. It matters over a finite horizon.

        Returns:
            An array, [state][action]. An unavailable action has -inf, or inf when minimising.

        Example:
            >>> import bdi_pomdp as bp
            >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
            >>> names = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
            >>> solution = bp.solve(bp.MDP([run, fix], [[5, -3], [1, -1]], 0.9, **names))
            >>> solution.q_values().round(2).tolist()
            [[37.24, 30.52], [30.69, 32.52]]
        """
        return self._analysis().q_values(step)

    def chain(self, step: int = 0) -> "sparse.csr_array":
        """The Markov chain that the policy induces.

        Args:
            step: the decisions made so far. It matters over a finite horizon.

        Returns:
            A sparse matrix, [state][next state]. Terminal, goal and avoided states stay put, and
            a row sums to less than 1 by the chance of a transition that terminates.

        Example:
            >>> import bdi_pomdp as bp
            >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
            >>> names = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
            >>> solution = bp.solve(bp.MDP([run, fix], [[5, -3], [1, -1]], 0.9, **names))
            >>> solution.chain().toarray().tolist()
            [[0.7, 0.3], [1.0, 0.0]]
        """
        return self._analysis().chain(step)[: len(self.values), : len(self.values)]

    def stationary_distribution(self, start: Distribution = None) -> Values:
        """The share of time that the policy spends in each state, in the long run.

        Args:
            start: a state or a distribution; by default the model's. It matters only if the chain
                has several recurrent classes.

        Returns:
            A share for each state. Actions that last longer count for more.

        Example:
            >>> import bdi_pomdp as bp
            >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
            >>> names = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
            >>> solution = bp.solve(bp.MDP([run, fix], [[5, -3], [1, -1]], 0.9, **names))
            >>> solution.stationary_distribution().round(3).tolist()
            [0.769, 0.231]
        """
        return self._analysis().stationary_distribution(start)

    def simulate(
        self,
        steps: int | None = None,
        *,
        trials: int = 1,
        start: Distribution = None,
        seed: int = 0,
    ) -> "pd.DataFrame":
        """Draw paths that follow the policy. A path ends in a terminal, goal or avoided state.

        Args:
            steps: the most steps in a path; by default the horizon.
            trials: the number of paths.
            start: a state or a distribution; by default the model's, or else every state alike.
            seed: one seed gives one result.

        Returns:
            A row for each step: trial, step, state, action, next_state, and the action's mean
            reward or cost, and its duration, where the model has them.

        Example:
            >>> import bdi_pomdp as bp
            >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
            >>> names = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
            >>> solution = bp.solve(bp.MDP([run, fix], [[5, -3], [1, -1]], 0.9, **names))
            >>> solution.simulate(1, start="worn")
               trial  step state action next_state  reward
            0      0     0  worn    fix        new    -1.0
        """
        from bdi_pomdp.solvers.mdp.paths import simulate

        return simulate(self._analysis(), steps, trials, start, seed)

    def to_frame(self, *, q_values: bool = False) -> "pd.DataFrame":
        """The solution as a table.

        Args:
            q_values: whether to add a column `q_NAME` for each action.

        Returns:
            Each state's action and value, and its bias under average reward. The index has the
            levels `step` and `spent` too, where the actions depend on them.

        Example:
            >>> import bdi_pomdp as bp
            >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
            >>> names = {"state_names": ["new", "worn"], "action_names": ["run", "fix"]}
            >>> solution = bp.solve(bp.MDP([run, fix], [[5, -3], [1, -1]], 0.9, **names))
            >>> solution.to_frame().round(2).loc["worn"].to_dict()
            {'action': 'fix', 'value': 32.52}
        """
        return self._analysis().frame(q_values)

    def _analysis(self) -> "Analysis":
        from bdi_pomdp.solvers.mdp.analysis import Analysis

        return Analysis(self)

    def _number(self, state: Hashable) -> int:
        names = Names("state", len(self.values)) if self._model is None else self._model.state_names
        return names.number(state)
