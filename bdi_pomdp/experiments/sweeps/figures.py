"""The figures of one world's results."""

import itertools
import math
import textwrap
import warnings
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdi_pomdp.experiments.sweeps.analysis import Analysis
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.wording import trial_count
from bdi_pomdp.models.operator import Values
from bdi_pomdp.reports import charts, style
from bdi_pomdp.reports.charts import short, words
from bdi_pomdp.reports.labels import describe

MAX_PANELS = 12
MAX_AGENTS = 16
MAX_MEASURES = 6

# A figure, a name for its files, and its caption.
Drawn = tuple[Figure, str, str]


class SweepFigures:
    """The setting with the most levels runs along the curves, and the others make the panels."""

    def __init__(self, experiment: Experiment, analysis: Analysis) -> None:
        self._experiment, self._analysis = experiment, analysis
        self._swept, self._labels = analysis.sweep.swept, analysis.sweep.labels
        self._ranked = sorted(
            self._swept,
            key=lambda name: (not charts.is_numeric(self._swept[name]), -len(self._swept[name])),
        )
        others = [name for name in self._swept if name not in self._ranked[:1]]
        combinations = itertools.product(*(self._swept[name] for name in others))
        self._panels = [describe(dict(zip(others, each, strict=True))) for each in combinations]
        merits = experiment.merit(analysis.overall_mean.mean[0])
        self._agents = sorted(np.argsort(-merits, kind="stable")[:MAX_AGENTS].tolist())
        self._measure = words(experiment.measure)
        self._against = short(experiment.baseline or "the best", 20)

    def __iter__(self) -> Iterator[Drawn]:
        measure, contrast = self._experiment.measure, self._analysis.contrast
        estimate = self._analysis.means[measure]
        intervals = f"95% intervals over {trial_count(estimate)}"
        if not self._swept:
            caption = f"Mean {self._measure} and paired differences, with {intervals}."
            yield self._dots(), measure, caption + self._omissions(1)
            return
        caption = f"Mean {self._measure} against {words(self._ranked[0])}, with {intervals}."
        caption += self._omissions(MAX_PANELS)
        yield self._curves(estimate.mean, estimate.margin(), self._measure), measure, caption
        if len(self._labels) > 1:
            caption = (
                f"Paired difference in {self._measure} from {self._against} in each condition. "
                f"The intervals hold all at once, at 95%.{self._omissions(MAX_PANELS)}"
            )
            label = f"difference from {self._against}"
            yield (
                self._curves(contrast.difference.mean, contrast.margin, label),
                "difference",
                caption,
            )
        if len(self._swept) > 1 and np.isfinite(estimate.mean).any():
            across, up, *rest = map(words, self._ranked)
            averaged = f", averaged over {' and '.join(rest)}" * bool(rest)
            caption = f"Mean {self._measure} by {across} and {up}{averaged}."
            yield (
                self._heat_maps(estimate.mean),
                "heat-map",
                caption + self._omissions(len(self._panels)),
            )
        if others := [name for name in self._analysis.means if name != measure][:MAX_MEASURES]:
            caption = f"Other measures, with 95% intervals.{self._omissions(4)}"
            yield self._other_measures(others), "other-measures", caption

    def _omissions(self, most_panels: int) -> str:
        agents = f" The best {MAX_AGENTS} of {len(self._labels):,} agents are drawn."
        panels = f" {most_panels} of {len(self._panels):,} panels are drawn; summary.csv has all."
        return agents * (len(self._labels) > MAX_AGENTS) + panels * (
            len(self._panels) > most_panels
        )

    def _shown_panels(self, most: int) -> list[int]:
        count = len(self._panels)
        return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()

    def _with_first(self, values: Values, count: int) -> Values:
        """Turn values[condition, agent] into [first setting, ..., the rest, agent]."""
        axes = [list(self._swept).index(name) for name in self._ranked[:count]]
        moved = np.moveaxis(values.reshape(self._analysis.sweep.shape), axes, range(count))
        return moved.reshape(*moved.shape[:count], -1, len(self._labels))

    def _draw(self, axes: Axes, panel: int, means: Values, margins: Values) -> None:
        levels = self._swept[self._ranked[0]]
        means, margins = (self._with_first(each, 1)[:, panel] for each in (means, margins))
        for series, agent in enumerate(self._agents):
            charts.curve(
                axes, levels, means[:, agent], margins[:, agent], series, self._labels[agent]
            )
        charts.spread_levels(axes, levels)

    def _title(self, panel: int) -> str:
        return textwrap.fill(short(self._panels[panel], 120), 30)

    def _curves(self, means: Values, margins: Values, label: str) -> Figure:
        shown = self._shown_panels(MAX_PANELS)
        columns = charts.columns_for(len(shown))
        height = 3.6 if len(shown) == 1 else 0.9 + 2.1 * math.ceil(len(shown) / columns)
        with style.drawing(7, height + 0.05 * len(self._agents)) as figure:
            grid = charts.panels(figure, len(shown), columns)
            for axes, panel in zip(grid, shown, strict=True):
                self._draw(axes, panel, means, margins)
                axes.set_title(self._title(panel))
            charts.label_edges(grid, columns, words(self._ranked[0]), label)
            charts.legend(figure, grid)
        return figure

    def _other_measures(self, measures: list[str]) -> Figure:
        shown = self._shown_panels(4)
        alone = len(shown) == 1
        columns = charts.columns_for(len(measures)) if alone else len(shown)
        count = len(measures) * len(shown)
        height = 0.9 + 1.6 * math.ceil(count / columns) + 0.05 * len(self._agents)
        with style.drawing(7, height) as figure:
            grid = charts.panels(figure, count, columns, sharey=False if alone else "row")
            charts.label_edges(grid, columns, words(self._ranked[0]), "")
            for axes, (name, panel) in zip(grid, itertools.product(measures, shown), strict=True):
                estimate = self._analysis.means[name]
                self._draw(axes, panel, estimate.mean, estimate.margin())
                axes.set_title(self._title(panel) if name == measures[0] else "")
                axes.set_ylabel(words(name) if panel == 0 else "")
            charts.legend(figure, grid)
        return figure

    def _heat_maps(self, means: Values) -> Figure:
        across, up = self._ranked[:2]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            values = np.nanmean(
                self._with_first(np.where(np.isinf(means), np.nan, means), 2), axis=2
            )
        limits = np.nanmin(values), np.nanmax(values)
        columns = charts.columns_for(len(self._agents))
        with style.drawing(7, 0.8 + 1.9 * math.ceil(len(self._agents) / columns)) as figure:
            grid = charts.panels(figure, len(self._agents), columns)
            for axes, agent in zip(grid, self._agents, strict=True):
                surface = values[..., agent]
                image = charts.heat_map(axes, self._swept[across], self._swept[up], surface, limits)
                axes.set_title(short(self._labels[agent], 26))
            charts.label_edges(grid, columns, words(across), words(up))
            figure.colorbar(image, ax=grid, label=self._measure, aspect=30)
        return figure

    def _dots(self) -> Figure:
        estimate, contrast = self._analysis.means[self._experiment.measure], self._analysis.contrast
        parts = [
            (self._measure, estimate.mean[0], estimate.margin()[0]),
            (f"difference from {self._against}", contrast.difference.mean[0], contrast.margin[0]),
        ][: len(self._labels)]
        with style.drawing(7, 1.0 + 0.3 * len(self._agents)) as figure:
            grid = charts.panels(figure, len(parts), len(parts), sharex=False)
            for axes, (label, means, margins) in zip(grid, parts, strict=True):
                for row, agent in enumerate(self._agents):
                    look, margin = style.series_style(row), np.nan_to_num(margins[agent])
                    axes.errorbar(means[agent], row, xerr=margin, markersize=5, capsize=3, **look)
                axes.set_xlabel(label)
            names = [short(self._labels[agent]) for agent in self._agents]
            grid[0].set_yticks(range(len(names)), names)
            grid[0].set_ylim(len(names) - 0.5, -0.5)
            for axes in grid[1:]:
                axes.axvline(0, color=style.GREY, linewidth=0.8, zorder=1)
        return figure
