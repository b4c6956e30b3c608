"""`explain`: what a policy does, and what made it."""

from dataclasses import dataclass
from typing import Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.policies.table import Table
from bdi_pomdp.policies.wording import listed
from bdi_pomdp.reports.explanation import describe_policy
from bdi_pomdp.worlds.tileworld import monitor
from bdi_pomdp.worlds.tileworld.abstraction import grid_of
from bdi_pomdp.worlds.tileworld.geometry import Cell


@dataclass(frozen=True)
class Explanation:
    """`text` is for people, and is what `print` shows. `facts` holds JSON values."""

    text: str
    facts: dict[str, Any]

    def __str__(self) -> str:
        return self.text


def explain(
    policy: Any,
    *,
    agent: Cell | None = None,
    intention: Cell | None = None,
    output: PathLike | None = None,
) -> Explanation:
    """Describe a policy or a policy file in words.

    `output` draws a compiled table or a controller to a .png, .svg or .pdf file, or a controller
    to a .dot file. `agent` and `intention` choose the situation that a compiled table is shown in.
    """
    found: Any = as_policy(policy)
    grid = grid_of(found.space) if found.kind == "table" else None
    if (agent is None) != (intention is None):
        raise InputError("give both agent and intention, or neither")
    if agent is not None and grid is None:
        raise InputError("agent and intention apply only to a table compiled for Tileworld")

    if grid is not None:
        situation = None if agent is None or intention is None else (agent, intention)
        lines, facts = _compiled_table(found, grid, situation, output)
    else:
        lines, facts = describe_policy(found, output)
        if monitor.grid_of(found) is not None:
            from bdi_pomdp.worlds.tileworld.monitor_report import describe_monitor

            lines = [lines[0], *describe_monitor(found)]
    head = {"kind": found.kind, "actions": found.actions, "made_by": found.made_by}
    return Explanation("\n".join([*lines, *found.origin()]), head | facts)


def _compiled_table(
    table: Table, grid: int, situation: tuple[Cell, Cell] | None, output: PathLike | None
) -> tuple[list[str], dict[str, Any]]:
    from bdi_pomdp.worlds.tileworld import table_report as report

    situations = [situation] if situation else report.typical_situations(grid)
    picture = report.text_map(table, grid, situations[0])
    if output is not None:
        from bdi_pomdp.reports.style import save_figure

        made = table.made_by.get("settings", {})
        shown = {name: made[name] for name in ("dynamism", "planning_cost") if name in made}
        title = ", ".join([f"{table.made_by.get('model', 'compiled')} table", *listed(shown)])
        save_figure(report.draw_table(table, grid, situations, title), output)
    habits = report.habits(table, grid)
    lines = [
        f"An act/deliberate table for the {grid}×{grid} Tileworld, over the closest hole, the "
        "agent and its intention.",
        *report.describe_habits(habits),
        "",
        *picture,
    ]
    shares = {"deliberates": habits.by_case, "deliberates_by_saving": habits.by_saving}
    return lines, {"grid": grid, "states": table.space.size, **shares}
