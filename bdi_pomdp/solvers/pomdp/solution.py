"""What every POMDP solver returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.pomdp.controllers import machine_value, minimised
from bdi_pomdp.solvers.pomdp.evaluation import start_value
from bdi_pomdp.solvers.pomdp.layout import Layout
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.problem import Problem
from bdi_pomdp.solvers.pomdp.shrinking import shrink


@dataclass(frozen=True, eq=False)
class POMDPSolution:
    """Bounds on the optimal value at the start, and a policy.

    Costs stay costs. Acting greedily on `policy` earns at least `lower`, or costs at most `upper`;
    only `qmdp` and `fib` make no such promise. `converged` says that the gap, `error_bound`, is
    within the tolerance, and otherwise `stopped` says why it is not.
    """

    lower: float
    upper: float
    error_bound: float
    converged: bool
    iterations: int
    solver: str
    seconds: float
    stopped: str | None
    policy: AlphaVectors
    _model: POMDP = field(repr=False)
    _tolerance: float = field(repr=False)
    _plans: Callable[[], tuple[Problem, Layout, Plans]] | None = field(repr=False)

    def controller(self, loss: float | None = None) -> Controller:
        """The policy as a minimised finite-state controller, with its own exact `value`.

        It may give up `loss` against the policy's bound to save nodes. The default is the
        tolerance or, if greater, the lesser of 1% of that bound and 5% of the gap.
        """
        if self._plans is None:
            raise InputError(
                f"{self.solver} gives a bound, with no plans to compile into a controller; "
                "use the solver search, pbvi or exact"
            )
        if loss is not None and not (isinstance(loss, Real) and 0 <= loss < math.inf):
            raise InputError(f"loss must be a number, 0 or more, not {loss!r}")
        problem, layout, plans = self._plans()
        promised = min(
            -self.upper if self._model.costs else self.lower, start_value(problem, layout, plans)
        )
        if loss is None:
            loss = max(self._tolerance, min(abs(promised) / 100, self.error_bound / 20))
        rounding = 1e-11 * abs(promised)
        plans = shrink(
            problem, layout, plans, promised - loss - rounding, max(loss, self._tolerance)
        )
        machine = minimised(problem, layout, plans)
        value = machine_value(problem, layout, machine)
        return Controller(
            self._model.action_names,
            self._model.observation_names,
            *machine,
            value=0.0 - value if self._model.costs else value,
            made_by=self.policy.made_by,
        )
