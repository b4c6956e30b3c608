"""A comparison's folder. Finished models are kept as they come, so the same command carries on."""

import json
import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from bdi_pomdp.common.csv_cells import as_text
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_writable, write_text
from bdi_pomdp.common.version import software
from bdi_pomdp.experiments.comparison.judging import Row
from bdi_pomdp.experiments.comparison.lineup import Lineup
from bdi_pomdp.experiments.comparison.peers import PEERS

FORMAT = 1


def describe(lineup: Lineup) -> dict[str, Any]:
    """The record of a comparison: its plan, and the software and the machine that ran it."""
    peers = {variant.solver.partition(":")[0] for variant in lineup.variants} & PEERS.keys()
    return {
        "format": FORMAT,
        "title": lineup.title,
        "plan": lineup.describe(),
        "versions": software(*sorted(peers)),
        "machine": {
            "processor": _processor(),
            "cores": os.cpu_count(),
            "memory_gb": round(psutil.virtual_memory().total / 1e9),
            "system": f"{platform.system()} {platform.machine()}",
        },
    }


class Folder:
    def __init__(self, path: PathLike, record: dict[str, Any], overwrite: bool) -> None:
        self.path = Path(path)
        self._record, self._unfinished = (
            self.path / "comparison.json",
            self.path / "unfinished.jsonl",
        )
        require_writable(self._record)
        record = json.loads(json.dumps(record))
        before = self._read_record()
        if isinstance(before.get("format"), int) and before["format"] > FORMAT and not overwrite:
            raise InputError(
                f"{self._record} has the newer format {before['format']}; upgrade bdi-pomdp"
            )
        if not overwrite:
            self._refuse_other_work(before, record)
        # Timings from another machine or version cannot stand beside new ones.
        self.finished = self._read_finished() if before == record and not overwrite else []
        write_text(self._unfinished, "".join(json.dumps(rows) + "\n" for rows in self.finished))
        if before.get("plan") != record["plan"]:
            for name in ("runs.csv", "convergence.csv", "report.html"):
                (self.path / name).unlink(missing_ok=True)
        write_text(self._record, json.dumps(record, indent=2) + "\n")

    def keep(self, rows: list[Row]) -> None:
        """Store one model's runs."""
        try:
            with self._unfinished.open("a", encoding="utf-8") as file:
                file.write(json.dumps(rows) + "\n")
        except OSError as error:
            raise InputError(f"cannot write {self._unfinished}: {error.strerror}") from error

    def write(self, name: str, table: pd.DataFrame) -> None:
        cells = table.assign(
            **{key: table[key].map(as_text) for key in ("model", "solver", "note") if key in table}
        )
        write_text(self.path / name, cells.to_csv(index=False, lineterminator="\n"))

    def close(self) -> None:
        self._unfinished.unlink(missing_ok=True)

    def _refuse_other_work(self, before: dict[str, Any], record: dict[str, Any]) -> None:
        remedy = "choose another folder, or replace it with --overwrite"
        if isinstance(plan := before.get("plan"), dict):
            if changed := [key for key, value in record["plan"].items() if plan.get(key) != value]:
                raise InputError(
                    f"{self.path} holds a comparison with other {', '.join(changed)}; {remedy}"
                )
            if before != record and not self._unfinished.exists():
                raise InputError(
                    f"{self.path} holds a comparison from other versions, another machine or "
                    f"under another title; {remedy}"
                )
            return
        for name in ("comparison.json", "runs.csv", "convergence.csv", "report.html"):
            if (self.path / name).exists():
                raise InputError(f"{self.path} holds a {name} of some other work; {remedy}")

    def _read_record(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            if isinstance(record := json.loads(self._record.read_bytes()), dict):
                return record
        return {}

    def _read_finished(self) -> list[list[Row]]:
        finished = []
        # A last line may have been cut short.
        with suppress(OSError, ValueError):
            for line in self._unfinished.read_bytes().splitlines():
                finished.append(json.loads(line))
        return finished


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or "unknown processor"
