"""`explain`: what a policy does, and what made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bdi_pomdp.api.policy_files import as_policy, write_policy
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.table import Table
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
    found = as_policy(policy)
    grid = grid_of(found.space) if found.kind == "table" else None
    if (agent is None) != (intention is None):
        raise InputError("give both agent and intention, or neither")
    if agent is not None and grid is None:
        raise InputError("agent and intention apply only to a table compiled for Tileworld")

    if grid is not None:
        situation = None if agent is None or intention is None else (agent, intention)
        lines, facts = _compiled_table(found, grid, situation, output)
    elif found.kind == "controller":
        lines, facts = _controller(found, output), {"nodes": found.nodes, "value": found.value}
    elif output is not None:
        raise InputError("only compiled tables and controllers can be drawn; leave out the output")
    elif found.kind == "table":
        lines, facts = _table(found)
    else:
        from bdi_pomdp.reports.controller import describe_vectors

        lines, facts = describe_vectors(found), {"vectors": len(found)}
    head = {"kind": found.kind, "actions": found.actions, "made_by": found.made_by}
    return Explanation("\n".join([*lines, *_origin(found.made_by)]), head | facts)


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
        title = ", ".join([f"{table.made_by.get('model', 'compiled')} table", *_listed(shown)])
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


def _controller(controller: Any, output: PathLike | None) -> list[str]:
    from bdi_pomdp.reports.controller import describe_controller, draw_controller

    if output is not None and Path(output).suffix.lower() == ".dot":
        write_policy(controller, output)
    elif output is not None:
        from bdi_pomdp.reports.style import save_figure

        save_figure(draw_controller(controller), output)
    lines = describe_controller(controller)
    if monitor.grid_of(controller) is None:
        return lines
    from bdi_pomdp.worlds.tileworld.monitor_report import describe_monitor

    return [lines[0], *describe_monitor(controller)]


def _table(table: Table) -> tuple[list[str], dict[str, Any]]:
    from bdi_pomdp.policies.rules import summarize

    space, summary = table.space, summarize(table)
    opening = f"A table of {space.size:,} states over {', '.join(space.names)}."
    return [opening, str(summary)], {"states": space.size, **summary.describe()}


def _origin(made_by: Mapping[str, Any]) -> list[str]:
    record = dict(made_by)
    verdict, settings = record.pop("verdict", None), record.pop("settings", None)
    converged = record.pop("converged", True)
    lines = [f"Made by: {', '.join(_listed(record))}."] if record else []
    if isinstance(settings, Mapping) and settings:
        lines.append(f"Made for: {', '.join(_listed(settings))}.")
    if not converged:
        lines.append("The solver stopped before it converged.")
    if verdict:
        lines.append(f"Verdict: {verdict}")
    return ["", *lines] if lines else []


def _listed(record: Mapping[str, Any]) -> list[str]:
    return [
        f"{name.replace('_', ' ')} {format(value, '.6g' if isinstance(value, float) else '')}"
        for name, value in record.items()
        if value is not None and value != {}
    ]
