"""What a solver sees of a discounted model: its Bellman operator, not its matrix.

    (Tv)(s) = max_a  r(s, a) + Σ_t q(t | s, a) v(t)

The weights q are probabilities times a discount. Actions may last different times, so a row's sum
may be anything between the operator's least and greatest discount, both below 1.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Choices = NDArray[np.integer[Any]]


class Residual(NamedTuple):
    """The range of Tv − v over all states, and how many states changed their action."""

    low: float
    high: float
    changed: int = 0


class BellmanOperator(Protocol):
    """A maximising operator on flat vectors of `size` values.

    One vector may be all that fits in memory, so no method allocates another unless it returns it.
    """

    @property
    def size(self) -> int:
        """The number of values."""

    @property
    def discounts(self) -> tuple[float, float]:
        """The least and the greatest row sum of q."""

    def lower_bound(self) -> Values:
        """A new vector v with Tv ≥ v, from which the iterations rise to the solution."""

    def sweep(self, values: Values) -> float:
        """One Gauss-Seidel pass in place, in any order. Returns the largest absolute change."""

    def backup(
        self, values: Values, out: Values | None = None, policy: Choices | None = None
    ) -> Residual:
        """Apply T once, leaving `values` as it is.

        Tv goes to `out`, which must be another array. `policy` becomes greedy in place: a state
        keeps its action unless another is better by more than rounding can explain.
        """

    def greedy(self, values: Values, margin: float) -> Choices:
        """In each state, the first action that is within `margin` of the best."""

    def fixed(self, policy: Choices) -> "BellmanOperator":
        """The operator that always follows `policy`. It is valid until `policy` changes."""

    def rounding(self, values: Values) -> float:
        """A bound on the floating-point error in any one entry of `backup(values)`."""


@runtime_checkable
class SelfEvaluating(Protocol):
    """Optional, for a fixed-policy operator that has a better way to its values than sweeping."""

    def evaluate(self, values: Values, target: float, sweeps: int | None = None) -> None:
        """Move `values` in place toward the fixed point, until the residual is about `target`.

        With `sweeps`, do no more than the work of that many.
        """
