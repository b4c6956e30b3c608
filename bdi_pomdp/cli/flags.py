"""The flags that several commands share."""

from typing import Annotated

from typer import Option


def option(metavar: str, help: str, *names: str) -> object:
    return Option(*names, metavar=metavar, help=help)


JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
WorldFlag = Annotated[
    str | None,
    option(
        "NAME",
        "tileworld, classic, nasa, mice, phoenix, truckworld, city, driving, an installed world, "
        "or module:Class.",
    ),
]
# `add_setting_flags` fills a parameter of this type and the name `settings`.
TypedSettings = dict[str, str] | None
JobsFlag = Annotated[int | None, option("N", "Cores for trials. Default: all.")]
ThreadsFlag = Annotated[int | None, option("N", "Threads for the solver. Default: one a core.")]
SchedulerFlag = Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")]
OverwriteFlag = Annotated[
    bool, Option("--overwrite", help="Discard the results that the folder holds.")
]
ColumnsFlag = Annotated[
    str | None,
    option(
        "reward=score,...", "The logs' names for episode, choice, reward, duration or timestamp."
    ),
]
DecimalFlag = Annotated[
    str | None, option("point|comma", "The logs' decimal mark, where it is in doubt.")
]
EncodingFlag = Annotated[str | None, option("NAME", "The logs' encoding, such as cp1251.")]
