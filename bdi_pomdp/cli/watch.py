"""`bdi-pomdp watch`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

from bdi_pomdp.cli.flags import JsonFlag, TypedSettings, WorldFlag, option
from bdi_pomdp.cli.output import print_json, print_table
from bdi_pomdp.common.arguments import split_names


def command(
    agents: Annotated[
        str | None, option("A,B", "Default: bold, and the world's compiled agent or else cautious.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", help="The page.")] = Path("replay.html"),
    world: WorldFlag = "tileworld",
    seed: Annotated[int, Option(help="The seed, as in evaluate.")] = 0,
    trial: Annotated[int, Option(help="Which of that seed's trials to show.")] = 0,
    begin: Annotated[float, Option(help="The first time to show, in agent steps.")] = 0,
    end: Annotated[float | None, Option(help="The last time to show. Default: the end.")] = None,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> None:
    """Write a web page that replays agents side by side on the same trial."""
    from bdi_pomdp.reports.replay import measures_table
    from bdi_pomdp.trials.watching import watch
    from bdi_pomdp.worlds.registry import build_world

    built = build_world(world or "", {}, settings)
    names, end = None if agents is None else split_names(agents), math.inf if end is None else end
    replays = watch(built, names, output, seed=seed, trial=trial, begin=begin, end=end)
    if as_json:
        last = max(replay.end for replay in replays.values())
        measures = {agent: replay.measures for agent, replay in replays.items()}
        print_json({"output": output, "begin": begin, "end": last, "agents": measures})
    else:
        print_table(*measures_table(replays))
        print(f"\nWrote {output}; open it in a browser.")
