"""`bdi-pomdp solve`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bdi_pomdp.cli.flags import JsonFlag, ThreadsFlag, option
from bdi_pomdp.cli.output import NOT_CONVERGED, print_json, progress_bar
from bdi_pomdp.cli.questions import (
    AvoidFlag,
    ConstantsFlag,
    CostBoundFlag,
    GoalFlag,
    MinimizeFlag,
    PropertyFlag,
    RelativeFlag,
    read_cost_bound,
)
from bdi_pomdp.cli.settings import read_pairs
from bdi_pomdp.cli.solve_output import BoundsTable, print_result, print_states
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.interrupts import noting_interrupt
from bdi_pomdp.common.progress import ErrorMeter, Progress
from bdi_pomdp.solvers.table import MDP_TOLERANCE

if TYPE_CHECKING:
    from bdi_pomdp.compiler.from_solution import PolicyOutputs
    from bdi_pomdp.models.mdp import MDP
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.solvers.pomdp.solution import POMDPSolution
    from bdi_pomdp.solvers.solution import Solution

Result = dict[str, Any]

# The arguments that say what is asked of an MDP, as a property does too.
_ASKING = ("objective", "goal", "avoid", "minimize", "horizon", "cost_bound")


def command(
    file: Annotated[
        Path,
        Argument(
            help="A .pomdp, .pomdpx, .mdp, .csv, .prism, .jani or .drn file, perhaps gzipped."
        ),
    ],
    solver: Annotated[
        str,
        Option(
            help="For a POMDP: search, pbvi, qmdp, fib or exact. For an MDP: value-iteration, "
            "gauss-seidel, policy-iteration, modified-policy-iteration or linear-program."
        ),
    ] = "auto",
    tolerance: Annotated[
        float | None,
        Option(help="The gap to reach for a POMDP (0.001), or the error for an MDP (1e-6)."),
    ] = None,
    time_limit: Annotated[
        float | None, Option(help="Stop solving after this many seconds. Ctrl-C also stops it.")
    ] = None,
    horizon: Annotated[int | None, Option(help="The number of decisions, if finite.")] = None,
    discount: Annotated[float | None, Option(help="Use this discount, not the file's.")] = None,
    objective: Annotated[
        str | None,
        Option(help="For an MDP: average (reward per step), or probability (of reaching --goal)."),
    ] = None,
    goal: GoalFlag = None,
    avoid: AvoidFlag = None,
    minimize: MinimizeFlag = None,
    cost_bound: CostBoundFlag = None,
    relative: RelativeFlag = False,
    outputs: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            help="Write the policy: .npz, .json, .py, .hpp or .java; for an MDP also .csv, with "
            "the values; for a POMDP also .alpha, .policy, .pg or .dot. May be repeated.",
        ),
    ] = None,
    vectors: Annotated[
        bool, Option("--vectors", help="Put alpha vectors in a .npz file, not a controller.")
    ] = False,
    q_values: Annotated[
        bool, Option("--q-values", help="Give a .csv output a column for each action's Q-value.")
    ] = False,
    constants: ConstantsFlag = None,
    property: PropertyFlag = None,
    properties: Annotated[
        Path | None, option("FILE", "Named properties. Default: the .props file beside the model.")
    ] = None,
    columns: Annotated[
        str | None, option("state=from,...", "A table's own names for its columns.")
    ] = None,
    decimal: Annotated[
        str | None, option("point|comma", "A table's decimal mark, where it is in doubt.")
    ] = None,
    encoding: Annotated[
        str | None, option("NAME", "The file's encoding, if not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    threads: ThreadsFlag = None,
    seed: Annotated[int, Option(help="For the solvers that sample.")] = 0,
    as_json: JsonFlag = False,
) -> int | None:
    """Solve an MDP or POMDP file, and bound the optimal value at its start.

    The exit status is 3 if it stopped before converging; the best policy so far is still written.
    """
    from bdi_pomdp.compiler.from_solution import PolicyOutputs, check_output
    from bdi_pomdp.formats.model_files import read_model
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.solvers.solution import Solution

    for path in outputs or ():
        check_output(path, file)
    model = read_model(
        file,
        discount=discount,
        encoding=encoding,
        columns=None if columns is None else read_pairs("--columns", columns.split(",")),
        decimal=decimal,
        constants=",".join(constants) if constants else None,
        property=property,
        properties=properties,
    )
    hidden = isinstance(model, POMDP)
    files = PolicyOutputs(outputs or (), hidden, solver, horizon, vectors, q_values)
    if hidden and model.discount == 1 and horizon is None:
        raise InputError(
            f"{file}: with discount 1 the value may be infinite; give --horizon N, "
            "or --discount X below 1"
        )
    request: Result = {"solver": solver, "tolerance": tolerance, "time_limit": time_limit}
    request |= {"horizon": horizon, "objective": objective, "threads": threads, "seed": seed}
    request |= {"goal": goal, "avoid": avoid, "minimize": minimize, "relative": relative}
    request["cost_bound"] = read_cost_bound(cost_bound)
    if not isinstance(model, POMDP):
        _require_one_question(file, model, request, by_property=property is not None)
        request |= {key: model.states_typed(key, request[key]) for key in ("goal", "avoid")}
    if not as_json:
        print(f"{file}: {repr(model).strip('<>')}", flush=True)
    solution: Solution | POMDPSolution
    if isinstance(model, POMDP):
        solution, own = _solve_pomdp(model, request, files, as_json)
    else:
        solution, own = _solve_mdp(model, request, files)
    result: Result = {
        "file": file,
        "kind": "pomdp" if hidden else "mdp",
        "states": model.n_states,
        "actions": model.n_actions,
        "discount": model.discount,
        "horizon": horizon,
        "objective": objective or ("discounted" if model.discount < 1 else "total"),
        "costs": model.costs,
        **{key: getattr(solution, key) for key in ("solver", "converged", "iterations", "seconds")},
        **own,
        "outputs": files.written,
    }
    if as_json:
        print_json(result)
    else:
        if not isinstance(model, POMDP) and isinstance(solution, Solution):
            print_states(model, solution, result)
        print_result(model, result, has_goal=bool(goal or result.get("property")))
    return None if solution.converged and files.written == list(files.holds) else NOT_CONVERGED


def _solve_pomdp(
    model: "POMDP", request: Result, files: "PolicyOutputs", quiet: bool
) -> tuple["POMDPSolution", Result]:
    from bdi_pomdp.api.solving import solve
    from bdi_pomdp.solvers.pomdp.solution import CompilingBudget

    budget = CompilingBudget(request["time_limit"], files.compiles)
    request = request | {"time_limit": budget.for_solving}
    solution = solve(model, **request, progress=None if quiet else BoundsTable())
    with progress_bar("Compiling the controller"):
        controller = files.write_pomdp(model, solution, budget.left_by(solution))
    return solution, {
        "observations": model.n_observations,
        "lower": solution.lower,
        "upper": solution.upper,
        "vectors": len(solution.policy),
        "controller_nodes": controller and controller.nodes,
        "controller_value": controller and controller.value,
        "controller_value_is_exact": controller and controller.made_by.get("exact_value", True),
    }


def _solve_mdp(model: "MDP", request: Result, files: "PolicyOutputs") -> tuple["Solution", Result]:
    from bdi_pomdp.api.solving import solve
    from bdi_pomdp.solvers.mdp.analysis import start_bounds

    interrupted = threading.Event()
    with progress_bar("Solving") as show, noting_interrupt(interrupted):
        meter = ErrorMeter(show, request["tolerance"] or MDP_TOLERANCE)

        def progress(report: Progress) -> None:
            if interrupted.is_set():
                raise StopIteration
            meter(report)

        solution = solve(model, **request, progress=progress)
    files.write_table(model, solution)
    lower, upper = start_bounds(solution)
    question = model.question if not any(request[key] is not None for key in _ASKING) else None
    assert solution._query is not None
    return solution, {
        "objective": solution._query.objective,
        "horizon": solution._query.horizon,
        "minimize": solution._query.minimize,
        "property": question and (question.name or question.formula),
        "holds": question and question.holds(lower, upper),
        "lower": lower,
        "upper": upper,
    }


def _require_one_question(file: Path, model: "MDP", request: Result, by_property: bool) -> None:
    asked = [key for key in _ASKING if request[key] is not None]
    if asked and by_property:
        flag = "--minimize or --maximize" if asked[0] == "minimize" else f"--{asked[0]}"
        raise InputError(f"--property says what to solve; leave out {flag.replace('_', '-')}")
    if model.labels and not (asked or model.query or model.discount < 1):
        names = ", ".join(model.property_names[:20])
        choice = Give("property", "NAME", f"(one of {names})" if names else "or a formula")
        raise InputError(
            f"{file} does not say what to solve", remedies=[choice, Give("goal", "LABEL")]
        )
