"""Durations from timestamps: the time from each row to the next one of its episode."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.formats.tables import Sheet

_DATE_TIME = re.compile(r"\s*\d{4}-\d\d-\d\d[T ]\d\d:\d\d")


def holds_date_times(column: pd.Series) -> bool:
    return len(column) > 0 and bool(_DATE_TIME.match(str(column.iloc[0])))


def durations_from(
    sheet: Sheet, column: pd.Series, episodes: NDArray[np.int32], deliberated: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """An episode's last row has no next one, and gets the mean duration of its choice."""
    times = _times(sheet, column)
    order = np.argsort(episodes, kind="stable")
    earlier, later = order[:-1], order[1:]
    followed = episodes[earlier] == episodes[later]
    earlier, later = earlier[followed], later[followed]
    if not len(earlier):
        raise InputError("every episode has one row, so timestamps give no durations; log those")
    in_order = np.ones(len(times), bool)
    in_order[later] = times[later] >= times[earlier]
    sheet.require(in_order, column, "should be no earlier than in the episode's row before")
    gaps = times[later] - times[earlier]
    durations = np.full(len(times), gaps.mean())
    for choice in np.unique(deliberated[earlier]):
        durations[deliberated == choice] = gaps[deliberated[earlier] == choice].mean()
    durations[earlier] = gaps
    return durations


def _times(sheet: Sheet, column: pd.Series) -> NDArray[np.float64]:
    """Numbers in their own unit, or date-times in seconds."""
    if column.dtype.kind in "iu" and column.notna().all():
        # Nanoseconds since 1970 have more digits than a float keeps.
        return (column - column.min()).to_numpy(float)
    if column.dtype.kind not in "mM" and not np.isnan(sheet.number(column.iloc[0])):
        times = sheet.numbers(column)
    else:
        moments = column
        if column.dtype.kind not in "mM":
            texts = column.astype(str).str.strip().str.replace(",", ".")
            moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
        times = (moments - moments.min()).dt.total_seconds().to_numpy(float)
    wanted = "should be a number, or a date and time such as 2025-03-31 14:05:09.25"
    sheet.require(np.isfinite(times), column, wanted)
    return times
