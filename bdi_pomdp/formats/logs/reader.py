"""An agent's logs: one row a decision, with its episode, features, choice, reward and duration."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.logs import cells
from bdi_pomdp.formats.logs.files import Sheet, open_file, open_frame
from bdi_pomdp.policies.base import LOG_ROLES

MAX_ROWS = 200_000_000
MAX_CATEGORIES = 100_000
_LARGEST = 1e100
_BYTES_PER_ROW = 150
_SAMPLE_ROWS = 1_000


class Labels(NamedTuple):
    """A column of few distinct values: row i holds values[codes[i]]."""

    codes: NDArray[np.int32]
    values: list[Any]


class Logs(NamedTuple):
    """The rows in the file's order. Episodes are numbered in the order in which they begin."""

    episodes: NDArray[np.int32]
    deliberated: NDArray[np.bool_]
    rewards: NDArray[np.float64]
    durations: NDArray[np.float64]
    features: dict[str, Labels | NDArray[np.float64]]


def read_logs(
    source: Any,
    features: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Logs:
    """Read a file or a DataFrame. Only empty rows are passed over; any fault is an `InputError`."""
    for role in columns or {}:
        if role not in LOG_ROLES:
            raise InputError(f"in columns: {unknown('role', role, LOG_ROLES)}")
    names = [(columns or {}).get(role, role) for role in LOG_ROLES]
    if isinstance(features, str):
        features = split_names(features)
    if decimal is not None and decimal not in cells.DECIMAL_MARKS:
        raise InputError(f"decimal should be point or comma, not {decimal!r}")
    mark = cells.DECIMAL_MARKS.get(decimal or "")
    if isinstance(source, pd.DataFrame):
        return _read(open_frame(source)._replace(decimal=mark or "."), names, features, bool(mark))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"logs should be a file or a DataFrame, not {type(source).__name__}")
    try:
        sheet = open_file(Path(source), [*names, *(features or ())], mark)
        return _read(sheet, names, features, bool(mark))
    except UnicodeError:
        raise InputError(f"{source} is not text in a known encoding; save it as UTF-8") from None


def _read(sheet: Sheet, names: list[str], features: Sequence[str] | None, certain: bool) -> Logs:
    places = [_find(sheet, name, role) for name, role in zip(names, LOG_ROLES, strict=True)]
    if features is None:
        features = [name for at, name in enumerate(sheet.header) if name and at not in places]
    if not features:
        raise InputError(
            f"{sheet.header_place}: there is no feature to decide by; log at least one"
        )
    places += [_find(sheet, name) for name in features]
    for place in places:
        if places.count(place) > 1:
            raise InputError(f"the column {sheet.header[place]!r} is given two roles; choose one")

    readers = [_Column(sheet, place, certain) for place in places]
    steps = [_Column.episodes, _Column.choices, _Column.rewards, _Column.durations]
    steps += [_Column.feature] * len(features)
    parts: list[list[Any]] = [[] for _ in places]
    rows = 0
    for frame in sheet.chunks(places):
        frame = _without_empty_rows(frame, sheet, places[2])
        rows += len(frame)
        if rows > MAX_ROWS:
            raise InputError(f"the logs have over {MAX_ROWS:,} rows, the limit; use the latest")
        require_memory(rows * _BYTES_PER_ROW, f"learning from {rows:,} rows", "use fewer rows")
        if len(frame):
            for part, step, reader, place in zip(parts, steps, readers, places, strict=True):
                part.append(step(reader, frame[place]))
    if not rows:
        raise InputError(f"{sheet.header_place}: there are no rows below the header")
    episodes, deliberated, rewards, durations = (np.concatenate(parts.pop(0)) for _ in LOG_ROLES)
    if not durations.any():
        raise InputError(f"every {names[3]} is 0; log the time that each decision's outcome took")
    values = {
        name: reader.finish(np.concatenate(parts.pop(0)))
        for name, reader in zip(features, readers[len(LOG_ROLES) :], strict=True)
    }
    return Logs(episodes, deliberated, rewards, durations, values)


def _find(sheet: Sheet, name: str, role: str | None = None) -> int:
    found = [at for at, each in enumerate(sheet.header) if each == name] or [
        at for at, each in enumerate(sheet.header) if cells.folded(each) == cells.folded(name)
    ]
    if len(found) > 1:
        raise InputError(f"{sheet.header_place}: two columns are named {name!r}; rename one")
    if not found:
        remedy = f"; if it has another name, give --columns {role}=NAME" if role else ""
        listed = ", ".join(each[:40] for each in sheet.header[:30])
        raise InputError(f"{sheet.header_place}: no column {name!r} among {listed}{remedy}")
    return found[0]


def _without_empty_rows(frame: pd.DataFrame, sheet: Sheet, reward: int) -> pd.DataFrame:
    """Drop the rows that are empty, or that repeat the header, as joined files do."""
    rewards = frame[reward]
    if pd.api.types.is_numeric_dtype(rewards):
        suspects = frame[rewards.isna()]
    else:
        written = rewards.astype(str).str.strip()
        suspects = frame[rewards.isna() | written.isin(["", sheet.header[reward]])]
    empty, repeated = np.ones((2, len(suspects)), bool)
    for place, column in suspects.items():
        written = column.astype(object).where(column.notna(), "").astype(str).str.strip("\ufeff \t")
        empty &= (written == "").to_numpy()
        repeated &= (written == (sheet.header[place : place + 1] or [""])[0]).to_numpy()
    return frame.drop(suspects.index[empty | repeated]) if len(suspects) else frame


