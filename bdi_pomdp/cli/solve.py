"""`bdi-pomdp solve`."""

import math
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bdi_pomdp.cli.flags import JsonFlag, ThreadsFlag, option
from bdi_pomdp.cli.output import NOT_CONVERGED, print_json, print_table, progress_bar
from bdi_pomdp.cli.settings import read_pairs
from bdi_pomdp.common.errors import InputError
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

_MAX_STATES_SHOWN = 20


def command(
    file: Annotated[
        Path, Argument(help="A .pomdp, .mdp, .csv, .prism, .jani or .drn file, perhaps gzipped.")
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
        str | None, Option(help="For an MDP, 'average' optimises the reward per step.")
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            help="Write the policy: .npz, or for a POMDP .alpha, .policy, .pg or .dot. "
            "May be repeated.",
        ),
    ] = None,
    vectors: Annotated[
        bool, Option("--vectors", help="Put alpha vectors in a .npz file, not a controller.")
    ] = False,
    constants: Annotated[
        list[str] | None, option("K=4,...", "Values for a PRISM or JANI file's open constants.")
    ] = None,
    property: Annotated[
        str | None, option("NAME", "The property to answer: its name, or a formula in quotes.")
    ] = None,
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
    from bdi_pomdp.compiler.from_solution import PolicyOutputs
    from bdi_pomdp.formats.model_files import read_model
    from bdi_pomdp.formats.policies.suffixes import policy_format
    from bdi_pomdp.models.pomdp import POMDP

    for path in outputs or ():
        policy_format(path)
        if path.exists() and file.exists() and path.samefile(file):
            raise InputError(f"cannot write {path}: it is the model; give another name")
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
    files = PolicyOutputs(outputs or (), hidden, solver, horizon, vectors)
    if hidden and model.discount == 1 and horizon is None:
        raise InputError(
            f"{file}: with discount 1 the value may be infinite; give --horizon N, "
            "or --discount X below 1"
        )
    if not as_json:
        print(f"{file}: {repr(model).strip('<>')}", flush=True)
    request: Result = {"solver": solver, "tolerance": tolerance, "time_limit": time_limit}
    request |= {"horizon": horizon, "objective": objective, "threads": threads, "seed": seed}
    solution: Solution | POMDPSolution
    if isinstance(model, POMDP):
        solution, own = _solve_pomdp(model, request, files, as_json)
    else:
        solution, own = _solve_mdp(model, request, files, as_json)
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
        _print_result(result, at_start=model.start is not None)
    return None if solution.converged and files.written == list(files.holds) else NOT_CONVERGED


def _solve_pomdp(
    model: "POMDP", request: Result, files: "PolicyOutputs", quiet: bool
) -> tuple["POMDPSolution", Result]:
    from bdi_pomdp.api.solving import solve

    solution = solve(model, **request, progress=None if quiet else _BoundsTable())
    with progress_bar("Compiling the controller"):
        controller = files.write_pomdp(model, solution)
    return solution, {
        "observations": model.n_observations,
        "lower": solution.lower,
        "upper": solution.upper,
        "vectors": len(solution.policy),
        "controller_nodes": controller and controller.nodes,
        "controller_value": controller and controller.value,
    }


def _solve_mdp(
    model: "MDP", request: Result, files: "PolicyOutputs", quiet: bool
) -> tuple["Solution", Result]:
    from bdi_pomdp.api.solving import solve

    interrupted = threading.Event()
    with progress_bar("Solving") as show, noting_interrupt(interrupted):
        meter = ErrorMeter(show, request["tolerance"] or MDP_TOLERANCE)

        def progress(report: Progress) -> None:
            if interrupted.is_set():
                raise StopIteration
            meter(report)

        solution = solve(model, **request, progress=progress)
    files.write_table(model, solution)
    if not quiet and model.n_states <= _MAX_STATES_SHOWN:
        rows = [
            (str(state), str(solution.action(state)), f"{solution.value(state):.6f}")
            for state in model.state_names
        ]
        action = "action" if request["horizon"] is None else "first action"
        print_table(("state", action, "cost" if model.costs else "value"), rows, left=2)
    value, error = model.at_start(solution.values), solution.error_bound
    lower, upper = (value - error, value + error) if error < math.inf else (-error, error)
    return solution, {"lower": lower, "upper": upper}


def _print_result(result: Result, at_start: bool) -> None:
    measure = "cost" if result["costs"] else "value"
    if result["objective"] == "average":
        measure = "cost per step" if result["costs"] else "reward per step"
    lower, upper = result["lower"], result["upper"]
    where = "at the start" if at_start else "averaged over the states"
    if result["horizon"] is not None:
        where += f", with horizon {result['horizon']},"
    ending = "Converged" if result["converged"] else "Stopped before converging"
    print(f"{ending} after {result['seconds']:.2f} s (solver {result['solver']}).")
    print(f"The optimal {measure} {where} is {_interval(lower, upper)}.")
    if nodes := result.get("controller_nodes"):
        print(
            f"A controller of {nodes:,} node{'s' * (nodes > 1)} has the exact {measure} "
            f"{result['controller_value']:.{_places(lower, upper)}f}."
        )
    for path in result["outputs"]:
        print(f"Wrote {path}")


def _interval(lower: float, upper: float) -> str:
    """The bounds, rounded outwards so that what is printed is still true."""
    if math.isclose(lower, upper, rel_tol=1e-11, abs_tol=1e-11):
        return f"{lower:.10g}"
    places = _places(lower, upper)
    gap = upper - lower
    if math.isfinite(gap):
        scale = 10**places
        lower, upper = math.floor(lower * scale) / scale, math.ceil(upper * scale) / scale
    return f"from {lower:.{places}f} to {upper:.{places}f} (gap {gap:.2g})"


def _places(lower: float, upper: float) -> int:
    """Enough decimal places to show two digits of the gap."""
    if not 0 < upper - lower < math.inf:
        return 6
    return min(max(4, 1 - math.floor(math.log10(upper - lower))), 10)


class _BoundsTable:
    """Prints the bounds when the gap has shrunk fivefold, and at lengthening intervals."""

    def __init__(self) -> None:
        self._gap, self._due = math.inf, -math.inf

    def __call__(self, report: Progress) -> None:
        gap = report.error
        if gap >= self._gap / 5 and report.seconds < self._due:
            return
        if self._due == -math.inf:
            self._print("seconds", "lower", "upper", "gap", "vectors")
        self._gap = gap
        self._due = report.seconds + min(max(report.seconds / 2, 0.5), 10)
        bounds = f"{report.lower:.7g}", f"{report.upper:.7g}"
        self._print(f"{report.seconds:.2f}", *bounds, f"{gap:.3g}", f"{report.vectors:,}")

    @staticmethod
    def _print(*cells: str) -> None:
        print(" ".join(cell.rjust(12) for cell in cells), file=sys.stderr, flush=True)
