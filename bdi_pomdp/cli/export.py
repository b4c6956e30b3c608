"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from bdi_pomdp.cli.output import JsonFlag, print_json


def command(
    policy: Annotated[Path, typer.Argument(help="A policy file.", metavar="POLICY")],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", help="Its suffix picks the format.", metavar="FILE"),
    ],
    json: JsonFlag = False,
) -> None:
    """Write a policy as JSON (.json) or as a Python module with no dependencies (.py).

    Alpha vectors may also be written as .alpha or .policy, and a controller as .pg or .dot.
    """
    from bdi_pomdp.api.exporting import export

    export(policy, output)
    if json:
        print_json({"output": output, "bytes": output.stat().st_size})
    else:
        print(f"Wrote {output}.")
