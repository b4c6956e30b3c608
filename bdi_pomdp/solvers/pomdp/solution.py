"""What every POMDP solver returns."""

import math
import warnings
from dataclasses import dataclass, field
from numbers import Real

from bdi_pomdp.common.arguments import checked_time_limit
from bdi_pomdp.common.errors import ConvergenceWarning, Give, InputError, Note
from bdi_pomdp.models.factored.model import FactoredPOMDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.controllers import (
    MooreMachine,
    ValuedMachine,
    machine_value,
    minimised,
    placed,
)
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, start_value
from bdi_pomdp.solvers.pomdp.flat_model import flatten
from bdi_pomdp.solvers.pomdp.partitioning import split
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.shrinking import shrink
from bdi_pomdp.solvers.table import RELAXATIONS

# The rest of a controller's time is for finding its exact value.
_SHRINKING_SHARE = 0.9
# The rest of a time limit that covers both is for the controller.
_SOLVING_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class POMDPSolution:
    """Bounds on the optimal value at the start, and a policy.

    Costs stay costs. Acting greedily on `policy` earns at least `lower`, or costs at most `upper`;
    only `qmdp` and `fib` make no such promise. `converged` says that the gap, `error_bound`, is
    within the tolerance, and otherwise `stopped` says why it is not.

    Attributes:
        lower: a proven lower bound on the optimal value at the model's start.
        upper: a proven upper bound on it.
        error_bound: `upper - lower`.
        converged: whether that gap is within the tolerance.
        iterations: backups for `search`, sweeps for `pbvi`, and steps for `exact`.
        solver: the solver that ran, which `auto` chooses.
        seconds: the time taken, without that of compiling or interpreting kernels.
        stopped: why it did not converge, or None.
        policy: the alpha vectors, with `action(belief)`, `value(belief)` and `save(path)`.

    Example:
        A prize is behind one of two doors. Listening is free, and right 9 times in 10.

        >>> import bdi_pomdp as bp
        >>> stay, reset = [[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]]
        >>> hear = [[0.9, 0.1], [0.1, 0.9]]
        >>> model = bp.POMDP(
        ...     [stay, reset, reset], [hear, reset, reset], [[0, 1, -4], [0, -4, 1]], 0.5,
        ...     action_names=["listen", "left", "right"],
        ... )
        >>> solution = bp.solve(model)
        >>> solution.converged, round(solution.lower, 2)
        (True, 0.33)
        >>> solution.policy.action([0.5, 0.5]), solution.policy.action([0.99, 0.01])
        ('listen', 'left')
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
    _horizon: int | None = field(repr=False)
    _plans: tuple[BlockModel, Plans] | MooreMachine | ValuedMachine | None = field(repr=False)
    _time_limit: float = field(default=math.inf, repr=False)

    def controller(
        self, loss: float | None = None, *, time_limit: float | None = None
    ) -> Controller:
        """The policy as a minimised finite-state controller, with its own exact `value`.

        Args:
            loss: the value that it may give up against the policy's bound, to save nodes. The
                default is the tolerance or, if greater, the lesser of 1% of that bound and 5% of
                the gap.
            time_limit: the seconds that compiling may take; by default, as many as the solve was
                allowed. Less time leaves more nodes, and at worst a `value` that is only a bound.

        Returns:
            A controller, which acts on observations alone and needs no belief.

        Example:
            >>> import bdi_pomdp as bp
            >>> stay, reset = [[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]]
            >>> hear = [[0.9, 0.1], [0.1, 0.9]]
            >>> rewards = [[0, 1, -4], [0, -4, 1]]
            >>> model = bp.POMDP([stay, reset, reset], [hear, reset, reset], rewards, 0.5)
            >>> controller = bp.solve(model).controller()
            >>> controller.nodes, round(controller.value, 3)
            (3, 0.333)
        """
        if self.solver in RELAXATIONS:
            raise InputError(
                f"{self.solver} gives a bound, with no plans to compile into a controller; "
                "use the solver search, pbvi or exact"
            )
        if loss is not None and not (isinstance(loss, Real) and 0 <= loss < math.inf):
            raise InputError(f"loss must be a number, 0 or more, not {loss!r}")
        seconds = self._time_limit if time_limit is None else checked_time_limit(time_limit)
        if self._plans is None:
            return self._from_unseen_start(loss, seconds)
        found = self._plans
        machine, value, exact = (
            found if isinstance(found, ValuedMachine) else self._compiled(found, loss, seconds)
        )
        made_by = dict(self.policy.made_by)
        if not exact:
            made_by["exact_value"] = False
            cause = "time ran out before the controller was evaluated, so its value is only a bound"
            warnings.warn(
                Note(cause, remedies=[Give("time_limit", "N", "with more seconds")]), None, 2
            )
        return Controller(
            self._model.action_names,
            self._model.observation_names,
            *machine,
            value=0.0 - value if self._model.costs else value,
            made_by=made_by,
        )

    def _compiled(
        self, found: tuple[BlockModel, Plans] | MooreMachine, loss: float | None, seconds: float
    ) -> ValuedMachine:
        clock, shrinking = POMDPClock(seconds), POMDPClock(_SHRINKING_SHARE * seconds)
        promised = -self.upper if self._model.costs else self.lower
        with clock.running(catch_interrupt=False), shrinking.running(catch_interrupt=False):
            if isinstance(found, MooreMachine):
                try:
                    model = split(flatten(self._model, self._horizon, clock), clock)
                    plans = evaluate(model, placed(model, found), clock=clock)
                except Stopped:
                    return ValuedMachine(found, promised, exact=False)
            else:
                model, plans = found
            promised = min(promised, start_value(model, plans))
            if loss is None:
                loss = max(self._tolerance, min(abs(promised) / 100, self.error_bound / 20))
            least = promised - loss - 1e-11 * abs(promised)
            plans = shrink(model, plans, least, max(loss, self._tolerance), shrinking)
            machine = minimised(model, plans)
            try:
                return ValuedMachine(machine, machine_value(model, machine, clock), exact=True)
            except Stopped:
                return ValuedMachine(machine, start_value(model, plans), exact=False)

    def _from_unseen_start(self, loss: float | None, seconds: float) -> Controller:
        """A controller has one start node, so it needs plans that begin with no observation."""
        from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

        assert isinstance(self._model, FactoredPOMDP)
        cause = "a controller acts before it observes, so it cannot use what is seen at the start"
        if self._model._listing is None:
            raise InputError(f"{cause}; use the alpha vectors")
        limit = min(seconds / 2, math.inf if self.converged else self.seconds)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution = solve_pomdp(
                self._model._unseen_start(),
                self.solver,
                self._tolerance,
                horizon=self._horizon,
                time_limit=None if limit == math.inf else limit,
                seed=self.policy.made_by["seed"],
            )
        warnings.warn(f"{cause}, and may earn less than the alpha vectors", Note, 3)
        return solution.controller(loss, time_limit=None if seconds == math.inf else seconds / 2)


class CompilingBudget:
    """Shares one time limit between a solve and, if it `compiles` one, its controller."""

    def __init__(self, time_limit: float | None, compiles: bool = True) -> None:
        self._total = None if time_limit is None else checked_time_limit(time_limit)
        self.for_solving = self._total and self._total * (_SOLVING_SHARE if compiles else 1)

    def left_by(self, solution: POMDPSolution) -> float | None:
        return self._total and max(self._total - solution.seconds, self._total / 100)
