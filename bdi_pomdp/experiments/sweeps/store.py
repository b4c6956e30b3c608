"""Finished trials, kept in SQLite as they come, so that a kill or a full disk loses no more than
the last moment's work. docs/how-to/experiments.md describes the format.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.agents.capabilities import Measures
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.experiments.folder import FORMAT, check_format
from bdi_pomdp.experiments.sweeps.design import DesignCell

MAX_CHUNK = 8192
# How long a run waits for whoever is reading or writing the store.
WAIT_SECONDS = 15
_SECONDS_BETWEEN_COMMITS = 0.25
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE cells (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE);
    CREATE TABLE chunks (
        cell INTEGER, start INTEGER, stop INTEGER, measures TEXT, data BLOB,
        PRIMARY KEY (cell, start)
    );
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    """Rows by cell and trial. A cell's rows are found by its key, and so by all that made them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._database = connection
        self._ids: dict[DesignCell, int] = {}
        self._committed = time.monotonic()

    def add(self, cell: DesignCell, start: int, measures: Measures) -> None:
        """Keep at most `MAX_CHUNK` consecutive trials."""
        table = np.column_stack(list(measures.values())).astype("<f8")
        row = self._id(cell), start, start + len(table), json.dumps(list(measures)), table.tobytes()
        self._database.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)
        if time.monotonic() - self._committed > _SECONDS_BETWEEN_COMMITS:
            self.commit()

    def commit(self) -> None:
        self._database.commit()
        self._committed = time.monotonic()

    def missing(self, cell: DesignCell) -> list[range]:
        """The cell's trials that are still to run."""
        gaps, reached = [], 0
        for start, stop in self._chunks("start, stop", cell, range(cell.trials)):
            if reached < start:
                gaps.append(range(reached, start))
            reached = stop
        return gaps + [range(reached, cell.trials)] * (reached < cell.trials)

    def measures(self, cells: Sequence[DesignCell]) -> list[str]:
        """The names of the measures, in the order in which they first appear."""
        lists = dict.fromkeys(
            names
            for cell in cells
            for (names,) in self._chunks("measures", cell, range(cell.trials))
        )
        return list(dict.fromkeys(name for names in lists for name in json.loads(names)))

    def chunks(
        self, cell: DesignCell, trials: range, measures: Sequence[str]
    ) -> Iterator[tuple[range, NDArray[np.float64]]]:
        """Those of the trials that are stored, in order, with their values[measure, trial]."""
        for start, stop, names, data in self._chunks("start, stop, measures, data", cell, trials):
            kept = range(max(start, trials.start), min(stop, trials.stop))
            table = np.frombuffer(data, "<f8").reshape(stop - start, -1)
            values = np.full((len(measures), len(kept)), np.nan)
            for column, name in enumerate(json.loads(names)):
                if name in measures:
                    values[measures.index(name)] = table[
                        kept[0] - start : kept.stop - start, column
                    ]
            yield kept, values

    def read(
        self, cells: Sequence[DesignCell], trials: range, measures: Sequence[str]
    ) -> NDArray[np.float64]:
        """values[measure, cell, trial], with NaN for what is not stored."""
        values = np.full((len(measures), len(cells), len(trials)), np.nan)
        for number, cell in enumerate(cells):
            for kept, part in self.chunks(cell, trials, measures):
                values[:, number, kept.start - trials.start : kept.stop - trials.start] = part
        return values

    def is_empty(self) -> bool:
        return self._database.execute("SELECT 1 FROM chunks LIMIT 1").fetchone() is None

    def clear(self) -> None:
        self._database.execute("DELETE FROM chunks")
        self._database.execute("DELETE FROM cells")
        self._ids.clear()

    def note(self, name: str, default: Any = None) -> Any:
        row = self._database.execute("SELECT json FROM notes WHERE name = ?", [name]).fetchone()
        return default if row is None else json.loads(row[0])

    def set_note(self, name: str, value: object) -> None:
        self._database.execute("REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
        self.commit()

    def _id(self, cell: DesignCell) -> int:
        if cell not in self._ids:
            key, run = [cell.key], self._database.execute
            run("INSERT OR IGNORE INTO cells (key) VALUES (?)", key)
            self._ids[cell] = run("SELECT id FROM cells WHERE key = ?", key).fetchone()[0]
        return self._ids[cell]

    def _chunks(self, columns: str, cell: DesignCell, trials: range) -> sqlite3.Cursor:
        # No chunk is longer than MAX_CHUNK, which lets the index skip the earlier ones.
        return self._database.execute(
            f"SELECT {columns} FROM chunks WHERE cell = ? AND start > ? AND start < ? AND stop > ? "
            "ORDER BY start",
            (self._id(cell), trials.start - MAX_CHUNK, trials.stop, trials.start),
        )


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open or create a store, and keep other processes out. With None, it is a temporary one."""
    try:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder of {path}: {error.strerror}") from error
    try:
        with closing(sqlite3.connect(path or "", timeout=0.2)) as connection:
            _lock(connection)
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            check_format(path, version)
            tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
            if not tables:
                connection.executescript(_SCHEMA)
            elif not tables >= {"notes", "cells", "chunks"}:
                raise InputError(f"{path} is some other program's database; choose another folder")
            try:
                yield Store(connection)
            finally:
                connection.commit()
    except sqlite3.DatabaseError as error:
        raise InputError(_explain(error, path or "the temporary folder")) from error


def _lock(connection: sqlite3.Connection) -> None:
    """Take the store for as long as it is open. Short waits let Ctrl-C through between them."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            connection.executescript("BEGIN EXCLUSIVE; PRAGMA locking_mode = EXCLUSIVE; COMMIT;")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise


def _explain(error: sqlite3.DatabaseError, path: object) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return f"another run or program is using {path}; wait for it, or choose another folder"
    if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
        return f"{path} is damaged ({error}); delete it to start again, or choose another folder"
    return (
        f"cannot write {path}: {error}; if the disk is full, make room, "
        "and the same command will carry on"
    )
