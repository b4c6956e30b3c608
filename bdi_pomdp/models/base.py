"""What MDPs and POMDPs have in common: named states and actions, a discount, and a sense."""

import copy
from numbers import Real
from typing import Self

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.simulator.earnings import Earnings, measure
from bdi_pomdp.models.simulator.estimating import Origin
from bdi_pomdp.models.simulator.following import Follower


class Model:
    state_names: Names
    action_names: Names
    # For a model that was estimated, the number of steps behind it, and where they came from.
    samples: int | None = None
    origin: Origin | None = None

    def __init__(self, discount: float, costs: bool) -> None:
        if not isinstance(costs, bool | np.bool_):
            raise InputError("costs must be True or False; give the costs in place of the rewards")
        self.discount, self.costs = checked_discount(discount), bool(costs)

    @property
    def n_states(self) -> int:
        """The number of states.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.MDP([[[0, 1], [1, 0]]], rewards=[1, 2], discount=0.5).n_states
            2
        """
        return len(self.state_names)

    @property
    def n_actions(self) -> int:
        """The number of actions, whether or not every state offers them all.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.MDP([[[0, 1], [1, 0]]], rewards=[1, 2], discount=0.5).n_actions
            1
        """
        return len(self.action_names)

    def with_discount(self, discount: float) -> Self:
        """The same model under another discount.

        Args:
            discount: from 0 to 1.

        Returns:
            A new model that shares this one's arrays.

        Example:
            >>> import bdi_pomdp as bp
            >>> bp.MDP([[[1]]], rewards=[1], discount=0.5).with_discount(0.9)
            <MDP with 1 states, 1 actions, discount 0.9>
        """
        model = copy.copy(self)
        model._set_discount(checked_discount(discount))
        return model

    def evaluate_in_simulator(
        self, policy: object, *, trials: int = 1000, steps: int | None = None, seed: int = 0
    ) -> Earnings:
        """Run a policy in the simulator from which this model was estimated, on fresh samples.

        Args:
            policy: a solution, or a POMDP's alpha vectors or controller.
            trials: how many episodes.
            steps: the most steps in one. By default it is the policy's horizon, or else an episode
                lasts until it ends or the discount leaves a millionth.
            seed: one seed gives one result.

        Returns:
            The `mean` discounted return or cost, its 95% interval from `low` to `high`, each
            trial's in `returns`, and the number of `surprises`: trials that met a state or an
            observation which the estimate holds impossible.

        Example:
            >>> import bdi_pomdp as bp
            >>> model = bp.MDP.from_simulator(lambda n, action: (n - 1, 1, n == 1), [3], ["go"])
            >>> model.evaluate_in_simulator(bp.solve(model)).mean
            3.0
        """
        if self.origin is None:
            raise InputError("this model has no simulator, so a solver's bounds hold as they are")
        follower = self._follower(self.origin, policy)
        return measure(self.origin, follower, self.discount, trials, steps, seed)

    def _follower(self, origin: Origin, policy: object) -> Follower:
        raise NotImplementedError

    def _set_discount(self, discount: float) -> None:
        self.discount = discount

    def _axes(self) -> tuple[Names, ...]:
        return self.state_names, self.action_names

    def __repr__(self) -> str:
        sizes = "".join(f"{len(names):,} {names.kind}s, " for names in self._axes())
        sense = ", costs" * self.costs
        basis = f", estimated from {self.samples:,} samples" if self.samples else ""
        return f"<{type(self).__name__} with {sizes}discount {self.discount:g}{sense}{basis}>"


def checked_discount(discount: object) -> float:
    complaint = "discount must be a number from 0 to 1, not"
    if isinstance(discount, bool) or not isinstance(discount, Real):
        raise InputError(f"{complaint} {discount!r}", setting="discount")
    if not 0 <= (value := float(discount)) <= 1:
        hint = f"; did you mean {value / 100:g}?" if 2 < value <= 100 else ""
        raise InputError(f"{complaint} {discount}{hint}", setting="discount")
    return value
