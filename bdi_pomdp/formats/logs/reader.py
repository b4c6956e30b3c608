"""An agent's logs: one row a decision, with its episode, features, choice, reward and duration."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cells import cell_text, folded
from bdi_pomdp.formats.csv_tables import csv_sheet
from bdi_pomdp.formats.logs.json_lines import is_json_lines, json_lines_sheet
from bdi_pomdp.formats.tables import Sheet, distinct, frame_sheet
from bdi_pomdp.formats.text import decode, read_bytes
from bdi_pomdp.policies.base import LOG_ROLES

MAX_BYTES = 20 * 10**9
MAX_ROWS = 200_000_000
MAX_CATEGORIES = 100_000
_LARGEST = 1e100
_BYTES_PER_ROW = 150
_SAMPLE_ROWS = 1_000

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "faux"), False),
}
_CHOICES = {
    **dict.fromkeys(("deliberate", "reconsider", "replan", "re_plan"), True),
    **dict.fromkeys(("act", "continue"), False),
}
_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}


class Labels(NamedTuple):
    """A column of few distinct values: row i holds values[codes[i]]."""

    codes: NDArray[np.int32]
    values: list[object]


class Logs(NamedTuple):
    """The rows in the file's order. Episodes are numbered in the order in which they begin."""

    episodes: NDArray[np.int32]
    deliberated: NDArray[np.bool_]
    rewards: NDArray[np.float64]
    durations: NDArray[np.float64]
    features: dict[str, Labels | NDArray[np.float64]]


def read_logs(
    source: PathLike | pd.DataFrame,
    features: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Logs:
    """Read a file or a DataFrame. Only empty rows are passed over; any fault is an `InputError`."""
    for role in columns or {}:
        if role not in LOG_ROLES:
            raise InputError(f"in columns: {unknown('role', role, LOG_ROLES)}")
    if decimal not in _DECIMAL_MARKS:
        raise InputError(f"decimal should be point or comma, not {decimal!r}")
    names = {role: (columns or {}).get(role, role) for role in LOG_ROLES}
    sheet = _open(source, list(names.values()), _DECIMAL_MARKS[decimal], encoding)
    roles = [sheet.column(name, Give("columns", {role: "NAME"})) for role, name in names.items()]
    places = [column.name for column in roles]
    if features is None:
        features = [name for at, name in enumerate(sheet.header) if name and at not in places]
    wanted = split_names(features) if isinstance(features, str) else features
    if not wanted:
        cause = "there is no feature to decide by; log at least one"
        raise InputError(f"{sheet.header_place}: {cause}")
    for place in (places := places + [sheet.column(name).name for name in wanted]):
        if places.count(place) > 1:
            raise InputError(f"the column {sheet.header[place]!r} is given two roles; choose one")
    if not (rows := len(sheet.rows)):
        raise InputError(f"{sheet.header_place}: there are no rows below the header")
    if rows > MAX_ROWS:
        raise InputError(f"the logs have over {MAX_ROWS:,} rows, the limit; use the latest")
    require_memory(rows * _BYTES_PER_ROW, f"learning from {rows:,} rows", "use fewer rows")

    deliberated = _choices(sheet, roles[1])
    episodes = _labels(sheet, roles[0])
    named = np.array([each is not None for each in episodes.values])[episodes.codes]
    sheet.require(named, roles[0], "should name the episode")
    rewards, durations = (_finite(sheet, column) for column in roles[2:])
    sheet.require(durations >= 0, roles[3], "should be 0 or more")
    if not durations.any():
        cause = f"every {names['duration']} is 0; log the time that each decision's outcome took"
        raise InputError(cause)
    values = {name: _feature(sheet, name) for name in wanted}
    return Logs(episodes.codes, deliberated, rewards, durations, values)


def _open(source: object, names: list[str], mark: str | None, encoding: str | None) -> Sheet:
    if isinstance(source, pd.DataFrame):
        sheet = frame_sheet(source, "the logs")
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"logs should be a file or a DataFrame, not {type(source).__name__}")
    elif is_json_lines(text := decode(read_bytes(source, MAX_BYTES), source, encoding), source):
        sheet = json_lines_sheet(text, source)
    else:
        return csv_sheet(text, source, names[:2], names[2:], mark)
    return replace(sheet, decimal=mark or ".", decimal_stated=bool(mark))


def _choices(sheet: Sheet, column: pd.Series) -> NDArray[np.bool_]:
    codes, cells = distinct(column)
    words = [folded(cell_text(cell)) for cell in cells]
    # A column of booleans says whether the agent deliberated.
    known = _BOOLEANS if np.isin(words, list(_BOOLEANS))[codes].mean() > 0.5 else _CHOICES
    wanted = "act or deliberate" if known is _CHOICES else "true or false"
    sheet.require(np.isin(words, list(known))[codes], column, f"should be {wanted}")
    return np.array([known[word] for word in words])[codes]


def _finite(sheet: Sheet, column: pd.Series) -> NDArray[np.float64]:
    values = sheet.numbers(column)
    sheet.require(np.abs(values) < _LARGEST, column, "should be a finite number")
    return values


def _labels(sheet: Sheet, column: pd.Series) -> Labels:
    codes, cells = distinct(column)
    single = np.array([not isinstance(cell, tuple) for cell in cells])
    sheet.require(single[codes], column, "should be a single value")
    texts = [None if cell is None else cell_text(cell) or None for cell in cells]
    merged, values = distinct(pd.Series(texts, dtype=object))
    return Labels(merged[codes], values)


def _feature(sheet: Sheet, name: str) -> Labels | NDArray[np.float64]:
    """A feature's column. One of only 0 and 1, or their like in words, is boolean."""
    column = sheet.column(name)
    sample = [cell for cell in column[:_SAMPLE_ROWS].dropna() if cell != ""]
    share = np.mean([not np.isnan(sheet.number(cell)) for cell in sample] or 0)
    # Such values as 0, 1 and "many" are categories, but a stray word is a fault.
    if share > (0.5 if len(set(map(str, sample))) > 8 else 0.9):
        numbers = sheet.numbers(column)
        boolean = np.isin(numbers, (0, 1)).all()
        return Labels(numbers.astype(np.int32), [False, True]) if boolean else numbers
    codes, labels = _labels(sheet, column)
    if len(labels) > MAX_CATEGORIES:
        cause = f"{name} has {len(labels):,} values, over the limit of {MAX_CATEGORIES:,}"
        raise InputError(cause, remedies=[Give("features", "NAMES", "without it")])
    words = [normalize("NFC", str(label).casefold()) for label in labels if label is not None]
    if all(word in _BOOLEANS for word in words) and not {"t", "n"} <= set(words):
        return Labels(codes, [each and _BOOLEANS[str(each).casefold()] for each in labels])
    if len(set(words)) < len(words):
        message = f"{name} has values that look alike, as A and a do; they are kept apart"
        warnings.warn(message, Note, stacklevel=2)
    return Labels(codes, labels)
