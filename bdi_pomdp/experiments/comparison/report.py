"""The report of a solver comparison, and its figures."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bdi_pomdp.experiments.comparison import wording as text
from bdi_pomdp.experiments.comparison.analysis import SUBSETS, Contest, contests
from bdi_pomdp.experiments.comparison.sources import META, PARTIAL
from bdi_pomdp.experiments.folder import REPORT, Record
from bdi_pomdp.reports import charts, style
from bdi_pomdp.reports.pages import write_page

# The convergence figure shows the first so many models; convergence.csv holds them all.
MAX_PANELS = 24

Looks = Mapping[str, style.Look]


def write_report(folder: Path, runs: pd.DataFrame, traces: pd.DataFrame, record: Record) -> None:
    """Write report.html, and each of its figures as files."""
    plan = record["plan"]
    names = [each["name"] for each in plan["solvers"]]
    looks = {name: style.series_style(place) | {"label": name} for place, name in enumerate(names)}
    sections = []
    for contest in contests(runs, plan["time_limit"]):
        figures = {"convergence": convergence(contest, traces, looks)}
        if len(contest.models) > 1:
            figures["solved"] = solved_over_time(contest, looks)
        pictures = {
            name: charts.publish(figure, folder, f"{contest.kind.lower()} {name}", "").svg
            for name, figure in figures.items()
        }
        sections.append(_section(contest, plan["seed"]) | {"pictures": pictures})
    values = {"record": record, "sections": sections, "models": _models(plan, runs)}
    template = Path(__file__).with_suffix(".html.j2")
    write_page(folder / REPORT, template, title=record["title"], subsets=SUBSETS, **values)


def _section(contest: Contest, seed: int) -> dict[str, object]:
    half = (len(contest.models) + 1) // 2
    section: dict[str, object] = {
        "kind": contest.kind,
        "is_meta": contest.kind == META,
        "is_pomdp": contest.kind == PARTIAL,
        "count": len(contest.models),
        "panels": min(len(contest.models), MAX_PANELS),
        "finding": text.finding(contest),
        "results": text.results(contest),
        "standings": text.standings(contest),
        "troubles": text.troubles(contest),
        "repeats": text.repeats(contest),
        "tables": text.tables(contest),
        "robustness": None,
    }
    if len(contest.models) > 1 and len(contest.solvers) > 1:
        section["robustness"] = {
            "half": half,
            "test": text.outcome_test(contest, seed),
            "dominance": text.dominance(contest, half, seed, by_time=True),
            "dominance_by_count": text.dominance(contest, half, seed, by_time=False),
            "cutoffs": text.cutoffs(contest),
        }
    return section


def _models(plan: Record, runs: pd.DataFrame) -> text.TextRows:
    rows = []
    for model in plan["models"]:
        own = runs[runs["model"] == model["name"]]
        details = (f"{k} {v}" for k, v in model.items() if k not in ("name", "kind", "tolerance"))
        tolerances = ", ".join(f"{each:g}" for each in own["tolerance"].unique())
        rows.append([model["name"], ", ".join(details), f"{own['states'].iloc[0]:,}", tolerances])
    return ["model", "definition", "states", "tolerance"], rows


def solved_over_time(contest: Contest, looks: Looks) -> Figure:
    """How many models each solver would have solved under each cut-off."""
    start = min(contest.times.min(), contest.cutoff / 10) / 2
    with style.drawing(6.5, 3.2 + _legend_height(contest.solvers)) as figure:
        axes = figure.subplots()
        for name, times in zip(contest.solvers, contest.times.T, strict=True):
            solved = np.sort(times[np.isfinite(times)])
            axes.step(
                [start, *solved, contest.cutoff],
                [*range(len(solved) + 1), len(solved)],
                where="post",
                markevery=list(range(1, len(solved) + 1)),
                **looks[name],
            )
        axes.set(xscale="log", xlim=(start, contest.cutoff), xlabel="seconds")
        axes.set(ylim=(-0.02 * len(contest.models), 1.04 * len(contest.models)))
        axes.set(ylabel="models solved")
        axes.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
        style.plain_log_labels(axes.xaxis)
        charts.legend(figure, figure.axes)
    return figure


def convergence(contest: Contest, traces: pd.DataFrame, looks: Looks) -> Figure:
    """Each median run's error over time, with a marker where it ended."""
    models = contest.models[:MAX_PANELS]
    columns = min(len(models), 3)
    rows = -(-len(models) // columns)
    height = (3.2 if columns == 1 else 0.5 + 1.9 * rows) + _legend_height(contest.solvers)
    traced = dict(iter(traces.groupby(["model", "solver", "repeat"])[["seconds", "error"]]))
    with style.drawing(6.5 if columns < 3 else 8.5, height) as figure:
        for place, model in enumerate(models, 1):
            axes = figure.add_subplot(rows, columns, place, xscale="log", yscale="log")
            own = contest.medians[contest.medians["model"] == model]
            tolerance = own["tolerance"].min()
            for run in own.itertuples():
                trace = traced.get((model, run.solver, run.repeat))
                # A peer tells nothing on the way, so it gets the checker's figure at its end.
                points = (
                    [(run.seconds, run.error)] if trace is None else trace[["seconds", "error"]]
                )
                when, error = np.asarray(points, float).T
                axes.plot(
                    when, np.maximum(error, tolerance / 1000), markevery=[-1], **looks[run.solver]
                )
            if not np.isfinite(axes.dataLim.y0):
                axes.set_ylim(tolerance / 10, tolerance * 10)
            axes.axhline(tolerance, color=style.GREY, linewidth=0.8, linestyle="--")
            axes.set_title(charts.short(model, 90 if columns == 1 else 35))
            _label_log_axes(axes, contest.cutoff)
        figure.supylabel("gap between the bounds" if contest.kind == PARTIAL else "estimated error")
        for axes in figure.axes[-columns:]:
            axes.set_xlabel("seconds")
        charts.legend(figure, figure.axes)
    return figure


def _label_log_axes(axes: Axes, cutoff: float) -> None:
    """End the time axis on powers of ten, so that even a short one has two labels."""
    low, high = axes.dataLim.intervalx
    low, high = (low, high) if 0 < low <= high < np.inf else (cutoff / 10, cutoff)
    axes.set_xlim(10 ** np.floor(np.log10(low)), 10 ** (np.floor(np.log10(high)) + 1))
    for axis, labels in ((axes.xaxis, 4), (axes.yaxis, 5)):
        style.plain_log_labels(axis)
        axis.set_major_locator(ticker.LogLocator(numticks=labels))


def _legend_height(solvers: list[str]) -> float:
    return 0.2 * math.ceil(sum(len(charts.short(name)) + 7 for name in solvers) / 70)
