"""The page that plays recorded agents side by side."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from markupsafe import Markup

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.reports.pages import write_page

# [role, label, x, y, x, y, ...]. Ground has the first and the last cell of each run along a row.
FlatShape = list[str | float]


class Frame(NamedTuple):
    """How things stand at a time. Texts and shapes are places in `Replay.parts`."""

    time: float
    doing: int
    reward: float
    goal: int
    plan: int
    toggled: list[int]
    """The shapes that came or went since the frame before."""


class Deliberation(NamedTuple):
    time: float
    duration: float
    result: str
    """`new` if there was no plan; otherwise the goal was `kept` or `switched`."""
    goal: int


@dataclass
class Track:
    """What one agent did. A frame holds until the next."""

    name: str = ""
    frames: list[Frame] = field(default_factory=list)
    deliberations: list[Deliberation] = field(default_factory=list)


@dataclass(kw_only=True)
class Replay(Track):
    """One trial from `begin` to `end`. For a team, its own frames hold what is common to all."""

    begin: float
    end: float = 0
    cut: bool = False
    """Whether the recording ended because it was full."""
    members: list[Track] = field(default_factory=list)
    parts: list[str | FlatShape] = field(default_factory=list)
    """Each distinct text and shape."""
    backdrop: list[FlatShape] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)


def write_replay(
    path: PathLike, replays: Mapping[str, Replay], about: Iterable[tuple[str, object]]
) -> None:
    """`about` holds the world's name, the seed and the settings."""
    first = next(iter(replays.values()))
    data = {
        "begin": first.begin,
        "end": max(replay.end for replay in replays.values()),
        "backdrop": first.backdrop,
        "legend": first.legend,
        "agents": [
            {**_as_json(replay), "parts": replay.parts, "members": [*map(_as_json, replay.members)]}
            for replay in replays.values()
        ],
    }
    header, rows = measures_table(replays)
    stated = (f"{name.replace('_', ' ')} {value}" for name, value in about if value is not None)
    write_page(
        path,
        "replay.html.j2",
        title=f"Replay: {', '.join(replays)}",
        names=list(replays),
        about=" · ".join(stated),
        header=header,
        rows=rows,
        # With no "<" left in it, no text can close the script element.
        data=Markup(json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")),
    )


def _as_json(track: Track) -> dict[str, object]:
    return {"name": track.name, "frames": track.frames, "deliberations": track.deliberations}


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
