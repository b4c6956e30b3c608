"""Words and pictures for a table over ⟨closest hole, agent, intention⟩."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.base import Description
from bdi_pomdp.policies.table import Table
from bdi_pomdp.worlds.meta_model import Situation
from bdi_pomdp.worlds.tileworld.decision_map import Panel, draw, text_map, typical_situations
from bdi_pomdp.worlds.tileworld.grid_tables import GridTables, grid_tables

Key = TypeVar("Key")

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
    panels = [Panel(f"from {a} to {b}", (a, b), table.reconsider) for a, b in situations]
    picture = text_map(panels[0], grid)
    if output is not None:
        draw(table, panels, grid, output)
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
    tables, choices = grid_tables(grid, symmetric=True), table.choices()
    kept = len(tables.intentions) - 1
    mirror_images = np.bincount(tables.slices)
    tally = np.zeros((len(CASES), grid, 2))
    for part in np.unique(np.linspace(0, kept - 1, _MAX_INTENTIONS).round().astype(int)):
        case, saving, possible = _classify(tables, int(tables.intentions[part]))
        bins = ((case * grid + saving) * 2 + choices[part])[possible]
        tally += mirror_images[part] * np.bincount(bins, minlength=tally.size).reshape(tally.shape)

    def shares(names: Sequence[Key], counts: NDArray[np.float64]) -> dict[Key, float]:
        rows = zip(names, counts.tolist(), strict=True)
        return {name: yes / (no + yes) for name, (no, yes) in rows if no + yes}

    return Habits(shares(CASES, tally.sum(axis=1)), shares(range(grid), tally[_OFF_ROUTE]))


def _classify(tables: GridTables, intention: int) -> tuple[NDArray, ...]:
    """For each [agent, closest]: its case, the moves saved, and whether it can occur."""
    rings = tables.distances.astype(int)
    away = rings[:, [intention]]
    case = np.where(rings < away, _OFF_ROUTE, _GONE)
    cell = agents = np.arange(len(rings))
    for _ in range(tables.grid):
        cell = tables.neighbours[cell, tables.headings[intention, cell]]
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
