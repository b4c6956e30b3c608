"""What every POMDP solver returns."""

import math
from dataclasses import dataclass, field
from numbers import Real

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.pomdp.blocks import BlockModel
from bdi_pomdp.solvers.pomdp.controllers import MooreMachine, machine_value, minimised, placed
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, start_value
from bdi_pomdp.solvers.pomdp.flat_model import flatten
from bdi_pomdp.solvers.pomdp.partitioning import split
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.shrinking import shrink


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
        seconds: the time taken, without that of compiling kernels.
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
    _plans: tuple[BlockModel, Plans] | MooreMachine | None = field(repr=False)

    def controller(self, loss: float | None = None) -> Controller:
        """The policy as a minimised finite-state controller, with its own exact `value`.

        Args:
            loss: the value that it may give up against the policy's bound, to save nodes. The
                default is the tolerance or, if greater, the lesser of 1% of that bound and 5% of
                the gap.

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
        if self._plans is None:
            raise InputError(
                f"{self.solver} gives a bound, with no plans to compile into a controller; "
                "use the solver search, pbvi or exact"
            )
        if loss is not None and not (isinstance(loss, Real) and 0 <= loss < math.inf):
            raise InputError(f"loss must be a number, 0 or more, not {loss!r}")
        clock = POMDPClock()
        if isinstance(self._plans, MooreMachine):
            model = split(flatten(self._model, self._horizon, clock), clock)
            plans = evaluate(model, placed(model, self._plans))
        else:
            model, plans = self._plans
        promised = min(-self.upper if self._model.costs else self.lower, start_value(model, plans))
        if loss is None:
            loss = max(self._tolerance, min(abs(promised) / 100, self.error_bound / 20))
        rounding = 1e-11 * abs(promised)
        plans = shrink(model, plans, promised - loss - rounding, max(loss, self._tolerance), clock)
        machine = minimised(model, plans)
        value = machine_value(model, machine)
        return Controller(
            self._model.action_names,
            self._model.observation_names,
            *machine,
            value=0.0 - value if self._model.costs else value,
            made_by=self.policy.made_by,
        )
