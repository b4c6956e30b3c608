"""Solve a model, or evaluate a policy on it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Unpack, overload

from numpy.typing import ArrayLike

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.mdp_checks import States
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.solvers.mdp.arguments import CostBound, MDPOptions, PolicyLike, SolveOptions
from bdi_pomdp.solvers.mdp.solving import evaluate_mdp_policy, solve_mdp
from bdi_pomdp.solvers.solution import Solution

if TYPE_CHECKING:
    from bdi_pomdp.solvers.pomdp.solution import POMDPSolution


@overload
def solve(
    model: MDP, solver: str = ..., tolerance: float | None = ..., **options: Unpack[MDPOptions]
) -> Solution: ...
@overload
def solve(
    model: POMDP, solver: str = ..., tolerance: float | None = ..., **options: Unpack[SolveOptions]
) -> POMDPSolution: ...
def solve(  # type: ignore[misc]
    model: MDP | POMDP,
    solver: str = "auto",
    tolerance: float | None = None,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: ArrayLike | None = None,
    initial: ArrayLike | Solution | None = None,
    time_limit: float | None = None,
    max_iterations: int | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
    seed: int = 0,
    goal: States = None,
    avoid: States = None,
    minimize: bool | None = None,
    cost_bound: CostBound | None = None,
    relative: bool = False,
) -> Solution | POMDPSolution:
    """Find the best policy and its values, with a proven bound on their error.

    For an MDP that is the solution v* of Bellman's equation,

        v(s) = max_a  r(s, a) + γ Σ_t p(t | s, a) v(t).

    Each solver stops once the residual Tv − v of a backup proves that `|v − v*|` is within the
    tolerance in every state, rounding included. For a POMDP it stops once the lower and upper
    bounds at the start belief are that close. A solve that stops short of the tolerance warns, and
    its result is not `converged`.

    Args:
        model: an `MDP` or a `POMDP`.
        solver: for an MDP, "auto", "value-iteration", "gauss-seidel", "policy-iteration",
            "modified-policy-iteration" or "linear-program". For a POMDP, "auto", "search", "exact",
            "pbvi", "fib" or "qmdp".
        tolerance: the error allowed; by default 1e-6 for an MDP and 1e-3 for a POMDP.
        objective: "probability" for the chance of reaching `goal`, or "average" for reward per unit
            of time. Otherwise it follows from the model's discount: "discounted" below 1, and
            "total" at 1. MDPs only, as are the last five arguments.
        horizon: the number of decisions, if it is finite.
        terminal_values: each state's value after the last of them. MDPs only.
        initial: values or a `Solution` to start from. MDPs only.
        time_limit: in seconds.
        max_iterations: no limit by default. MDPs only.
        progress: called after each iteration with an object that has `seconds`, `iterations` and
            `error`, and for a POMDP `lower`, `upper` and `vectors`. It may raise `StopIteration`.
        threads: all cores by default. An MDP's result does not depend on it.
        seed: for the POMDP solvers that sample.
        goal: a state, a list of states, a mask, or one of the model's labels. A total stops there,
            and is the best among the policies that are sure to arrive.
        avoid: likewise, states that must not be touched on the way.
        minimize: whether to seek the least value. By default costs are minimised, and rewards and
            chances maximised. The greatest cost is infinite if any policy may never arrive.
        cost_bound: for a chance, the most that may be spent on the way, or a pair (least, most).
        relative: whether the tolerance is a share of each state's value.

    Returns:
        A `Solution` for an MDP. For a POMDP, the bounds at its start belief and a policy.

    Example:
        >>> import bdi_pomdp as bp
        >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
        >>> solution = bp.solve(bp.MDP([run, fix], rewards=[[5, -3], [1, -1]], discount=0.9))
        >>> solution.values.round(2), solution.policy.tolist(), solution.converged
        (array([37.24, 32.52]), [0, 1], True)

        A gambler with 1 coin wants 2, and may bet at odds of 0.4:

        >>> bet = [[1, 0, 0], [0.6, 0, 0.4], [0, 0, 1]]
        >>> bp.solve(bp.MDP([bet]), objective="probability", goal=[2]).values.round(9)
        array([0. , 0.4, 1. ])
    """
    shared = SolveOptions(
        horizon=horizon, time_limit=time_limit, progress=progress, threads=threads
    )
    mdp_only = MDPOptions(
        objective=objective,
        terminal_values=terminal_values,
        initial=initial,
        max_iterations=max_iterations,
        goal=goal,
        avoid=avoid,
        minimize=minimize,
        cost_bound=cost_bound,
        relative=relative,
    )
    if type(model).__module__.startswith("stormpy"):
        model = MDP.from_stormpy(model)
    if not isinstance(model, POMDP):
        return solve_mdp(model, solver, tolerance, **(mdp_only | shared))
    for name, value in mdp_only.items():
        if value is not None and (name != "relative" or value):
            raise InputError(f"{name} is for MDPs, and this model is a POMDP; leave it out")
    from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

    return solve_pomdp(model, solver, tolerance, **(shared | {"seed": seed}))


def evaluate_policy(
    model: MDP,
    policy: PolicyLike | Solution,
    tolerance: float | None = None,
    *,
    objective: str | None = None,
    horizon: int | None = None,
    terminal_values: ArrayLike | None = None,
    time_limit: float | None = None,
    progress: Callable[[Progress], object] | None = None,
    threads: int | None = None,
    goal: States = None,
    avoid: States = None,
    minimize: bool | None = None,
    cost_bound: CostBound | None = None,
    relative: bool = False,
) -> Solution:
    """The values of a given policy in an MDP, with a proven bound on their error.

    They solve v(s) = r(s, π(s)) + γ Σ_t p(t | s, π(s)) v(t). The stopping rule is that of `solve`.

    Args:
        model: an `MDP`.
        policy: a list of each state's action, a dict from states to actions, a [state][action]
            table of probabilities, or a `Solution`.
        tolerance, objective, horizon, terminal_values, time_limit, progress, threads: as in
            `solve`.
        goal, avoid, minimize, cost_bound, relative: as in `solve`. A `Solution` brings its own
            goal, unless the call says what to evaluate.

    Returns:
        A `Solution` whose `values` are the policy's.

    Example:
        >>> import bdi_pomdp as bp
        >>> run, fix = [[0.7, 0.3], [0.1, 0.9]], [[1, 0], [1, 0]]
        >>> model = bp.MDP([run, fix], rewards=[[5, -3], [1, -1]], discount=0.9)
        >>> bp.evaluate_policy(model, [0, 0]).values.round(2)
        array([26.52, 17.83])
    """
    options = MDPOptions(
        objective=objective,
        horizon=horizon,
        terminal_values=terminal_values,
        time_limit=time_limit,
        progress=progress,
        threads=threads,
        goal=goal,
        avoid=avoid,
        minimize=minimize,
        cost_bound=cost_bound,
        relative=relative,
    )
    return evaluate_mdp_policy(model, policy, tolerance, options)
