"""Columns that only say when a row was written: timestamps, row numbers and step counters.

Noise has no say in the estimator, but a clock would: a slope along it can stand in for any steady
reward. And a rule on a row number means nothing after the last row.
"""

import warnings
from dataclasses import replace

import numpy as np

from bdi_pomdp.common.errors import Note
from bdi_pomdp.learning.estimation.decisions import CUT, GOES_ON, Column, Decisions, Floats
from bdi_pomdp.learning.estimation.trees import Edges

_LEAST_ROWS = 100
# Clocks jitter, and logs round them.
_JITTER = 0.25


def without_clocks(decisions: Decisions, edges: Edges) -> Decisions:
    """The decisions without such columns, save those that were given edges."""
    features = dict(decisions.features)
    for name, column in decisions.features.items():
        if len(decisions) >= _LEAST_ROWS and name not in edges and _is_clock(column, decisions):
            del features[name]
            remedy = "; give it edges to decide by it" * (column.labels is None)
            message = f"{name} is left out, since it only numbers or times the rows{remedy}"
            warnings.warn(message, Note, stacklevel=2)
    return replace(decisions, features=features)


def _is_clock(column: Column, decisions: Decisions) -> bool:
    if column.labels is not None:
        return len(column.labels) > max(len(decisions) / 2, _LEAST_ROWS)
    if not np.isfinite(column.values).all():
        return False
    rises, within = np.diff(column.values), decisions.ends[:-1] == GOES_ON
    if (rises[within] < 0).any() or np.count_nonzero(rises[within]) < _LEAST_ROWS / 2:
        return False
    firsts = column.values[np.append(True, ~within)]
    if (np.diff(firsts) > 0).all():
        return True
    # Where episodes end at a goal, what starts anew in each one may tell how near that is.
    if np.mean(decisions.ends[decisions.ends != GOES_ON] == CUT) < 0.9:
        return False
    steps, durations = rises[within], decisions.durations[:-1][within]
    return _keeps_pace(steps, np.ones(len(steps))) or _keeps_pace(steps, durations)


def _keeps_pace(rises: Floats, pace: Floats) -> bool:
    """Whether the rises are the pace in another unit."""
    return bool(np.abs(rises * pace.sum() / rises.sum() - pace).sum() <= _JITTER * pace.sum())
