"""`bdi-pomdp export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from bdi_pomdp.cli.flags import JsonFlag, option
from bdi_pomdp.cli.output import print_json


def command(
    output: Annotated[Path, option("FILE", "Its suffix picks the format.", "--output", "-o")],
    policy: Annotated[Path | None, Argument(help="A policy file.", metavar="POLICY")] = None,
    adapter: Annotated[
        str | None, option("NAME", "behaviortree (for a .hpp file) or jason (for a .java file).")
    ] = None,
    interval: Annotated[
        int | None, option("N", "For an adapter with no policy yet: plan every N decisions.")
    ] = None,
    features: Annotated[
        str | None, option("NAMES", "What an adapter takes and logs, beside the policy's own.")
    ] = None,
    package: Annotated[str | None, option("NAME", "The package of a Java class.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a policy as JSON (.json), or as code with no dependencies (.py, .hpp, .java).

    Alpha vectors may also be written as .alpha or .policy, and a controller as .pg or .dot.
    """
    from bdi_pomdp.api.exporting import export

    export(policy, output, adapter=adapter, interval=interval, features=features, package=package)
    if as_json:
        print_json({"output": output, "bytes": output.stat().st_size})
    else:
        print(f"Wrote {output}.")
