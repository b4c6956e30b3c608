"""The flags that several commands share."""

from typing import Annotated

from typer import Option

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]
WorldFlag = Annotated[
    str | None,
    Option(metavar="NAME", help="tileworld, classic, city, an installed world, or module:Class."),
]
# `add_setting_flags` fills a parameter of this type and the name `settings`.
TypedSettings = dict[str, str] | None
JobsFlag = Annotated[int | None, Option(metavar="N", help="Cores for trials. Default: all.")]
ThreadsFlag = Annotated[
    int | None, Option(metavar="N", help="Threads for the solver. Default: one a core.")
]
SchedulerFlag = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
OverwriteFlag = Annotated[
    bool, Option("--overwrite", help="Discard the results that the folder holds.")
]
