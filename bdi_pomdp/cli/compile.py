"""`bdi-pomdp compile`."""

import math
import time
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from bdi_pomdp.cli.flags import JsonFlag, ThreadsFlag, TypedSettings, WorldFlag, option
from bdi_pomdp.cli.output import NOT_CONVERGED, print_json, progress_bar


def command(
    context: Context,
    output: Annotated[Path, option("FILE", "The policy.", "--output", "-o")] = Path("policy.npz"),
    world: WorldFlag = "tileworld",
    model: Annotated[
        str,
        Option(
            help="Default: the world's first. Tileworld has cost-aware, age-aware, adaptive, "
            "paper and monitor, and takes age-aware where cost-aware does not fit.",
            show_default=False,
        ),
    ] = "cost-aware",
    solver: Annotated[str, Option(help="A solver of the command solve.")] = "auto",
    tolerance: Annotated[float | None, Option(help="The error to allow in the values.")] = None,
    discount: Annotated[
        float | None,
        Option(help="The discount for a step, or for a round in age-aware, adaptive and errands."),
    ] = None,
    time_limit: Annotated[float | None, Option(help="Stop after so many seconds.")] = None,
    threads: ThreadsFlag = None,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> int | None:
    """Solve one of a world's meta-level models, and write its policy."""
    from bdi_pomdp.api.compiling import compile

    started, source = time.perf_counter(), context.get_parameter_source("model")
    with progress_bar("Compiling") as show:
        policy = compile(
            world=world or "",
            model=model if source and source.name == "COMMANDLINE" else None,
            solver=solver,
            tolerance=tolerance,
            discount=discount,
            time_limit=time_limit,
            threads=threads,
            progress=show,
            output=output,
            settings=settings,
        )
    made, seconds = policy.made_by, time.perf_counter() - started
    (count, unit), grid = policy.measure(), made["settings"].get("grid")
    if as_json:
        print_json({"output": output, "kind": policy.kind, unit: count, **made, "seconds": seconds})
    else:
        print(
            f"Compiled the {made['model']} model{f' for grid {grid}' if grid else ''} in "
            f"{seconds:.1f} s: {made['solver']}, {made['iterations']:,} iterations, "
            f"error at most {made['error_bound']:.1e}."
        )
        kilobytes = math.ceil(output.stat().st_size / 1000)
        article = "an" if policy.kind[0] in "aeiou" else "a"
        print(f"Wrote {output}: {article} {policy.kind} of {count:,} {unit}, {kilobytes:,} kB.")
    return None if made["converged"] else NOT_CONVERGED
