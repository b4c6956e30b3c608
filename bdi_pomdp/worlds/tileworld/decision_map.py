"""Maps, in text and as a figure, of where the closest hole makes a policy deliberate."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.wording import listed
from bdi_pomdp.worlds.meta_model import Situation
from bdi_pomdp.worlds.tileworld.geometry import distance, route

# A grid above the first size is cut to the trip's surroundings, and sampled to these widths.
_WHOLE_GRID, _TEXT_CELLS, _FIGURE_CELLS = 50, 30, 120


class Panel(NamedTuple):
    title: str
    situation: Situation
    reconsider: Callable[..., bool]
    """Takes `closest`, `agent` and `intention`."""


def typical_situations(side: int) -> list[Situation]:
    """A long trip, a middling one and a short one in a square of this side."""
    shares = [(0.1, 0.25, 0.85, 0.65), (0.3, 0.4, 0.75, 0.6), (0.45, 0.45, 0.65, 0.55)]
    cells = [[round(share * (side - 1)) for share in trip] for trip in shares]
    return [((x, y), (u, v)) for x, y, u, v in cells if (x, y) != (u, v)]


def _decisions(panel: Panel, grid: int, most: int) -> tuple[range, range, NDArray[np.bool_]]:
    """The columns and rows shown, and for each [y, x] the answer if the closest hole is there."""
    agent, intention = panel.situation
    # This names a cell that is off the grid before anything is sized by it.
    panel.reconsider(closest=None, agent=agent, intention=intention)
    radius = grid if grid <= _WHOLE_GRID else max(distance(agent, intention) * 5 // 4, 5)
    ends = [(max(middle - radius, 0), min(middle + radius + 1, grid)) for middle in agent]
    step = math.ceil(max(high - low for low, high in ends) / most)
    xs, ys = (range(low, high, step) for low, high in ends)
    state = {"agent": agent, "intention": intention}
    return xs, ys, np.array([[panel.reconsider(closest=(x, y), **state) for x in xs] for y in ys])


def text_map(panel: Panel, grid: int, remark: str = "") -> list[str]:
    xs, ys, decisions = _decisions(panel, grid, grid if grid <= _WHOLE_GRID else _TEXT_CELLS)
    marks = np.where(decisions, "#", ".")
    agent, intention = panel.situation
    for (x, y), mark in ((intention, "I"), (agent, "A")):
        marks[(y - ys.start) // ys.step, (x - xs.start) // xs.step] = mark
    axes = "x runs right, y down"
    if len(xs) < grid:
        axes += f", from {xs.start, ys.start} in steps of {xs.step}"
    return [
        f"With the agent A at {agent} and the intention I at {intention}, it deliberates",
        f"if the closest hole is on a # ({axes}){remark}:",
        *("  " + " ".join(row) for row in marks),
    ]


def draw(
    policy: Policy, panels: Sequence[Panel], grid: int, output: PathLike, outside: str = ""
) -> None:
    """`outside` says what holds beyond the intention's distance, which is then marked."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch, Rectangle
    from matplotlib.ticker import MaxNLocator

    from bdi_pomdp.reports.style import BLACK, ORANGE, SKY, drawing, save_figure

    with drawing(max(2.7 * len(panels), 5.4), 3.5) as figure:
        row = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, panel in zip(row, panels, strict=True):
            xs, ys, decisions = _decisions(panel, grid, _FIGURE_CELLS)
            half = xs.step / 2
            extent = xs[0] - half, xs[-1] + half, ys[-1] + half, ys[0] - half
            axes.imshow(decisions, ListedColormap([SKY, ORANGE]), vmin=0, vmax=1, extent=extent)
            agent, intention = panel.situation
            x, y = np.cumsum([agent, *route(agent, intention)], axis=0).T
            marks = [
                *axes.plot(*agent, "o", color=BLACK, markersize=6, label="agent"),
                *axes.plot(*intention, "*", color=BLACK, markersize=10, label="intention"),
                *axes.plot(x, y, color=BLACK, linewidth=1, label="route"),
            ]
            if outside:
                reach = distance(agent, intention) + 0.5
                corner, side = (agent[0] - reach, agent[1] - reach), 2 * reach
                square = Rectangle(corner, side, side, fill=False, linestyle=":", label=outside)
                marks.append(axes.add_patch(square))
                axes.set(xlim=extent[:2], ylim=extent[2:])
            axes.set_title(panel.title)
            axes.grid(False)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(MaxNLocator(5, integer=True))
        colours = [
            Patch(color=SKY, label="closest hole here: act"),
            Patch(color=ORANGE, label="deliberate"),
        ]
        figure.legend(handles=colours + marks, loc="outside lower center", ncols=6, columnspacing=1)
        made = policy.made_by.get("settings", {})
        shown = {k: made[k] for k in ("dynamism", "dynamism_range", "planning_cost") if k in made}
        name = f"{policy.made_by.get('model', 'compiled')} table"
        figure.suptitle(", ".join([name, *listed(shown)]))
    save_figure(figure, output)
