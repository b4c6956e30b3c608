"""An agent's logs: one row a decision, with its episode, features, choice, reward and duration."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.csv_cells import TRUTHS, unguarded
from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.formats.cells import cell_text, folded
from bdi_pomdp.formats.csv_tables import csv_sheet
from bdi_pomdp.formats.logs.features import Labels as Labels
from bdi_pomdp.formats.logs.features import read_feature
from bdi_pomdp.formats.logs.json_lines import is_json_lines, json_lines_sheet
from bdi_pomdp.formats.logs.times import durations_from, holds_date_times
from bdi_pomdp.formats.tables import Sheet, distinct, frame_sheet
from bdi_pomdp.formats.text import decode, read_bytes
from bdi_pomdp.policies.base import LOG_ROLES

MAX_BYTES = 20 * 10**9
MAX_ROWS = 200_000_000
_LARGEST = 1e100
_BYTES_PER_ROW = 150

_ROLES = (*LOG_ROLES, "timestamp")
_TIMESTAMP_NAMES = ("timestamp", "time_stamp", "datetime", "date_time")
_CHOICES = {
    **dict.fromkeys(("deliberate", "reconsider", "replan", "re_plan"), True),
    **dict.fromkeys(("act", "continue"), False),
}
_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}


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
    optional: Sequence[str] = (),
) -> Logs:
    """Read a file or a DataFrame. Only empty rows and a cut last one are passed over.

    The `optional` features are read beside the others, if the logs have them.
    """
    columns = columns or {}
    for role in columns:
        if role not in _ROLES:
            raise InputError(f"in columns: {unknown('role', role, _ROLES)}")
    if {"duration", "timestamp"} <= columns.keys():
        raise InputError("in columns: give duration or timestamp, not both")
    if decimal not in _DECIMAL_MARKS:
        raise InputError(f"decimal should be point or comma, not {decimal!r}")
    names = [columns.get(role, role) for role in LOG_ROLES]
    sheet, typed = _open(source, names, _DECIMAL_MARKS[decimal], encoding)
    stamp = columns.get("timestamp") or ("duration" not in columns and _timestamp_name(sheet))
    names[3] = stamp or names[3]
    remedies = [[Give("columns", {role: "NAME"})] for role in LOG_ROLES]
    remedies[3].append(Give("columns", {"timestamp": "NAME"}))
    roles = [sheet.column(name, *advice) for name, advice in zip(names, remedies, strict=True)]
    if optional:
        present = set(map(folded, sheet.header))
        features = [*(features or ()), *(name for name in optional if folded(name) in present)]
    wanted = _feature_names(sheet, features, [column.name for column in roles])
    if not (rows := len(sheet.rows)):
        raise InputError(f"{sheet.header_place}: there are no rows below the header")
    if rows > MAX_ROWS:
        raise InputError(f"the logs have over {MAX_ROWS:,} rows, the limit; use the latest")
    require_memory(rows * _BYTES_PER_ROW, f"learning from {rows:,} rows", "use fewer rows")

    deliberated = _choices(sheet, roles[1])
    episodes, rewards = _episodes(sheet, roles[0]), _finite(sheet, roles[2])
    if stamp:
        durations = durations_from(sheet, roles[3], episodes, deliberated)
    else:
        durations = _finite(sheet, roles[3])
        sheet.require(durations >= 0, roles[3], "should be 0 or more")
    if not durations.any():
        raise InputError("every duration is 0; log the time that each decision's outcome took")
    # Where even the rewards are text, so is everything, and its type says nothing.
    typed = typed and not isinstance(roles[2].iloc[0], str)
    values = {name: read_feature(sheet, name, typed) for name in wanted}
    return Logs(episodes, deliberated, rewards, durations, values)


def _open(
    source: object, names: list[str], mark: str | None, encoding: str | None
) -> tuple[Sheet, bool]:
    """The sheet, and whether its cells have types of their own."""
    if isinstance(source, pd.DataFrame):
        if encoding is not None:
            raise InputError("encoding applies only to a file; leave it out", setting="encoding")
        sheet = frame_sheet(_unguarded(source), "the logs")
    elif not isinstance(source, str | os.PathLike):
        raise InputError(f"logs should be a file or a DataFrame, not {type(source).__name__}")
    elif is_json_lines(content := _text(source, encoding).encode(), source):
        sheet = json_lines_sheet(content, source)
    else:
        return csv_sheet(content, source, names[:2], names[2:], mark, may_be_cut=True), False
    sheet.decimal, sheet.decimal_stated = mark or ".", bool(mark)
    return sheet, True


def _text(path: PathLike, encoding: str | None) -> str:
    content = read_bytes(path, MAX_BYTES)
    # A short last row that ends in half a letter was cut. That half must not spoil the encoding.
    if found := re.search(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z", content[-3:]):
        *_, before, last = [b"", *content[-(2**16) :].splitlines()]
        is_short = last.count(b",") < before.count(b",") and b";" not in before
        if is_short and not content.startswith(b"\xff") and not found[0].decode(errors="ignore"):
            content = content[: -len(found[0])]
    return decode(content, path, encoding)


def _unguarded(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame that pandas read from a recorder's CSV file still has its apostrophes."""
    frame = frame.copy(deep=False)
    for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        codes, cells = distinct(frame.iloc[:, place])
        if any(isinstance(cell, str) and unguarded(cell) != cell for cell in cells):
            plain = [unguarded(cell) if isinstance(cell, str) else cell for cell in cells]
            column = pd.Series(plain, dtype=object).iloc[codes].set_axis(frame.index)
            frame.isetitem(place, column)
    return frame


