"""Words and pictures for a table over ⟨closest hole, agent, intention⟩."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.base import Description
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.wording import listed
from bdi_pomdp.worlds.meta_model import Situation
from bdi_pomdp.worlds.tileworld.geometry import route
from bdi_pomdp.worlds.tileworld.grid_tables import GridTables, grid_tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CASES = (
    "the intended hole is the closest",
    "a closer hole lies on the route",
    "a closer hole lies off the route",
    "the intended hole is gone, and another is seen",
    "the intended hole is gone, and none is seen",
)
_INTENDED, _ON_ROUTE, _OFF_ROUTE, _GONE, _NONE = range(len(CASES))
_MAX_INTENTIONS = 55


class Habits(NamedTuple):
    """The share of states in which a table deliberates, among those with a plan."""

    by_case: dict[str, float]
    by_saving: dict[int, float]
    """For a closer hole off the route, by the moves that it is closer."""


def account(
    table: Table, grid: int, situation: Situation | None, output: PathLike | None
) -> Description:
    situations = [situation] if situation else typical_situations(grid)
    picture = text_map(table, grid, situations[0])
    if output is not None:
        from bdi_pomdp.reports.style import save_figure

        made = table.made_by.get("settings", {})
        shown = {name: made[name] for name in ("dynamism", "planning_cost") if name in made}
        title = ", ".join([f"{table.made_by.get('model', 'compiled')} table", *listed(shown)])
        save_figure(draw_table(table, grid, situations, title), output)
    found = habits(table, grid)
    opening = (
        f"An act/deliberate table for the {grid}×{grid} Tileworld, over the closest hole, the "
        "agent and its intention."
    )
    shares = {"deliberates": found.by_case, "deliberates_by_saving": found.by_saving}
    facts = {"grid": grid, "states": table.space.size, **shares}
    return Description([opening, *describe_habits(found), "", *picture], facts)


def habits(table: Table, grid: int) -> Habits:
    """Count over every intention, or over an even spread of them on grids above 20."""
    layout, choices = grid_tables(grid, symmetric=True), table.choices()
    kept = len(layout.intentions) - 1
    mirror_images = np.bincount(layout.slices)
    tally = np.zeros((len(CASES), grid, 2))
    for part in np.unique(np.linspace(0, kept - 1, _MAX_INTENTIONS).round().astype(int)):
        case, saving, possible = _classify(layout, int(layout.intentions[part]))
        bins = ((case * grid + saving) * 2 + choices[part])[possible]
        tally += mirror_images[part] * np.bincount(bins, minlength=tally.size).reshape(tally.shape)

    def shares(names: Sequence[Any], counts: NDArray[np.float64]) -> dict[Any, float]:
        rows = zip(names, counts.tolist(), strict=True)
        return {name: yes / (no + yes) for name, (no, yes) in rows if no + yes}

    return Habits(shares(CASES, tally.sum(axis=1)), shares(range(grid), tally[_OFF_ROUTE]))


def _classify(layout: GridTables, intention: int) -> tuple[NDArray[Any], ...]:
    """For each [agent, closest]: its case, the moves saved, and whether it can occur."""
    rings = layout.distances.astype(int)
    away = rings[:, [intention]]
    case = np.where(rings < away, _OFF_ROUTE, _GONE)
    cell = agents = np.arange(len(rings))
    for _ in range(layout.grid):
        cell = layout.neighbours[cell, layout.headings[intention, cell]]
        case[agents, cell] = _ON_ROUTE
    case[:, intention], case[:, -1] = _INTENDED, _NONE
    return case, np.maximum(away - rings, 0), (rings > 0) & (away > 0)


def describe_habits(found: Habits) -> list[str]:
    lines = ["With no plan it deliberates as soon as it sees a hole. With a plan it deliberates:"]
    lines += [f"  {_often(share):>18}  where {case}" for case, share in found.by_case.items()]
    savings = list(found.by_saving)
    keeps = [saving for saving in savings if found.by_saving[saving] < 0.5]
    if savings and not keeps:
        lines.append("As a rule it switches to a hole off the route, however little that saves.")
    elif savings and keeps[-1] < savings[-1]:
        lines.append(
            f"As a rule it switches to a hole off the route that is {keeps[-1] + 1} or more moves "
            "closer."
        )
    elif savings:
        lines.append("As a rule it passes by a closer hole that is off the route.")
    return lines


def _often(share: float) -> str:
    if share in (0, 1):
        return "always" if share else "never"
    return f"in {min(max(share, 0.01), 0.99):.0%} of states"


def typical_situations(grid: int) -> list[Situation]:
    """A long trip, a middling one and a short one, as (agent, intention)."""
    shares = [(0.1, 0.25, 0.85, 0.65), (0.3, 0.4, 0.75, 0.6), (0.45, 0.45, 0.65, 0.55)]
    cells = [[round(share * (grid - 1)) for share in trip] for trip in shares]
    return [((x, y), (u, v)) for x, y, u, v in cells if (x, y) != (u, v)]


def _decisions(table: Table, grid: int, situation: Situation) -> NDArray[np.bool_]:
    """[y, x]: whether it deliberates if the closest hole is there."""
    state = dict(zip(("agent", "intention"), situation, strict=True))
    cells = range(grid)
    return np.array([[table.reconsider(closest=(x, y), **state) for x in cells] for y in cells])


def text_map(table: Table, grid: int, situation: Situation) -> list[str]:
    marks = np.where(_decisions(table, grid, situation), "#", ".")
    agent, intention = situation
    marks[intention[::-1]], marks[agent[::-1]] = "I", "A"
    return [
        f"With the agent A at {agent} and the intention I at {intention}, it deliberates",
        "if the closest hole is on a # (x runs right, y down):",
        *("  " + " ".join(row) for row in marks),
    ]


def draw_table(table: Table, grid: int, situations: Sequence[Situation], title: str) -> "Figure":
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch
    from matplotlib.ticker import MaxNLocator

    from bdi_pomdp.reports.style import BLACK, ORANGE, SKY, drawing

    with drawing(max(2.7 * len(situations), 5.4), 3.5) as figure:
        panels = figure.subplots(1, len(situations), squeeze=False)[0]
        for axes, (agent, intention) in zip(panels, situations, strict=True):
            decisions = _decisions(table, grid, (agent, intention))
            axes.imshow(decisions, cmap=ListedColormap([SKY, ORANGE]), vmin=0, vmax=1)
            x, y = np.cumsum([agent, *route(agent, intention)], axis=0).T
            marks = [
                *axes.plot(*agent, "o", color=BLACK, markersize=6, label="agent"),
                *axes.plot(*intention, "*", color=BLACK, markersize=10, label="intention"),
                *axes.plot(x, y, color=BLACK, linewidth=1, label="route"),
            ]
            axes.set_title(f"from {agent} to {intention}")
            axes.grid(False)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, integer=True))
        colours = [
            Patch(color=SKY, label="closest hole here: act"),
            Patch(color=ORANGE, label="deliberate"),
        ]
        figure.legend(handles=colours + marks, loc="outside lower center", ncols=5, columnspacing=1)
        figure.suptitle(title)
    return figure
