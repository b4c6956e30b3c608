"""Solve a meta-level model, and keep of the solution only what a running agent needs."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from bdi_pomdp.common.arguments import checked_tolerance, plain_name
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.common.progress import ErrorMeter, ShowProgress, or_silence
from bdi_pomdp.common.version import VERSION
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import HAS_PLAN, META_ACTIONS
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Category
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.meta_model import MetaModel, TableOperator, model_named

if TYPE_CHECKING:
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
    from bdi_pomdp.solvers.solution import Solution

# In tolerances. A table acts unless deliberating is better by more than the error can explain.
TIE_MARGIN = 2


@dataclass(frozen=True)
class CompileOptions:
    """None means the model's own tolerance, discount or time limit, and all the threads."""

    solver: str = "auto"
    tolerance: float | None = None
    discount: float | None = None
    time_limit: float | None = None
    threads: int | None = None
    progress: ShowProgress | None = None


def default_model(world: object, solver: str) -> MetaModel:
    """The world's first model, or with a note its fallback, where the first does not fit."""
    first = model_named(world, None)
    try:
        first.check(world, _vectors(solver))
    except InputError as error:
        if not first.fallback:
            raise
        warnings.warn(f"{error.cause}, so this is the {first.fallback} model", Note, stacklevel=3)
        return model_named(world, first.fallback)
    return first


def _vectors(solver: str) -> int:
    return 2 if plain_name(solver) == "value-iteration" else 1


def compile_policy(
    model: MetaModel, world: object, origin: Mapping[str, object], options: CompileOptions
) -> Table | AgeTable | Controller:
    """A table for an MDP, and a minimal controller for a POMDP. `origin` goes into its record."""
    solver, discount = plain_name(options.solver), model.checked_discount(options.discount)
    asked = options.tolerance
    tolerance = model.tolerance if asked is None else checked_tolerance(asked)
    model.check(world, _vectors(solver))
    if note := model.note(world):
        warnings.warn(note, Note, stacklevel=3)

    # The solvers take a second to import, and bad input need not wait for them.
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.solvers.mdp.solving import solve_mdp

    with blamed(f"the model {model.name}"):
        built = model.build(world, discount, options.threads)
    meter = ErrorMeter(or_silence(options.progress), tolerance)
    limit = model.time_limit if options.time_limit is None else options.time_limit
    policy: Table | AgeTable | Controller
    if isinstance(built, POMDP):
        from bdi_pomdp.solvers.pomdp.solution import CompilingBudget
        from bdi_pomdp.solvers.pomdp.solving import solve_pomdp

        budget = CompilingBudget(limit)
        limit = budget.for_solving
        bounds = solve_pomdp(
            built, solver, tolerance, time_limit=limit, progress=meter, threads=options.threads
        )
        policy = bounds.controller(time_limit=budget.left_by(bounds))
        outcome = _outcome(bounds, tolerance) | {"lower": bounds.lower, "upper": bounds.upper}
    elif isinstance(built, MDP):
        solution = solve_mdp(
            built, solver, tolerance, time_limit=limit, progress=meter, threads=options.threads
        )
        policy, outcome = tabulate(model, built, solution.policy), _outcome(solution, tolerance)
    elif model.implicit:
        solver = model.solver if solver == "auto" else solver
        policy, solution = compile_table(built, solver, tolerance, limit, meter)
        outcome = _outcome(solution, tolerance)
    else:
        raise InputError(f"the model {model.name} should build an MDP, not {built!r:.80}")
    policy.made_by = {**origin, "discount": discount, **outcome}
    return policy


def compile_table(
    operator: TableOperator,
    solver: str,
    tolerance: float,
    time_limit: float | None = None,
    progress: ErrorMeter | None = None,
) -> "tuple[Table | AgeTable, Solution]":
    from bdi_pomdp.solvers.mdp.iterations import solve_discounted

    margin = TIE_MARGIN * tolerance
    # An operator's products are small. BLAS threads gain nothing, and spin on a busy machine.
    with threadpool_limits(1, user_api="blas"):
        solution = solve_discounted(
            operator, solver, tolerance, time_limit=time_limit, progress=progress, tie_margin=margin
        )
    return operator.tabulate(solution.policy), solution


def tabulate(model: MetaModel, mdp: "MDP", actions: NDArray[np.integer]) -> Table:
    """The table over the model's features. In states that it lacks, the table is bold."""
    if sorted(map(str, mdp.action_names)) != sorted(META_ACTIONS):
        raise InputError(
            f"the model {model.name} should have action_names {META_ACTIONS}, "
            f"not {mdp.action_names!r:.80}"
        )
    states = [state if isinstance(state, tuple) else (state,) for state in mdp.state_names]
    for state in states:
        if len(state) != len(model.features):
            raise InputError(
                f"the model {model.name} has the features {model.features}, but a state named "
                f"{state!r:.80}; name each state by a tuple of their values"
            )
    columns = zip(model.features, zip(*states, strict=True), strict=True)
    features = [Category(name, _in_order(values)) for name, values in columns]
    space = StateSpace(features)
    require_memory(space.size, f"a table of {space.size:,} states", "give the model fewer features")
    choices = np.zeros(space.shape, np.uint8)
    for axis, feature in enumerate(features):
        if feature.name == HAS_PLAN:
            np.moveaxis(choices, axis, -1)[...] = np.logical_not(feature.values)
    numbers = [space.index(dict(zip(model.features, state, strict=True))) for state in states]
    choices.flat[numbers] = actions == mdp.action_names.number("deliberate")
    return Table.from_choices(space, META_ACTIONS, choices)


def _in_order(values: tuple[object, ...]) -> list[object]:
    """The distinct values: numbers from low to high, and then the others as they came."""
    return sorted(dict.fromkeys(values), key=lambda v: v if isinstance(v, int | float) else np.inf)


def _outcome(solution: "Solution | POMDPSolution", tolerance: float) -> dict[str, object]:
    return {
        "solver": solution.solver,
        "tolerance": tolerance,
        "iterations": solution.iterations,
        "error_bound": float(solution.error_bound),
        "converged": bool(solution.converged),
        "release": VERSION,
    }