def _timestamp_name(sheet: Sheet) -> str | None:
    """The column that stands in for durations, where there are none."""
    names = {folded(name): name for name in sheet.header}
    if "duration" in names:
        return None
    # A column named time may as well hold durations, unless it holds dates.
    dated = "time" in names and holds_date_times(sheet.column(names["time"]))
    known = (*_TIMESTAMP_NAMES, *["time"] * dated)
    return next((names[name] for name in known if name in names), None)


def _feature_names(
    sheet: Sheet, features: str | Sequence[str] | None, taken: list[int]
) -> Sequence[str]:
    if features is None:
        features = []
        for place, name in enumerate(sheet.header):
            if place in taken or not name:
                continue
            if name in sheet.lacking:
                cause = f"{sheet.row_place} {sheet.lacking[name]}: the record has no {name!r}"
                raise InputError(cause, remedies=[Give("features", "NAMES", "without it")])
            if holds_date_times(sheet.rows[place]):
                warnings.warn(f"{name} holds dates and times, so it is no feature", Note, 2)
            else:
                features.append(name)
    wanted = split_names(features) if isinstance(features, str) else features
    if not wanted:
        cause = "there is no feature to decide by; log at least one"
        raise InputError(f"{sheet.header_place}: {cause}")
    for place in (places := taken + [sheet.column(name).name for name in wanted]):
        if places.count(place) > 1:
            raise InputError(f"the column {sheet.header[place]!r} is given two roles; choose one")
    return wanted


def _choices(sheet: Sheet, column: pd.Series) -> NDArray[np.bool_]:
    codes, cells = distinct(column)
    words = [folded(cell_text(cell)) for cell in cells]
    # A column of booleans says whether the agent deliberated.
    known = TRUTHS if np.isin(words, list(TRUTHS))[codes].mean() > 0.5 else _CHOICES
    wanted = "act or deliberate" if known is _CHOICES else "true or false"
    sheet.require(np.isin(words, list(known))[codes], column, f"should be {wanted}")
    return np.array([known[word] for word in words])[codes]


def _finite(sheet: Sheet, column: pd.Series) -> NDArray[np.float64]:
    values = sheet.numbers(column)
    sheet.require(np.abs(values) < _LARGEST, column, "should be a finite number")
    return values


def _episodes(sheet: Sheet, column: pd.Series) -> NDArray[np.int32]:
    codes, cells = distinct(column)
    names = ["" if cell is None else cell_text(cell) for cell in cells]
    sheet.require(np.array(list(map(bool, names)))[codes], column, "should name the episode")
    episodes = distinct(pd.Series(names, dtype=object))[0][codes]
    return _kept_apart(episodes, sheet) if sheet.joins else episodes


def _kept_apart(episodes: NDArray[np.int32], sheet: Sheet) -> NDArray[np.int32]:
    """Each process numbers its episodes from 0, so in joined logs a name may mean several.

    One that goes straight on across a header is of a single log that was kept in pieces.
    """
    after_header = np.isin(np.arange(len(episodes)), sheet.joins)
    logs = np.cumsum(after_header & (episodes != np.roll(episodes, 1)))
    apart = pd.factorize(logs * len(episodes) + episodes)[0]
    if apart.max() > episodes.max():
        place = f"{sheet.row_place} {sheet.rows.index[after_header][0]}"
        cause = "a repeated header begins another log, whose episodes are kept apart"
        warnings.warn(f"{place}: {cause}", Note, stacklevel=2)
    return apart.astype(np.int32)