class _Column:
    """Reads one column, chunk after chunk. Text is interpreted once for each distinct value."""

    def __init__(self, sheet: Sheet, place: int, certain: bool) -> None:
        self._sheet, self._name, self._certain = sheet, sheet.header[place], certain
        self._labels: dict[Any, int] = {}
        self._numeric: bool | None = None
        self._choices: Mapping[str, bool] | None = None

    def episodes(self, column: pd.Series) -> NDArray[np.int32]:
        codes = self._codes(column)
        self._require(codes != self._labels.get(None, -1), column, "should name the episode")
        return codes

    def choices(self, column: pd.Series) -> NDArray[np.bool_]:
        if self._choices is None:
            # A column of booleans says whether the agent deliberated.
            words = [cells.folded(cells.text(cell)) for cell in column[:_SAMPLE_ROWS]]
            booleans = sum(word in cells.BOOLEANS for word in words)
            self._choices = cells.BOOLEANS if 2 * booleans > len(words) else cells.CHOICES
        known = self._choices
        meant = self._mapped(column, lambda cell: known.get(cells.folded(cells.text(cell)), np.nan))
        wanted = "act or deliberate" if known is cells.CHOICES else "true or false"
        self._require(~np.isnan(meant), column, f"should be {wanted}")
        return meant.astype(bool)

    def rewards(self, column: pd.Series) -> NDArray[np.float64]:
        values = self._numbers(column)
        self._require(np.abs(values) < _LARGEST, column, "should be a finite number")
        return values

    def durations(self, column: pd.Series) -> NDArray[np.float64]:
        values = self.rewards(column)
        self._require(values >= 0, column, "should be 0 or more")
        return values

    def feature(self, column: pd.Series) -> NDArray[Any]:
        if self._numeric is None:
            sample = column.dropna()[:_SAMPLE_ROWS]
            numbers = [self._number(cell) == self._number(cell) for cell in sample]
            share = np.mean(numbers) if numbers else 0
            # Such values as 0, 1 and "many" are categories, but a stray word is a fault.
            self._numeric = bool(share > (0.5 if len(set(map(str, sample))) > 8 else 0.9))
        if self._numeric:
            return self._numbers(column, cells.BOOLEANS)
        codes = self._codes(column)
        if len(self._labels) > MAX_CATEGORIES:
            raise InputError(
                f"the feature {self._name!r} has {len(self._labels):,} values or more, over the "
                f"limit of {MAX_CATEGORIES:,}; name the columns to decide by with --features"
            )
        return codes

    def finish(self, column: NDArray[Any]) -> Labels | NDArray[np.float64]:
        """A feature's whole column. One of only 0 and 1, or their like in words, is boolean."""
        if self._numeric:
            boolean = ((column == 0) | (column == 1)).all()
            return Labels(column.astype(np.int32), [False, True]) if boolean else column
        words = [normalize("NFC", label.casefold()) for label in self._labels if label is not None]
        if all(word in cells.BOOLEANS for word in words) and not {"t", "n"} <= set(words):
            return Labels(
                column, [each and cells.BOOLEANS[each.casefold()] for each in self._labels]
            )
        if len(set(words)) < len(words):
            message = f"{self._name} has values that look alike, as A and a do; they are kept apart"
            warnings.warn(message, Note, stacklevel=2)
        return Labels(column, list(self._labels))

    def _codes(self, column: pd.Series) -> NDArray[np.int32]:
        def code(cell: Any) -> int:
            label = None if pd.isna(cell) else cells.text(cell) or None
            return self._labels.setdefault(label, len(self._labels))

        return self._mapped(column, code).astype(np.int32)

    def _number(self, cell: Any) -> float:
        return cells.number(cell, self._sheet.decimal, self._certain)

    def _numbers(self, column: pd.Series, words: Mapping[str, bool] = {}) -> NDArray[np.float64]:
        if column.dtype.kind in "iuf":
            values = column.to_numpy(float, na_value=np.nan)
        else:
            values = self._mapped(
                column, lambda cell: words.get(cells.text(cell).casefold(), self._number(cell))
            )
        self._require(~np.isnan(values), column, "should be a number")
        return values

    def _mapped(self, column: pd.Series, meaning: Callable[[Any], Any]) -> NDArray[np.float64]:
        try:
            codes, distinct = pd.factorize(column, use_na_sentinel=False)
        except TypeError:
            nested = column.map(lambda cell: isinstance(cell, list | dict | set)).to_numpy(bool)
            self._require(~nested, column, "should be a single value")
            raise
        return np.array([meaning(cell) for cell in distinct.tolist()], float)[codes]

    def _require(self, good: NDArray[np.bool_], column: pd.Series, wanted: str) -> None:
        if good.all():
            return
        row = int(good.argmin())
        cell = column.iloc[row]
        place = f"{self._sheet.place(column.index[row])}: {self._name}"
        if cells.is_doubtful(cell) and "number" in wanted:
            raise InputError(
                f"{place} is {cell!r}, which can be read two ways; "
                "give --decimal point or --decimal comma"
            )
        empty = pd.api.types.is_scalar(cell) and pd.isna(cell)
        faults = len(good) - np.count_nonzero(good)
        raise InputError(
            f"{place} {wanted}, not {'empty' if empty else repr(cells.text(cell)[:60])}"
            + (f" (nor in at least {faults - 1:,} more rows)" if faults > 1 else "")
        )
