"""Curves with bands and heat maps, on plain arrays, for the experiment reports."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from bdi_pomdp.common.files import atomic_write
from bdi_pomdp.models.operator import Values
from bdi_pomdp.reports import style
from bdi_pomdp.reports.labels import show

KINDS = ("svg", "pdf", "png")


class Picture(NamedTuple):
    name: str
    caption: str
    svg: bytes

    @property
    def files(self) -> list[str]:
        return [f"figures/{self.name}.{kind}" for kind in KINDS]


def publish(figure: Figure, folder: Path, name: str, caption: str) -> Picture:
    """Save a figure in each format, under a name that is safe for a file."""
    picture = Picture(
        re.sub(r"[^\w]+", "-", name).strip("-")[-100:], caption, style.render(figure, "svg")
    )
    for kind, file_name in zip(KINDS, picture.files, strict=True):
        content = picture.svg if kind == "svg" else style.render(figure, kind)
        with atomic_write(folder / file_name) as file:
            file.write(content)
    return picture


def short(text: str, most: int = 36) -> str:
    """Text that fits a figure. The end is kept, since that is where paths differ."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 3]}…{text[-(most - most // 3 - 1) :]}"


def words(name: str) -> str:
    return short(name.replace("_", " "))


def panels(figure: Figure, count: int, columns: int, **shared: Any) -> list[Axes]:
    """So many axes, row by row. Only the outer ones have tick labels."""
    options = {"sharex": True, "sharey": True, **shared}
    grid = list(figure.subplots(math.ceil(count / columns), columns, squeeze=False, **options).flat)
    for spare in range(count, len(grid)):
        grid[spare].remove()
        grid[spare - columns].tick_params(labelbottom=True)
    return grid[:count]


def label_edges(grid: Sequence[Axes], columns: int, across: str, up: str) -> None:
    for number, axes in enumerate(grid):
        axes.set_xlabel(across if number + columns >= len(grid) else "")
        axes.set_ylabel(up if number % columns == 0 else "")


def columns_for(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def is_numeric(levels: Sequence[object]) -> bool:
    return all(type(level) in (int, float) for level in levels)


def curve(
    axes: Axes,
    levels: Sequence[Any],
    mean: Values,
    margin: Values,
    series: int,
    label: str,
    **look: Any,
) -> None:
    """A line with its band. Levels that are not numbers stand side by side, with error bars."""
    look = {**style.series_style(series), "label": label, **look}
    if not is_numeric(levels):
        axes.errorbar(range(len(levels)), mean, np.nan_to_num(margin), capsize=2, **look)
        _name_ticks(axes.xaxis, levels)
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return
    order = np.argsort(levels)
    across, mean = np.asarray(levels)[order], np.asarray(mean)[order]
    axes.plot(across, mean, markevery=math.ceil(len(levels) / 12), **look)
    low, high = mean - margin[order], mean + margin[order]
    axes.fill_between(across, low, high, color=look["color"], alpha=0.18, linewidth=0)
    if all(type(level) is int for level in levels):
        axes.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def spread_levels(axes: Axes, levels: Sequence[Any]) -> None:
    """Use a logarithmic axis for levels that bunch at the low end, such as 1, 2, 4, 8, 16, 32."""
    if not is_numeric(levels) or min(levels) <= 0:
        return
    if max(levels) >= 16 * min(levels) and np.median(levels) < max(levels) / 5:
        axes.set_xscale("log")
        style.plain_log_labels(axes.xaxis, (1, 2, 5) if max(levels) < 300 * min(levels) else (1,))


def legend(figure: Figure, grid: Sequence[Axes]) -> None:
    """One legend above the panels."""
    # matplotlib's own gathering would drop a label that begins with an underscore.
    artists: list[Any] = [each for axes in grid for each in [*axes.containers, *axes.lines]]
    labels = ((str(each.get_label()), each) for each in artists)
    handles = {label: each for label, each in labels if not re.match("_child|_nolegend_", label)}
    room = figure.get_figwidth() * 14.5
    most = max(1, int(room // (max(map(len, handles)) + 7)))
    fits = sum(len(label) + 7 for label in handles) <= room
    columns = len(handles) if fits else math.ceil(len(handles) / math.ceil(len(handles) / most))
    box = figure.legend(
        handles.values(), ["-"] * len(handles), loc="outside upper center", ncols=columns
    )
    for text, label in zip(box.get_texts(), handles, strict=True):
        text.set_text(short(label))


def heat_map(
    axes: Axes,
    across: Sequence[Any],
    up: Sequence[Any],
    values: Values,
    limits: tuple[float, float],
) -> AxesImage:
    """values[across, up] as equal cells, with the numbers written in where they fit."""
    orders = [
        np.argsort(each) if is_numeric(each) else np.arange(len(each)) for each in (across, up)
    ]
    values = values[np.ix_(*orders)]
    low, high = limits
    image = axes.imshow(
        values.T, origin="lower", aspect="auto", vmin=low, vmax=high, interpolation="none"
    )
    axes.grid(False)
    _name_ticks(axes.xaxis, [across[place] for place in orders[0]])
    _name_ticks(axes.yaxis, [up[place] for place in orders[1]])
    if len(across) <= 6 and len(up) <= 8:
        for (x, y), value in np.ndenumerate(values):
            text = f"{value:.2f}" if max(-low, high) < 10 else f"{value:.3g}"
            colour = "black" if value > (low + high) / 2 or np.isnan(value) else "white"
            axes.text(x, y, text, color=colour, fontsize=7, ha="center", va="center")
    return image


def _name_ticks(axis: Axis, levels: Sequence[Any]) -> None:
    places = range(0, len(levels), math.ceil(len(levels) / 7))
    names = [short(show(levels[place]), 20) for place in places]
    crowded = isinstance(axis, XAxis) and max(map(len, names)) * len(names) > 26
    look: style.Look = {"rotation": 35, "ha": "right"} if crowded else {}
    axis.set_ticks(places, names, **look)
