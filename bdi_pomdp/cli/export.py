"""`bdi-pomdp export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from bdi_pomdp.cli.flags import JsonFlag, option
from bdi_pomdp.cli.output import print_json


def command(
    policy: Annotated[Path, Argument(help="A policy file.", metavar="POLICY")],
    output: Annotated[Path, option("FILE", "Its suffix picks the format.", "--output", "-o")],
    as_json: JsonFlag = False,
) -> None:
    """Write a policy as JSON (.json) or as a Python module with no dependencies (.py).

    Alpha vectors may also be written as .alpha or .policy, and a controller as .pg or .dot.
    """
    from bdi_pomdp.api.exporting import export

    export(policy, output)
    if as_json:
        print_json({"output": output, "bytes": output.stat().st_size})
    else:
        print(f"Wrote {output}.")
