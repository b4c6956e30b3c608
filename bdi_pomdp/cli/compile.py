"""`bdi-pomdp compile`."""

import math
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from bdi_pomdp.cli.output import NOT_CONVERGED, JsonFlag, ShowProgress, print_json, progress_bar


def command(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The policy file to write.")
    ] = Path("policy.npz"),
    model: Annotated[str, typer.Option(help="cost-aware, paper or monitor.")] = "cost-aware",
    solver: Annotated[
        str,
        typer.Option(
            help="For a table: gauss-seidel, value-iteration, policy-iteration or "
            "modified-policy-iteration. For monitor: a POMDP solver."
        ),
    ] = "auto",
    tolerance: Annotated[
        float | None, typer.Option(help="The error to allow in the values.")
    ] = None,
    discount: Annotated[float | None, typer.Option(help="The discount for one step.")] = None,
    time_limit: Annotated[float | None, typer.Option(help="Stop after so many seconds.")] = None,
    threads: Annotated[int | None, typer.Option(help="Threads to use. Default: all.")] = None,
    as_json: JsonFlag = False,
    **settings: str,
) -> int | None:
    """Solve a meta-level model of Tileworld, and write its act/deliberate policy."""
    from bdi_pomdp.api.compiling import TOLERANCES, compile

    started = time.perf_counter()
    with progress_bar("compiling") as show:
        policy = compile(
            model=model,
            solver=solver,
            tolerance=tolerance,
            discount=discount,
            time_limit=time_limit,
            threads=threads,
            progress=_Closing(show, tolerance or TOLERANCES.get(model, 1e-6)),
            output=output,
            **settings,
        )
    made, seconds = policy.made_by, time.perf_counter() - started
    size = {"states": policy.space.size} if policy.kind == "table" else {"nodes": policy.nodes}
    if as_json:
        print_json({"output": output, "kind": policy.kind, **size, **made, "seconds": seconds})
    else:
        ((unit, count),) = size.items()
        print(
            f"Compiled the {made['model']} model for grid {made['settings']['grid']} in "
            f"{seconds:.1f} s: {made['solver']}, {made['iterations']:,} iterations, "
            f"error at most {made['error_bound']:.1e}."
        )
        kilobytes = math.ceil(output.stat().st_size / 1000)
        print(f"Wrote {output}: a {policy.kind} of {count:,} {unit}, {kilobytes:,} kB.")
    return None if made["converged"] else NOT_CONVERGED


class _Closing:
    """Shows the error's fall toward the tolerance, on a logarithmic scale."""

    def __init__(self, show: ShowProgress, tolerance: float) -> None:
        self._show, self._tolerance, self._first = show, tolerance, 0.0

    def __call__(self, now: Any) -> None:
        error = now.upper - now.lower if hasattr(now, "upper") else now.estimated_error
        if self._tolerance < error < math.inf:
            left = math.log(error / self._tolerance)
            self._first = max(self._first, left)
            self._show(1 - left / self._first, f"error about {error:.0e}")
