"""Carry out a comparison. Its folder keeps each finished model, so the same command carries on."""

import json
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import psutil

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike, write_text
from bdi_pomdp.common.progress import ShowProgress, or_silence
from bdi_pomdp.common.version import software
from bdi_pomdp.experiments.comparison.design import Comparison
from bdi_pomdp.experiments.comparison.peers import PEERS
from bdi_pomdp.experiments.comparison.runner import run_instances
from bdi_pomdp.experiments.comparison.verification import COLUMNS, Row
from bdi_pomdp.experiments.folder import FORMAT, FolderKind, Record, ResultFolder

RUNS, CONVERGENCE = "runs.csv", "convergence.csv"
COMPARISON = FolderKind("comparison", "unfinished.jsonl", (RUNS, CONVERGENCE))


def run_comparison(
    comparison: Comparison, output: PathLike | None, overwrite: bool, progress: ShowProgress | None
) -> pd.DataFrame:
    """One row a run, with the record in `attrs`."""
    record, show = record_of(comparison), or_silence(progress)
    folder = None if output is None else ResultFolder(output, COMPARISON, overwrite)
    finished = [] if folder is None else _claim(folder, json.loads(json.dumps(record)))
    if finished:
        note = f"carrying on after {len(finished)} of {len(comparison.instances)} models"
        warnings.warn(note, Note, stacklevel=3)
    rows = [row for model in finished for row in model]
    started, total = len(rows), sum(map(comparison.runs, comparison.instances))
    with closing(run_instances(comparison, comparison.instances[len(finished) :])) as messages:
        for message in messages:
            if isinstance(message, str):
                show(started / total, message)
                started += 1
                continue
            rows += message
            if folder is not None:
                _keep(folder, message)

    runs = pd.DataFrame(rows).filter(COLUMNS)
    runs.attrs = record
    if folder is not None:
        from bdi_pomdp.experiments.comparison.report import write_report

        points = [(r["model"], r["solver"], r["repeat"], *at) for r in rows for at in r["trace"]]
        traces = pd.DataFrame(points, columns=["model", "solver", "repeat", "seconds", "error"])
        for name, table in ((RUNS, runs), (CONVERGENCE, traces)):
            folder.write_table(name, table.to_dict("records"), table.columns)
        write_report(folder.path, runs, traces, record)
        folder.remove([COMPARISON.store])
    return runs


def record_of(comparison: Comparison) -> Record:
    """The record of a comparison: its plan, and the software and the machine that ran it."""
    peers = {variant.solver.partition(":")[0] for variant in comparison.variants} & PEERS.keys()
    return {
        "format": FORMAT,
        "title": comparison.title,
        "plan": comparison.describe(),
        "versions": software(*(PEERS[name].distribution or name for name in sorted(peers))),
        "machine": {
            "processor": _processor(),
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "system": f"{platform.system()} {platform.machine()}",
        },
    }


def _claim(folder: ResultFolder, record: Record) -> list[list[Row]]:
    """Make the folder this comparison's, and return the rows of each model that it has finished."""
    finished = []
    # Timings from another machine or version cannot stand beside new ones.
    if folder.held == record:
        # A last line may have been cut short.
        with suppress(OSError, ValueError):
            for line in folder.store.read_bytes().splitlines():
                finished.append(json.loads(line))
    differences = list(_differences(folder, record)) if folder.held else []
    # The old rows must be gone before the record says that they are this run's.
    if not differences:
        write_text(folder.store, "".join(json.dumps(rows) + "\n" for rows in finished))
    folder.claim(record, differences)
    return finished


def _differences(folder: ResultFolder, record: Record) -> Iterator[str]:
    plan = folder.held.get("plan", {})
    if changed := [key for key, value in record["plan"].items() if plan.get(key) != value]:
        yield f"other {', '.join(changed)}"
    if folder.held != record and not folder.store.exists():
        yield "from other versions, another machine or under another title"


def _keep(folder: ResultFolder, rows: list[Row]) -> None:
    try:
        with folder.store.open("a", encoding="utf-8") as file:
            file.write(json.dumps(rows) + "\n")
    except OSError as error:
        raise InputError(f"cannot write {folder.store}: {error.strerror}") from error


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "unknown processor"
