"""Compare agents in paired trials, over any settings of any world."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, write_text
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.common.threads import checked_jobs
from bdi_pomdp.experiments.sweeps import record as files
from bdi_pomdp.experiments.sweeps import rows
from bdi_pomdp.experiments.sweeps.analysis import Analysis, analyse, anova_rows, summary_rows
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.planning import design
from bdi_pomdp.experiments.sweeps.request import gather
from bdi_pomdp.experiments.sweeps.runner import Runner
from bdi_pomdp.experiments.sweeps.store import Store, open_store
from bdi_pomdp.experiments.sweeps.wording import finding
from bdi_pomdp.experiments.workers import Workers, open_workers

if TYPE_CHECKING:
    from pandas import DataFrame


def evaluate(
    experiment: PathLike | None = None,
    *,
    world: Any = None,
    agents: Any = None,
    trials: int | None = None,
    seed: int | None = None,
    measure: str | None = None,
    minimize: bool | None = None,
    baseline: str | None = None,
    tune: Any = None,
    tuning_trials: int | None = None,
    title: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    summary: bool = False,
    progress: ShowProgress | None = None,
    **settings: Any,
) -> "DataFrame":
    """Run every agent in every combination of the settings, on the same seeds.

    `experiment` is a TOML file, whose keys the arguments replace. `agents` is a list, or a mapping
    from labels, of names, policies or their paths, and your own strategies. A list sweeps a
    setting. With `output`, the folder keeps the trials as they come, and gets the report.

    Returns a row for each trial; with `summary`, a row for each agent and condition, with its
    intervals and paired difference. `attrs["finding"]` holds the result in a sentence.
    """
    options = {
        "agents": agents,
        "trials": trials,
        "seed": seed,
        "measure": measure,
        "title": title,
        "minimize": minimize,
        "baseline": baseline,
        "tune": tune,
        "tuning_trials": tuning_trials,
    }
    plan = plan_experiment(experiment, world, options, settings)
    if not summary:
        rows.check_frame_fits(plan.rows, 6 + max(len(sweep.settings) for sweep in plan.sweeps))
    with (
        connect(output, overwrite, jobs, scheduler) as workers,
        run_experiment(plan, workers, output, overwrite, progress) as run,
    ):
        analyses = conclude(run)
        if summary:
            import pandas

            frame = pandas.DataFrame(summary_rows(plan, analyses))
        else:
            frame = rows.trials_frame(run.store, run.runner.cells)
    frame.attrs["finding"] = finding(plan, analyses)
    return frame


@dataclass(frozen=True)
class Run:
    """A finished experiment, while its store is open."""

    experiment: Experiment
    store: Store
    runner: Runner
    folder: Path | None


def plan_experiment(
    file: PathLike | None, world: Any, options: Mapping[str, Any], settings: Mapping[str, Any]
) -> Experiment:
    if not isinstance(file, str | Path | None) and not hasattr(file, "__fspath__"):
        raise InputError(
            f"experiment should be a TOML file, not {file!r:.80}; try agents= or world="
        )
    return design(*gather(file, world, options, settings))


@contextmanager
def connect(
    output: PathLike | None, overwrite: bool, jobs: int | None, scheduler: str | None
) -> Iterator[Workers]:
    """Check the folder and reach the workers, before anything is written."""
    jobs = checked_jobs(jobs)
    if output is not None:
        files.check_folder(Path(output), overwrite)
    with open_workers(jobs, scheduler) as workers:
        yield workers


@contextmanager
def run_experiment(
    experiment: Experiment,
    workers: Workers,
    output: PathLike | None,
    overwrite: bool,
    progress: ShowProgress | None,
) -> Iterator[Run]:
    """Run the trials that the folder lacks, and write its rows, also when the run is cut short."""
    folder = None if output is None else Path(output)
    with open_store(folder and files.create_folder(folder)) as store:
        runner = Runner(experiment, store, workers, progress)
        run = Run(experiment, store, runner, folder)
        if folder is None:
            runner.run()
        else:
            files.claim(store, files.record_of(experiment), folder, overwrite)
            _write_record(run, folder, finished=False)
            _run_and_keep(run, folder)
            _write_record(run, folder, finished=True)
        yield run


def conclude(run: Run) -> list[Analysis]:
    """Analyse the trials, and write the tables and the report if there is a folder."""
    analyses = analyse(run.experiment, run.store, run.runner.cells)
    if run.folder is not None:
        from bdi_pomdp.experiments.sweeps.report import write_report

        rows.write_table(run.folder / files.SUMMARY, summary_rows(run.experiment, analyses))
        written = write_report(run.folder, run.experiment, analyses)
        if effects := anova_rows(analyses):
            rows.write_table(run.folder / files.ANOVA, effects)
            written.append(files.ANOVA)
        files.replace_extras(
            run.store, run.folder, written + [files.TUNING] * bool(run.runner.tuning_cells)
        )
    return analyses


def _run_and_keep(run: Run, folder: Path) -> None:
    try:
        run.runner.run()
    except KeyboardInterrupt:
        with suppress(InputError):
            _write_rows(run, folder)
        raise
    except InputError as error:
        _write_rows(run, folder)
        kept = run.runner.reused + run.runner.ran
        error.args = (
            f"{error}; {kept:,} finished trials are kept in {folder}" if kept else str(error),
        )
        raise
    _write_rows(run, folder)


def _write_rows(run: Run, folder: Path) -> None:
    run.store.commit()
    for name, cells in ((files.TUNING, run.runner.tuning_cells), (files.TRIALS, run.runner.cells)):
        if cells:
            rows.write_trials(folder / name, run.store, cells)


def _write_record(run: Run, folder: Path, finished: bool) -> None:
    record = {**run.store.note("experiment"), "finished": finished}
    write_text(folder / files.RECORD, json.dumps(record, indent=2) + "\n")
