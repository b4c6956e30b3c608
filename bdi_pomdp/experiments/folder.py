"""A folder of results: whose it is, whether a run may carry on in it, and its tables."""

import json
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bdi_pomdp.common.csv_cells import as_text, csv_line
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import (
    PathLike,
    atomic_write,
    require_path,
    require_writable,
    write_text,
)
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.reports.labels import show

FORMAT = 1
REPORT = "report.html"
_REMEDIES = "choose another folder", Give("overwrite", True, "to discard what is there")

# What was run and with which versions, as parsed JSON.
Record = dict[str, Any]


class FolderKind(NamedTuple):
    """The files that one kind of work keeps, beside its report."""

    noun: str
    """Its record is `NOUN.json`."""
    store: str
    """Holds finished work, for a later run to carry on from."""
    tables: tuple[str, ...]


class ResultFolder:
    """Checks at once that the folder can be written and is this kind's. `claim` first writes."""

    def __init__(self, path: PathLike, kind: FolderKind, overwrite: bool) -> None:
        self.path, self.overwrite, self._kind = Path(require_path(path)), overwrite, kind
        self.store, self._record = self.path / kind.store, self.path / f"{kind.noun}.json"
        require_writable(self.store)
        self.held = {} if overwrite else self._read_record()
        """The last run's record, if there is one to respect."""
        check_format(self._record, self.held.get("format", FORMAT))
        if not (overwrite or self.held or self.store.exists()):
            for name in (*kind.tables, self._record.name, REPORT):
                if (self.path / name).exists():
                    cause = f"{self.path} already holds a {name} of some other work"
                    raise InputError(cause, remedies=_REMEDIES)

    def claim(self, record: Record, differences: Iterable[str]) -> None:
        """Make the folder this run's, unless it differs from the run whose results are there."""
        if self.overwrite:
            # If this run is cut short, they must not be taken for its results.
            self.remove([REPORT, *self._kind.tables])
        elif difference := next(iter(differences), None):
            cause = f"{self.path} holds a different {self._kind.noun} ({difference})"
            raise InputError(cause, remedies=_REMEDIES)
        # A run that was killed while it wrote a table leaves a draft, which may be large.
        for draft in self.path.glob(f".{'[0-9a-f]' * 32}.part"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > 60:
                    draft.unlink()
        self.write_record(record)

    def write_record(self, record: Record) -> None:
        write_text(self._record, json.dumps(record, indent=2) + "\n")

    def write_table(
        self, name: str, rows: Sequence[Mapping[str, object]], header: Iterable[str] = ()
    ) -> None:
        """Write rows that have the same keys. `header` serves where there may be no row."""
        with atomic_write(self.path / name) as file:
            file.write(table_line(rows[0] if rows else header))
            file.writelines(table_line(row.values()) for row in rows)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def _read_record(self) -> Record:
        with suppress(OSError, ValueError):
            match json.loads(self._record.read_bytes()):
                case {"format": int(), "versions": dict()} as record:
                    return record
        return {}


def check_format(path: object, version: int) -> None:
    if version > FORMAT:
        raise InputError(f"{path} has the newer format {version}; upgrade bdi-pomdp")


def later_defaults(settings: type[Settings]) -> dict[str, object]:
    """The settings that a world gained after folders were first stored, with their defaults.

    At its default such a setting is left out of what identifies results, so that stored ones stay
    valid. It is marked by `Field(..., json_schema_extra={"added_later": True})`.
    """
    fields = settings.model_fields.items()
    later = {name for name, field in fields if field.json_schema_extra == {"added_later": True}}
    return settings.model_construct().model_dump(mode="json", include=later)


def without(settings: Mapping[str, object], defaults: Mapping[str, object]) -> dict[str, object]:
    return {k: v for k, v in settings.items() if k not in defaults or v != defaults[k]}


def table_line(cells: Iterable[object]) -> bytes:
    return csv_line(map(_field, cells)).encode(errors="backslashreplace")


def _field(cell: object) -> object:
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return as_text(show(cell) if isinstance(cell, list | dict) else cell)
