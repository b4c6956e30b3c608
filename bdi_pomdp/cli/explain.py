"""`bdi-pomdp explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bdi_pomdp.cli.flags import JsonFlag, WorldFlag
from bdi_pomdp.cli.output import print_json
from bdi_pomdp.common.errors import InputError


def command(
    policy: Annotated[Path, Argument(help="A policy file.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Draw to a .png, .svg or .pdf file, or write .dot."),
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="X,Y", help="Show a table with the agent on this cell.")
    ] = None,
    intention: Annotated[
        str | None, Option(metavar="X,Y", help="The cell that this agent is heading for.")
    ] = None,
    world: WorldFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Say in words what a policy does and what made it, and draw where it deliberates."""
    from bdi_pomdp.api.explaining import explain

    explanation = explain(
        policy,
        world=world,
        agent=_cell("agent", agent),
        intention=_cell("intention", intention),
        output=output,
    )
    if as_json:
        print_json({**explanation.facts, "text": explanation.text, "output": output})
    else:
        print(explanation.text + (f"\nWrote {output}." if output else ""))


def _cell(name: str, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    try:
        x, y = map(int, text.strip("() ").split(","))
    except ValueError:
        raise InputError(f"--{name} should be a cell such as 3,4, not {text!r}") from None
    return x, y
