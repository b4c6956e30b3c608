"""Carry out an experiment: run the trials that its folder lacks, analyse them, and report."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.experiments.folder import ResultFolder
from bdi_pomdp.experiments.sweeps import record, rows
from bdi_pomdp.experiments.sweeps.analysis import Analysis, analyse, anova_rows, summary_rows
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.runner import SweepRunner
from bdi_pomdp.experiments.sweeps.store import open_store
from bdi_pomdp.experiments.sweeps.wording import missing_values
from bdi_pomdp.trials.workers import Workers, open_workers

if TYPE_CHECKING:
    from pandas import DataFrame


class Evaluated(NamedTuple):
    analyses: list[Analysis]
    ran: int
    reused: int
    trials: "DataFrame | None"


def evaluate_experiment(
    experiment: Experiment,
    output: PathLike | None,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
    progress: ShowProgress | None,
    with_trials: bool = False,
) -> Evaluated:
    """Nothing is written until the folder is checked and the workers are reached."""
    if with_trials:
        rows.check_frame_fits(experiment)
    folder = None if output is None else ResultFolder(output, record.SWEEP, overwrite)
    with (
        open_workers(jobs, scheduler) as workers,
        run_experiment(experiment, workers, folder, progress) as runner,
    ):
        analyses = analyse(experiment, runner.store, runner.cells)
        for note in missing_values(experiment, analyses, runner.missing_in_tuning):
            warnings.warn(note, Note, stacklevel=3)
        if folder is not None:
            from bdi_pomdp.experiments.sweeps.report import write_report

            folder.write_table(record.SUMMARY, summary_rows(experiment, analyses))
            written = write_report(folder.path, experiment, analyses)
            if effects := anova_rows(analyses):
                folder.write_table(record.ANOVA, effects)
            written += [record.ANOVA] * bool(effects) + [record.TUNING] * bool(runner.tuning_cells)
            record.replace_extras(runner.store, folder, written)
        trials = rows.trials_frame(runner.store, runner.cells) if with_trials else None
        return Evaluated(analyses, runner.ran, runner.reused, trials)


@contextmanager
def run_experiment(
    experiment: Experiment,
    workers: Workers,
    folder: ResultFolder | None,
    progress: ShowProgress | None,
) -> Iterator[SweepRunner]:
    """Yield the finished runner while its store is open."""
    with open_store(None if folder is None else folder.store) as store:
        runner = SweepRunner(experiment, store, workers, progress)
        if folder is None:
            runner.run()
        else:
            claimed = record.claim(store, experiment, folder)
            _run_and_write_rows(runner, folder)
            folder.write_record(claimed | {"finished": True})
        yield runner


def _run_and_write_rows(runner: SweepRunner, folder: ResultFolder) -> None:
    """The rows of the finished trials are written also when the run is cut short."""
    try:
        runner.run()
    except KeyboardInterrupt:
        with suppress(InputError):
            _write_rows(runner, folder)
        raise
    except InputError as error:
        _write_rows(runner, folder)
        if kept := runner.reused + runner.ran:
            error.args = (f"{error.cause}; {kept:,} finished trials are kept in {folder.path}",)
        raise
    _write_rows(runner, folder)


def _write_rows(runner: SweepRunner, folder: ResultFolder) -> None:
    runner.store.commit()
    for name, cells in ((record.TUNING, runner.tuning_cells), (record.TRIALS, runner.cells)):
        if cells:
            rows.write_trials(folder.path / name, runner.store, cells)
