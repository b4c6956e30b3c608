"""Compare solvers on models: from a line-up file, from arguments, or by default."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import pandas as pd

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.progress import ShowProgress
from bdi_pomdp.experiments.comparison.bench import carry_out
from bdi_pomdp.experiments.comparison.judging import COLUMNS, Row
from bdi_pomdp.experiments.comparison.lineup import (
    Conditions,
    Lineup,
    Problem,
    Variant,
    read_variant,
)
from bdi_pomdp.experiments.comparison.reading import (
    DEFAULT_LINEUP,
    LineupFile,
    read_problem,
)
from bdi_pomdp.experiments.comparison.sources import MetaModel
from bdi_pomdp.experiments.comparison.store import Folder, describe
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

# For models of one's own, unless solvers are named. Each meets the models that it takes.
USUAL_SOLVERS = (
    "auto",
    "value-iteration",
    "gauss-seidel",
    "policy-iteration",
    "modified-policy-iteration",
    "search",
    "pbvi",
)


def compare(
    lineup: PathLike | None = None,
    *,
    models: Any = None,
    solvers: str | Sequence[str] | None = None,
    time_limit: float | None = None,
    memory_limit: float | None = None,
    repeats: int | None = None,
    tolerance: float | None = None,
    threads: int | None = None,
    trials: int | None = None,
    seed: int | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: ShowProgress | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run each solver on each model, in a process of its own, and check every answer.

    Args:
        lineup: a TOML file. The other arguments replace what it says.
        models: files, names such as "garnet:20000" or "cost-aware:10", and `MDP` or `POMDP`
            objects; a dict gives them names.
        solvers: names such as "gauss-seidel" or "quantecon:policy-iteration".
        time_limit, memory_limit: the caps on one run, in seconds and GB.
        repeats: runs of each pair. All but the first number the states and actions at random.
        trials: simulated trials for each meta-level table and POMDP policy.
        output: a folder for the rows and the report. Without one, nothing is written.
        progress: is told the share done and what runs now.
        settings: Tileworld's, for the meta-level models.

    Returns:
        One row a run; docs/compare.md lists the columns.
    """
    given = {
        "time_limit": time_limit,
        "memory_limit": memory_limit,
        "repeats": repeats,
        "tolerance": tolerance,
        "threads": threads,
        "trials": trials,
        "seed": seed,
    }
    conditions = {name: value for name, value in given.items() if value is not None}
    plan = plan_lineup(lineup, models, solvers, conditions, settings)
    record = describe(plan)
    folder = None if output is None else Folder(output, record, overwrite)
    rows = _run(plan, folder, progress)

    runs = pd.DataFrame(rows)
    runs = runs[[column for column in COLUMNS if column in runs]]
    runs.attrs = record
    if folder is not None:
        from bdi_pomdp.experiments.comparison.report import write_report

        points = [
            (row["model"], row["solver"], row["repeat"], *point)
            for row in rows
            for point in row["trace"]
        ]
        traces = pd.DataFrame(points, columns=["model", "solver", "repeat", "seconds", "error"])
        folder.write("runs.csv", runs)
        folder.write("convergence.csv", traces)
        write_report(folder.path, runs, traces, record)
        folder.close()
    return runs


def plan_lineup(
    path: PathLike | None,
    models: Any,
    solvers: str | Sequence[str] | None,
    conditions: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Lineup:
    """Read and check everything, before any work starts."""
    TileworldSettings.read(settings)
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"lineup is a TOML file, not {path!r:.80}; give models as models=[...]")
    if path is None and models is None and settings:
        models = ["cost-aware"]
    file = LineupFile.read(path or DEFAULT_LINEUP)
    # The default line-up's caps suit its own models only.
    from_file = file.conditions() if path or models is None else {}
    checked = Conditions.read({**from_file, **conditions})
    variants = file.variants() if solvers is None else list(map(_variant, _listed(solvers)))
    problems = file.problems(settings) if models is None else _problems(models, settings)

    if solvers is None and (not variants or (path is None and models is not None)):
        variants = list(map(read_variant, USUAL_SOLVERS))
    # What was asked for by name is kept, to be refused if it cannot run.
    if solvers is None and (models is not None or not file.variants()):
        variants = [each for each in variants if _meet([each], problems)] or variants
    if models is None and solvers is not None:
        problems = [each for each in problems if _meet(variants, [each])] or problems

    if settings and not any(isinstance(each.source, MetaModel) for each in problems):
        raise InputError(f"{next(iter(settings))} is for the meta-level models, and there is none")
    title = file.top.get("title", str) if path or models is None else None
    return Lineup(title or "Solver comparison", tuple(variants), tuple(problems), checked)


def _meet(variants: Sequence[Variant], problems: Sequence[Problem]) -> bool:
    return any(variant.takes(each.source.kind) for variant in variants for each in problems)


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str):
        return split_names(given)
    return list(given) if hasattr(given, "__iter__") else [given]


def _variant(solver: Any) -> Variant:
    if not isinstance(solver, str):
        raise InputError(f"a solver is given by its name, not {solver!r:.80}")
    return read_variant(solver)


def _problems(models: Any, settings: Mapping[str, Any]) -> list[Problem]:
    if isinstance(models, Mapping):
        return [
            read_problem(model, {"name": str(name)}, settings) for name, model in models.items()
        ]
    return [read_problem(model, {}, settings) for model in _listed(models)]


def _run(plan: Lineup, folder: Folder | None, progress: ShowProgress | None) -> list[Row]:
    finished = [] if folder is None else folder.finished
    rows = [row for model in finished for row in model]
    if finished:
        note = f"carrying on after {len(finished)} of {len(plan.problems)} models"
        warnings.warn(note, Note, stacklevel=3)
    if not (problems := plan.problems[len(finished) :]):
        return rows
    started, total = len(rows), sum(map(plan.runs, plan.problems))
    with closing(carry_out(plan, problems)) as messages:
        for message in messages:
            if isinstance(message, str):
                if progress is not None:
                    progress(started / total, message)
                started += 1
            else:
                rows += message
                if folder is not None:
                    folder.keep(message)
    return rows
