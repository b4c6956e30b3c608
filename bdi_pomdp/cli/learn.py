"""`bdi-pomdp learn`."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from bdi_pomdp.cli.flags import (
    ColumnsFlag,
    DecimalFlag,
    EncodingFlag,
    JobsFlag,
    JsonFlag,
    SchedulerFlag,
    TypedSettings,
    WorldFlag,
    option,
)
from bdi_pomdp.cli.main import INTERRUPTED
from bdi_pomdp.cli.output import print_json, print_table, progress_bar
from bdi_pomdp.cli.settings import read_pairs
from bdi_pomdp.common.errors import InputError

if TYPE_CHECKING:
    from bdi_pomdp.learning.verdict import Gain


def command(
    world: WorldFlag = None,
    logs: Annotated[
        list[Path] | None, option("FILE", "Learn from a CSV or JSON Lines file.")
    ] = None,
    output: Annotated[Path | None, option("FILE", "The policy to write.", "--output", "-o")] = None,
    report: Annotated[str | None, option("FILE", "An HTML report to write.")] = None,
    decisions: Annotated[
        float | None, option("N", "Decisions to simulate. Default: by the world's speed.")
    ] = None,
    seed: Annotated[int, option("N", "The same seed gives the same table.")] = 0,
    time_limit: Annotated[float | None, option("SECONDS", "The most time to take.")] = None,
    experience: Annotated[
        str | None, option("FILE", "Keep what is simulated here, and carry on from it.")
    ] = None,
    jobs: JobsFlag = None,
    scheduler: SchedulerFlag = None,
    features: Annotated[
        str | None, option("A,B", "The logs' columns to decide by. Default: all others.")
    ] = None,
    columns: ColumnsFlag = None,
    edges: Annotated[
        list[str] | None, option("NAME=2,5,10", "Where a number may be cut; once a feature.")
    ] = None,
    ends: Annotated[
        str | None, option("goal|limit", "What ends the logs' episodes. Default: inferred.")
    ] = None,
    decimal: DecimalFlag = None,
    encoding: EncodingFlag = None,
    as_json: JsonFlag = False,
    settings: TypedSettings = None,
) -> int:
    """Learn when to deliberate, from a simulator or from logs, and say whether it pays."""
    from bdi_pomdp.api.learning import learn

    log = _only_log(logs or [], output)
    with progress_bar("Learning") as progress:
        learned = learn(
            world,
            decisions=decisions,  # type: ignore[arg-type]
            seed=seed,
            jobs=jobs,
            time_limit=time_limit,
            experience=experience,
            scheduler=scheduler,
            logs=log,
            features=features,
            columns=None if columns is None else read_pairs("--columns", columns.split(",")),
            edges={
                name: text.split(",")  # type: ignore[misc]
                for name, text in read_pairs("--edges", edges or []).items()
            },
            ends=ends,
            decimal=decimal,
            encoding=encoding,
            output=output,
            report=report,
            progress=progress,
            settings=settings,
        )
    status = INTERRUPTED if learned.stopped == "interrupt" else 0
    if as_json:
        print_json({**learned.describe(), "output": output})
        return status
    if learned.scores:
        print_table(
            ["agent", "effectiveness", "the table's gain", "95% interval"],
            (_row(name, *score, learned.gain) for name, score in learned.scores.items()),
        )
        print()
    print(learned)
    names = ", ".join(learned.policy.space.names) or "no feature"
    print(f"Wrote {output}, a table over {names}." if output else "Give -o FILE to keep the table.")
    return status


def _row(name: str, effectiveness: float, gain: "Gain", headline: "Gain") -> list[str]:
    shown = headline.shown
    if name == "learned":
        return [name, shown(effectiveness), "", ""]
    interval = f"{shown(gain.low)} to {shown(gain.high)}" if any(gain) else "the same"
    judged = math.isfinite(gain.high)
    return [name, shown(effectiveness), shown(gain.mean), interval if judged else "too few trials"]


def _only_log(logs: list[Path], output: Path | None) -> Path | None:
    if len(logs) > 1:
        raise InputError("--logs takes one file; join them, each with its header")
    if logs and output and os.path.realpath(logs[0]) == os.path.realpath(output):
        raise InputError(f"the policy would overwrite the logs {logs[0]}; name another file")
    return logs[0] if logs else None
