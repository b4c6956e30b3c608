"""`bdi-pomdp explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from bdi_pomdp.cli.flags import JsonFlag, WorldFlag, option
from bdi_pomdp.cli.output import print_json
from bdi_pomdp.common.errors import InputError


def command(
    policy: Annotated[Path, Argument(help="A policy file.")],
    output: Annotated[
        Path | None, option("FILE", "Draw to .png, .svg or .pdf, or write .dot.", "--output", "-o")
    ] = None,
    agent: Annotated[str | None, option("X,Y", "Show a table with the agent on this cell.")] = None,
    intention: Annotated[str | None, option("X,Y", "The cell that it is heading for.")] = None,
    world: WorldFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Say in words what a policy does and what made it, and draw where it deliberates."""
    from bdi_pomdp.api.explaining import explain

    start, goal = _cell("agent", agent), _cell("intention", intention)
    explanation = explain(policy, world=world, agent=start, intention=goal, output=output)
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
