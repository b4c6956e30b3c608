"""`bdi-pomdp learn`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bdi_pomdp.cli.flags import JobsFlag, JsonFlag, TypedSettings, WorldFlag
from bdi_pomdp.cli.output import print_json, print_table, progress_bar
from bdi_pomdp.cli.settings import read_pairs
from bdi_pomdp.common.errors import InputError


def _option(text: str, metavar: str, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar)


def command(
    world: WorldFlag = None,
    logs: Annotated[Path | None, _option("Learn from a CSV or JSON Lines file.", "FILE")] = None,
    output: Annotated[
        Path | None, _option("The policy to write.", "FILE", "--output", "-o")
    ] = None,
    decisions: Annotated[
        float | None, _option("Decisions to simulate. Default: 3e6, and 2e8 in Tileworld.", "N")
    ] = None,
    seed: Annotated[int, _option("The same seed gives the same table.", "N")] = 0,
    jobs: JobsFlag = None,
    features: Annotated[
        str | None, _option("The logs' columns to decide by. Default: all others.", "A,B")
    ] = None,
    columns: Annotated[
        str | None,
        _option("The logs' names for episode, choice, reward and duration.", "reward=score,..."),
    ] = None,
    edges: Annotated[
        list[str] | None, _option("Where a number's bins meet; once a feature.", "NAME=2,5,10")
    ] = None,
    ends: Annotated[
        str | None, _option("What ends the logs' episodes. Default: inferred.", "goal|limit")
    ] = None,
    decimal: Annotated[
        str | None, _option("The logs' decimal mark, where it is in doubt.", "point|comma")
    ] = None,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> None:
    """Learn when to deliberate, from a simulator or from logs, and say whether it pays."""
    from bdi_pomdp.api.learning import learn

    if logs and output and logs.resolve() == output.resolve():
        raise InputError(f"the policy would overwrite the logs {logs}; name another file")
    with progress_bar("Learning") as progress:
        learned = learn(
            world,
            decisions=decisions,  # type: ignore[arg-type]
            seed=seed,
            jobs=jobs,
            logs=logs,
            features=features,
            columns=None if columns is None else read_pairs("--columns", columns.split(",")),
            edges={
                name: text.split(",")  # type: ignore[misc]
                for name, text in read_pairs("--edges", edges or []).items()
            },
            ends=ends,
            decimal=decimal,
            output=output,
            progress=progress,
            settings=settings,
        )
    if as_json:
        print_json({**learned.describe(), "output": output})
        return
    if learned.scores:
        print_table(
            ["agent", "effectiveness", "the table's gain", "95% interval"],
            (_row(name, *score, learned.gain) for name, score in learned.scores.items()),
        )
        print()
    print(learned)
    names = ", ".join(learned.policy.features)
    print(f"Wrote {output}, a table over {names}." if output else "Give -o FILE to keep the table.")


def _row(name: str, effectiveness: float, gain: Any, headline: Any) -> list[str]:
    shown = headline.shown
    if name == "learned":
        return [name, shown(effectiveness), "", ""]
    return [
        name,
        shown(effectiveness),
        shown(gain.mean),
        f"{shown(gain.low)} to {shown(gain.high)}",
    ]
