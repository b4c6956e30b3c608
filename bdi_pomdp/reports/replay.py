"""The page that plays recorded agents side by side."""

import json
import math
from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.reports.pages import write_page
from bdi_pomdp.trials.replay import Replay


def write_replay(path: PathLike, replays: Mapping[str, Replay], about: Mapping[str, Any]) -> None:
    """`about` holds the world's name, the seed and the settings."""
    first = next(iter(replays.values()))
    data = {
        "begin": first.begin,
        "end": max(replay.end for replay in replays.values()),
        "backdrop": first.backdrop,
        "legend": first.legend,
        "agents": [
            {"frames": replay.frames, "deliberations": replay.deliberations, "parts": replay.parts}
            for replay in replays.values()
        ],
    }
    header, rows = measures_table(replays)
    write_page(
        path,
        "replay.html.j2",
        title=f"Replay: {', '.join(replays)}",
        names=list(replays),
        about=" · ".join(f"{name.replace('_', ' ')} {value}" for name, value in about.items()),
        header=header,
        rows=rows,
        # With no "<" left in it, no text can close the script element.
        data=Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")),
    )


def measures_table(replays: Mapping[str, Replay]) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of each agent's measures at the end of its replay."""
    names = list(dict.fromkeys(name for replay in replays.values() for name in replay.measures))
    columns = [
        _column([replay.measures.get(name, math.nan) for replay in replays.values()])
        for name in names
    ]
    return ["agent", *names], [list(row) for row in zip(replays, *columns, strict=True)]


def _column(values: list[float]) -> list[str]:
    decimals = 0 if all(value.is_integer() or math.isnan(value) for value in values) else 3
    return ["–" if math.isnan(value) else f"{value:.{decimals}f}" for value in values]
