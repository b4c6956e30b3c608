"""Tally many decisions at once, as a `Counter` does one by one, and make a table's reference."""

import sys
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.learning.estimation.decisions import GOES_ON, Column, Decisions, Flags, Floats, Rows
from bdi_pomdp.policies import reference as references
from bdi_pomdp.policies.base import MOVES
from bdi_pomdp.policies.features import Binned, Category
from bdi_pomdp.policies.reference import Compared, Reference, Tally
from bdi_pomdp.policies.table import Table

# Infinity stands for "nothing to measure", so it has a bin of its own, above this edge.
LARGEST = sys.float_info.max
_QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9
_FEW_NUMBERS = 8
# The bins are chosen from at most about so many rows.
_SAMPLE = 200_000
# A number is beyond what training saw if it is outside by this share of the range.
_MARGIN = 0.25


def reference_for(table: Table, decisions: Decisions) -> Reference:
    """What the decisions show of the table's features."""
    firsts = _firsts(decisions)
    # How many moves a plan lasts is the agent's doing, and the tally goes by age in any case.
    names = [name for name in table.features if name in decisions.features and name != MOVES]
    clocks = [name for name in names if _is_clock(decisions.features[name], firsts)]
    compared = [name for name in names if name not in clocks][: references.MOST_FEATURES]
    features = [_binned(name, decisions.features[name]) for name in compared]
    oldest = int(np.quantile(_ages(decisions), 0.99, method="higher")) if len(decisions) else 0
    reference = Reference(features, clocks, max(oldest, 1), np.empty((0, 2), np.int64))
    return replace(reference, cells=references.sparse(tally_of(decisions, table, reference, True)))


def tally_of(
    decisions: Decisions, table: Table, reference: Reference, is_training: bool = False
) -> Tally:
    """A feature that the decisions lack is left empty, unless the table tests it."""
    tally, firsts = reference.empty_tally(), _firsts(decisions)
    trained = tally if is_training else reference.tally()
    since_first = np.arange(len(decisions)) - _latest(firsts)
    rows = (np.cumsum(since_first % references.LONGEST_STRETCH == 0) - 1) % references.ROWS
    ages = _ages(decisions)
    too_old = ages > reference.oldest
    ages = np.searchsorted(references.AGE_EDGES, ages, side="right")
    ages[too_old] = references.TOO_OLD
    answers, unfamiliar = _look_up(table, decisions)
    context = rows, ages, _before(answers, firsts)
    views = reference.steps(tally), reference.steps(trained)
    for feature, steps, seen in zip(reference.features, *views, strict=True):
        if feature.name in decisions.features:
            bins = _bins(feature, decisions.features[feature.name])
            _count(steps, *context, _before(bins, firsts), bins)
            if feature.name in table.space.names:
                unfamiliar |= references.unfamiliar_bins(seen)[bins]
    _count(reference.familiarity(tally), rows, too_old, unfamiliar)
    return tally


def _count(counts: Tally, *indices: NDArray[np.integer | np.bool_]) -> None:
    places = np.ravel_multi_index(indices, counts.shape)
    counts += np.bincount(places, minlength=counts.size).reshape(counts.shape)


def _firsts(decisions: Decisions) -> Flags:
    return np.append(True, decisions.ends != GOES_ON)[:-1]


def _latest(marked: Flags) -> Rows:
    """For each row, the latest marked one up to it."""
    return np.maximum.accumulate(np.arange(len(marked)) * marked)


def _before(values: NDArray[np.integer], firsts: Flags) -> NDArray[np.integer]:
    return np.where(firsts, 0, np.roll(values, 1))


def _ages(decisions: Decisions) -> Rows:
    firsts = _firsts(decisions)
    fresh = firsts | np.roll(decisions.choices, 1)
    return np.where(firsts, 0, np.arange(len(decisions)) - _latest(fresh) + 1)


def _look_up(table: Table, decisions: Decisions) -> tuple[NDArray[np.integer], Flags]:
    """The table's entries, or 0 where it has none, and whether training seldom met the states."""
    numbers, listed = np.zeros(len(decisions), np.intp), np.ones(len(decisions), bool)
    for feature in table.space.features:
        assert isinstance(feature, Compared)
        bins = _bins(feature, decisions.features[feature.name])
        listed &= bins < feature.size
        numbers = numbers * feature.size + bins % feature.size
    seldom = False if table.visits is None else table.visits[numbers] < references.LEAST_SEEN
    return table.choices().reshape(-1)[numbers] * listed, ~listed | seldom


def _bins(feature: Compared, column: Column) -> Rows:
    if column.labels is not None:
        labels, codes = column.labels, column.values.astype(np.intp)
    elif isinstance(feature, Binned):
        return np.searchsorted(feature.edges, column.values, side="right")
    else:
        numbers, codes = np.unique(column.values, return_inverse=True)
        labels = tuple(int(each) if each.is_integer() else each for each in numbers.tolist())
    return np.array([references.bin_of(feature, label) for label in labels], np.intp)[codes]


def _binned(name: str, column: Column) -> Compared:
    if column.labels is None:
        return Binned(name, _edges(np.asarray(column.values, float)))
    counts = np.bincount(column.values.astype(np.intp), minlength=len(column.labels))
    commonest = np.sort(np.argsort(-counts, kind="stable")[: references.MOST_BINS])
    return Category(name, [column.labels[place] for place in commonest])


def _edges(values: Floats) -> list[float]:
    """Bins of about equal weight, and one at each end for what lies well beyond them."""
    finite = values[np.abs(values) < LARGEST / 4]
    if not len(finite):
        return [LARGEST]
    sample = finite[:: len(finite) // _SAMPLE + 1]
    distinct = np.unique(sample)
    if len(distinct) <= _FEW_NUMBERS:
        inner = distinct[1:]
    else:
        # A cut lies just above its quantile, so that a common value is parted from a rare tail.
        above = np.searchsorted(distinct, np.quantile(sample, _QUANTILES), side="right")
        inner = distinct[np.unique(np.minimum(above, len(distinct) - 1))]
    low, high = float(finite.min()), float(finite.max())
    margin = max(_MARGIN * (high - low or abs(high)), 1e-9 * abs(high)) or 1e-9
    return [low - margin, *inner.tolist(), high + margin, LARGEST]


def _is_clock(column: Column, firsts: Flags) -> bool:
    """Whether it counts or times the steps or the episodes, and so says nothing of the world."""
    if column.labels is not None:
        return len(column.labels) > max(len(firsts) / 2, 100)
    if not np.isfinite(column.values).all():
        return False
    changes = np.diff(column.values)
    if (changes >= 0).all() and np.count_nonzero(changes) > _FEW_NUMBERS:
        return True
    within = changes[~firsts[1:]]
    if not len(within):
        return False
    counts_up = (within >= 0).all() and np.mean(within > 0) > 0.9
    return bool(counts_up or (within[0] < 0 and np.allclose(within, within[0], atol=0)))
