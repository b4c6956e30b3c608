"""An experiment's report.html, and its figures as files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bdi_pomdp.common.version import software
from bdi_pomdp.experiments.folder import REPORT
from bdi_pomdp.experiments.sweeps import wording
from bdi_pomdp.experiments.sweeps.analysis import Analysis
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.figures import SweepFigures
from bdi_pomdp.experiments.sweeps.wording import TextTable
from bdi_pomdp.reports.charts import Picture, publish
from bdi_pomdp.reports.labels import show
from bdi_pomdp.reports.pages import write_page

MAX_ROWS = 2000


class _Section(NamedTuple):
    world: str
    pictures: list[Picture]
    overall: TextTable | None
    results: TextTable | None
    tuning: TextTable
    anova: TextTable
    settings: TextTable


def write_report(folder: Path, experiment: Experiment, analyses: Sequence[Analysis]) -> list[str]:
    """Write the report and the figures, and return the figures' paths within the folder."""
    sections = [_section(folder, experiment, analysis) for analysis in analyses]
    write_page(
        folder / REPORT,
        Path(__file__).with_suffix(".html.j2"),
        title=experiment.title,
        finding=wording.finding(experiment, analyses),
        experiment=experiment,
        sections=sections,
        versions=software(),
        most_rows=MAX_ROWS,
    )
    return [name for section in sections for picture in section.pictures for name in picture.files]


def _section(folder: Path, experiment: Experiment, analysis: Analysis) -> _Section:
    sweep = analysis.sweep
    prefix = f"{sweep.world} " * (len(experiment.sweeps) > 1)
    pictures = [
        publish(figure, folder, prefix + name, caption)
        for figure, name, caption in SweepFigures(experiment, analysis)
    ]
    settings = [[name, ", ".join(map(show, values))] for name, values in sweep.settings.items()]
    return _Section(
        sweep.world,
        pictures,
        wording.overall_table(experiment, analysis) if sweep.swept else None,
        wording.results_table(experiment, analysis) if len(analysis.cells) <= MAX_ROWS else None,
        wording.tuning_table(experiment, analysis),
        wording.anova_table(analysis),
        TextTable(["setting", "values"], settings, 2),
    )
