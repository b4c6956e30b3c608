"""`learn`: a table for any world, from its simulator or from an agent's logs."""

import itertools
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.files import PathLike, format_suffix, require_writable
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.formats.policies.suffixes import require_output, write_output
from bdi_pomdp.learning.verdict import Learned
from bdi_pomdp.policies.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

    from bdi_pomdp.worlds.registry import WorldLike


def learn(
    world: "WorldLike | None" = None,
    *,
    decisions: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    time_limit: float | None = None,
    experience: PathLike | None = None,
    scheduler: str | None = None,
    logs: "PathLike | DataFrame | None" = None,
    features: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    edges: Mapping[str, Sequence[float]] | None = None,
    ends: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    progress: ShowProgress | None = None,
    settings: Mapping[str, object] | None = None,
    **keywords: object,
) -> Learned:
    """Learn when to deliberate, and find out whether that beats a simple rule.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself. It needs `features`.
        decisions: how many to simulate in all, to within a tenth. By default it follows the
            simulator's speed, so that the run takes minutes at most.
        seed: with the same `decisions`, it gives the same table on any number of workers.
        jobs: the cores for trials. By default, all.
        time_limit: the most seconds to take.
        experience: a file that keeps what was simulated. If it exists, the run carries on from it.
        scheduler: the address of a Dask scheduler, whose workers run the trials.
        logs: in place of a world, a CSV or JSON Lines file, or a DataFrame.
        features: the logs' columns to decide by. By default, all that have no other role.
        columns: the logs' own names for episode, choice, reward, and duration or timestamp.
        edges: the only values at which a numeric feature may be cut.
        ends: whether the logs' episodes end at a "goal" or at a "limit". By default it is inferred.
        decimal: the logs' decimal mark, where the file leaves it in doubt.
        encoding: that of the logs' text, where it is not UTF-8 or UTF-16.
        output: a policy file to write.
        report: an HTML page to write, with the rules, the gain, the learning curve, and a picture
            of where the table re-plans.
        progress: called with the share that is done and a few words.
        settings: the world's, by name. They may also be given as keywords. With a list of values,
            one policy is learned across them.

    Returns:
        The `policy`, and a `verdict` in words on its `gain` over the `baseline`. After Ctrl-C, the
        best policy so far.

    Example:
        >>> import bdi_pomdp as bp
        >>> learned = bp.learn("tileworld", decisions=10_000, grid=6, ticks=1000)
        >>> learned.gain.low <= learned.gain.mean <= learned.gain.high
        True
    """
    if (world is None) == (logs is None):
        remedies = Give("world", "NAME"), Give("logs", "FILE")
        raise InputError("learn needs a world or logs, and not both", remedies=remedies)
    if output is not None:
        require_output(output, Table)
    progress = or_silence(progress)
    run = {"time_limit": time_limit, "experience": experience, "scheduler": scheduler}
    if world is not None:
        from bdi_pomdp.learning.simulator.learner import learn_from_simulator
        from bdi_pomdp.learning.simulator.request import read_request

        _refuse("logs", features=features, columns=columns, ends=ends, decimal=decimal)
        own = {"decisions": decisions, "seed": seed, "jobs": jobs, "edges": edges, "output": output}
        request = read_request(
            world, keywords, settings, encoding=encoding, report=report, **own, **run
        )
        _check_report(report := request.report, output, request.experience)
        learned = learn_from_simulator(request, progress)
        if learned.stopped == "interrupt" and output is not None and request.experience is None:
            _keep_beside(learned, Path(output))
    else:
        from bdi_pomdp.formats.logs.reader import read_logs
        from bdi_pomdp.learning.logs.learner import learn_from_logs

        _refuse("a world", **{"decisions": decisions, **run, **keywords, **(settings or {})})
        _check_report(report, output, logs)
        progress(0, "reading the logs")
        rows = read_logs(logs, features, columns or {}, decimal, encoding)
        learned = learn_from_logs(rows, edges or {}, ends, progress, curve=report is not None)
    if output is not None:
        write_output(learned.policy, output)
    if report is not None:
        from bdi_pomdp.learning.report import write_report

        write_report(learned, report)
    return learned


def _check_report(report: PathLike | None, *others: object) -> None:
    if report is None:
        return
    if format_suffix(report) not in (".html", ".htm") or str(report).lower().endswith(".gz"):
        raise InputError(f"cannot write the report to {report}: end the name in .html")
    for other in others:
        if isinstance(other, str | os.PathLike) and os.path.realpath(other) == os.path.realpath(
            report
        ):
            raise InputError(f"the report would overwrite {other}; name another file")
    require_writable(report)


def _keep_beside(learned: Learned, output: Path) -> None:
    """Write an interrupted run's experience under a name that no file has."""
    names = (f"{output.stem}.experience{number or ''}.npz" for number in itertools.count())
    path = next(each for each in map(output.with_name, names) if not each.exists())
    learned.save_experience(path)
    remedy = Give("experience", str(path), "to carry on")
    warnings.warn(Note(f"what was simulated is kept in {path}", remedies=[remedy]), stacklevel=3)


def check_world(
    world: "WorldLike", /, *, settings: Mapping[str, object] | None = None, **keywords: object
) -> None:
    """Run a few trials, and raise an `InputError` about the first thing that is wrong.

    Args:
        world: a world's name, `module:Class`, a class, or a world itself.
        settings: the world's, by name. They may also be given as keywords.

    Example:
        >>> import bdi_pomdp as bp
        >>> bp.check_world("tileworld", grid=6, ticks=1000)
    """
    from bdi_pomdp.trials import checking
    from bdi_pomdp.worlds.registry import build_world

    checking.check_world(build_world(world, keywords, settings).world)


def _refuse(source: str, /, **given: object) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(f"{name} applies only to learning from {source}; leave it out")
